"""The schema's tree of tables, and what each table's counts stand for."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from diffgen.errors import DiffgenError, SpecError
from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Measurement, Measurements
from diffgen.privacy.budget import Cost
from diffgen.privacy.meter import Meter
from diffgen.schema.marginal import RowWeights
from diffgen.schema.tables import ForeignKey, Schema, Unit
from tests.support import make_spec

PEOPLE = make_spec().table
VISITS = replace(
    PEOPLE, name="visits", weights=RowWeights(5), foreign_key=ForeignKey("person", PEOPLE.name)
)
TESTS = replace(VISITS, name="tests", foreign_key=ForeignKey("visit", "visits"))


def test_a_spec_keeps_who_is_protected_apart_from_the_bound():
    schema = make_spec(unit={"column": "person", "max_rows": 3}).schema
    assert (schema.unit, schema.root.max_rows) == (Unit("person"), 3)
    assert schema.describe_unit() == "person (max_rows: 3)"
    assert (PEOPLE.max_rows, make_spec().schema.describe_unit()) == (1, "row")


def test_a_tree_of_any_depth_is_a_schema():
    assert Schema((PEOPLE, VISITS, TESTS)).root == PEOPLE


@pytest.mark.parametrize(
    ("tables", "unit", "message"),
    [
        ((VISITS, PEOPLE), Unit(), "must form a tree"),
        ((PEOPLE, TESTS, VISITS), Unit(), "'tests' breaks that"),
        ((PEOPLE, replace(PEOPLE, name="others")), Unit(), "'others' breaks that"),
        ((PEOPLE, VISITS, VISITS), Unit(), "listed twice"),
    ],
)
def test_what_is_no_tree_is_refused(tables, unit, message):
    with pytest.raises(SpecError, match=message):
        Schema(tables, unit)


def test_tables_share_one_balance_and_each_has_its_own_sensitivity():
    meter, half = Meter(Cost(Fraction(1))), Cost(Fraction(1, 2))
    with pytest.raises(DiffgenError, match="needs the bound"):
        meter.count(np.array([7]), half, "unbounded")
    for table in (PEOPLE, VISITS):
        meter.with_bound(table.max_rows).count(np.array([7]), half, table.name)
    assert [(step.sensitivity, round(step.scale)) for step in meter.steps] == [(1, 2), (5, 10)]
    with pytest.raises(DiffgenError, match="the meter holds 0"):
        meter.with_bound(1).count(np.array([7]), half, "one too many")


def test_only_counts_of_the_same_rows_share_a_total():
    def counted(table, rows):
        marginal = table.marginal((table.domain.leaves("rich"),))
        return Measurement("detail", marginal, np.array([rows, 0]), Noise(1))

    found = Measurements([counted(PEOPLE, 10), counted(VISITS, 40), counted(VISITS, 60)])
    assert found.of_table("visits").estimate_total() == pytest.approx(50)
    capped = counted(replace(VISITS, weights=RowWeights(2)), 20)
    for mixed in (found, Measurements([found[1], capped])):
        with pytest.raises(DiffgenError, match="weighted alike"):
            mixed.estimate_total()
