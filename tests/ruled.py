"""A small table with every kind of column, random rules over it, and DuckDB as their judge."""

import duckdb
import numpy as np
import pandas as pd
from hypothesis import strategies as st

from diffgen import Spec

DAYS = {"type": "date", "min": "2024-01-01", "max": "2024-03-31"}
COLUMNS = {
    "age": {"type": "integer", "min": -5, "max": 400, "missing": []},
    "band": {"type": "integer", "min": 0, "max": 30, "bands": 10},
    "cost": {"type": "real", "min": -10, "max": 30, "sql_type": "DECIMAL(6,1)", "missing": []},
    "kids": {"values": [0, 1, 2, 10], "missing": [], "sql_type": "TINYINT"},
    "from": {"values": ["a", "b", "it's"]},
    "to": {"values": ["b", "c", "a"], "missing": []},
    "start": DAYS,
    "end": DAYS | {"missing": [], "calendar": ["month"]},
    "y": {"values": ["no", "yes"]},
}


def spec_of(columns=COLUMNS, **keys):
    plain = {"name": "people", "source": "people", "epsilon": 1, "unit": "row", "columns": columns}
    return Spec.from_dict(plain | keys)


def table(rows=400):
    rng = np.random.default_rng(5)

    def holed(values):
        return pd.Series(values).mask(rng.random(rows) < 0.15)

    start = np.datetime64("2024-01-01") + rng.integers(0, 80, rows)
    return pd.DataFrame(
        {
            "age": holed(rng.integers(-5, 25, rows)).astype("Int64"),
            "band": rng.integers(0, 31, rows),
            "cost": holed(rng.integers(-20, 61, rows) / 2),
            "kids": holed(rng.choice([0, 1, 2, 10], rows)).astype("Int64"),
            "from": rng.choice(["a", "b", "it's"], rows),
            "to": holed(rng.choice(["a", "b", "c"], rows)),
            "start": start,
            "end": holed(np.maximum(start + rng.integers(-3, 11, rows), start.min())),
            "y": rng.choice(["no", "yes"], rows),
            "person": np.arange(rows) // 5,
        }
    )


def breaking(frame, rule):
    """Which rows DuckDB finds to break a rule, from the rule's own text."""
    types = 'start::DATE AS start, "end"::DATE AS "end", cost::DECIMAL(6,1) AS cost'
    with duckdb.cursor() as connection:
        connection.register("frame", frame)
        query = f"SELECT ({rule}) IS FALSE FROM (SELECT * REPLACE ({types}) FROM frame)"
        return np.array([broken for (broken,) in connection.execute(query).fetchall()], dtype=bool)


def _joined(form, *parts):
    return st.tuples(*parts).map(lambda found: form.format(*found))


_operators = st.sampled_from(["=", "<>", "<", "<=", ">", ">="])
_numbers = st.sampled_from(["age", "band", "cost", "kids", '("end" - start)'])
_constants = st.sampled_from(["0", "2", "-1", "7.5", "15", "10.25"])
_sums = _numbers | _joined("{} {} {}", _numbers, st.sampled_from("+-"), _numbers | _constants)
_texts = st.sampled_from(['"from"', '"to"'])
_atoms = st.one_of(
    _joined("{} {} {}", _sums, _operators, _numbers | _constants.filter(lambda c: c in "02")),
    _joined("{} {} {}", st.sampled_from(["age", "band", "cost"]), _operators, _constants),
    _joined(
        "{} IS {}NULL",
        st.sampled_from(["age", "kids", '"to"', '"end"']),
        st.sampled_from(["", "NOT "]),
    ),
    _joined("{} {} {}", _texts, _operators, _texts | st.sampled_from(["'a'", "'b'"])),
    _joined('"end" {} {}', _operators, st.sampled_from(["start", "start + 3", "'2024-02-10'"])),
    st.sampled_from(["\"from\" IN ('it''s', 'a')", "kids NOT IN (0, 10)", "age IN (1, 3, band)"]),
    _joined("{} BETWEEN 2 AND {}", _numbers, _numbers),
)
RULES = st.recursive(
    _atoms,
    lambda parts: (
        _joined("({}) {} ({})", parts, st.sampled_from(["AND", "OR", "=", "<>"]), parts)
        | _joined("NOT ({})", parts)
    ),
    max_leaves=4,
)
