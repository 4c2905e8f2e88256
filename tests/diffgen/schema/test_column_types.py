"""What every column type must do. A new one is held to the same, once it is listed."""

import math
import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import yaml

from diffgen import anonymize
from diffgen.schema.column_types import COLUMN_TYPES, TypeName
from diffgen.schema.encoding import encode
from diffgen.spec.document import ColumnKeys
from tests.ruled import spec_of
from warehouse.sources.cell_sql.column_types import SQL_BY_TYPE

each_type = pytest.mark.parametrize("name", COLUMN_TYPES)


def spec_with(name, **keys):
    bounds = yaml.load(f"{{{COLUMN_TYPES[name].example_bounds}}}", yaml.BaseLoader)
    return spec_of({"x": {"type": name, **bounds, **keys}}, epsilon=100)


def test_a_spec_can_name_each_type_and_its_keys_and_sql_can_read_it():
    assert set(get_args(TypeName)) == set(COLUMN_TYPES) == SQL_BY_TYPE.keys() - {"category"}
    assert all(own.keys <= ColumnKeys.model_fields.keys() for own in COLUMN_TYPES.values())


@each_type
def test_a_tick_is_written_as_text_that_reads_back(name):
    scale = spec_with(name).columns[0].scale
    for tick in scale.edges[:-1]:
        text = scale.text(tick)
        assert scale.type.read(text, "UTC") == float(scale.type.parse(text)) == scale.number(tick)


@each_type
def test_no_cell_can_raise(name):
    instant = datetime(9999, 12, 31, 23, tzinfo=UTC)
    odd = ["", "\0", "1e999", "2024-02-30", "0001-01-01 00:00+14", "\u0663", b"1", [1], True, None]
    for cell in (*odd, 10**400, -math.inf, Decimal("NaN"), instant):
        assert isinstance(COLUMN_TYPES[name].read(cell, "Asia/Tokyo"), int | float)


@each_type
def test_a_value_matches_its_pattern_and_can_stand_in_for_a_bound(name):
    own = COLUMN_TYPES[name]
    assert re.fullmatch(own.pattern, own.stand_in)
    assert not re.fullmatch(own.pattern, "word")
    assert spec_with(name, min=own.stand_in, max=own.stand_in).columns[0].size == 1


@each_type
@pytest.mark.parametrize("is_typed", [False, True])
def test_released_values_lie_in_the_leaves_that_were_drawn(name, is_typed):
    sql_type = COLUMN_TYPES[name].default_sql_type if is_typed else None
    spec = spec_with(name, missing=[], sql_type=sql_type)
    (column,) = spec.columns
    cells = [column.scale.text(tick) for tick in column.scale.edges[:2]]
    frame = pd.DataFrame({"x": [*cells, None] * 300})
    rows = anonymize(frame, spec).rows(900)
    true, released = (np.bincount(encode(own.x, column)) for own in (frame, rows))
    assert released[true > 0].sum() > 800
