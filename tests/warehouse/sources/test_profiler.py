"""One more unit moves each of a discovery's counts by no more than its proof says."""

from collections import Counter

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffgen.methods.discovery.bounds import first_bins
from diffgen.methods.discovery.records import ColumnHints
from diffgen.schema.cell_kinds import WHOLE_VALUE
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.profiler import SqlProfiler

CELLS = st.sampled_from(
    [
        *(None, "", "?", "N", "1", "1.0", "-1", "0", "2.5", "250.83", "250.1", "1e999", "1e-9"),
        *("007", "V57.1", "cook", "Cook", "true", "x" * 200, "a\0b", "'", "2024-02-29"),
        *("2024-02-29T23:30-02:00", "0000-01-01", "9999-12-31", "infinity", "NaN"),
    ]
)


def profile(rows, by_person=True, kind="VARCHAR"):
    connection = duckdb.connect()
    connection.execute(f"CREATE TABLE t (who INT, x {kind})")
    for row in rows:
        connection.execute("INSERT INTO t VALUES (?, ?)", row)
    profiler = SqlProfiler(DuckDBEngine(connection, "t"))
    person, column = profiler.engine.columns()
    profiler.take({"x": column}, [ColumnHints("x", markers=("-1",))], person if by_person else None)
    return profiler


def tables(profiler):
    bins = [(kind == "date", *vars(first_bins(kind)).values()) for kind in ("date", "real")]
    return [profiler.kinds("x", 1), *(profiler.bins("x", *asked) for asked in bins)]


def check_neighbours(rows, extra, by_person=True):
    small, large = (profile(r, by_person) for r in (rows, [(99, cell) for cell in extra] + rows))
    for before, after in zip(tables(small), tables(large), strict=True):
        assert np.abs(after - before).sum() <= 1
    for depth in (WHOLE_VALUE, 2):
        before, after = (Counter(profiler.values("x", depth)) for profiler in (small, large))
        assert not before - after
        assert (after - before).total() <= 1
        assert 0 <= large.covered("x", depth, 2) - small.covered("x", depth, 2) <= 2


@given(st.lists(st.tuples(st.integers(0, 4), CELLS), max_size=9), st.lists(CELLS, max_size=4))
@settings(max_examples=25)
@pytest.mark.slow
def test_a_person_is_in_one_cell(rows, extra):
    check_neighbours(rows, extra)


def test_the_same_check_fails_when_a_persons_rows_all_count():
    check_neighbours([(1, "1")], ["1"], by_person=False)
    with pytest.raises(AssertionError):
        check_neighbours([(1, "1")], ["1", "2"], by_person=False)


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("DOUBLE", ["1", "1.50", "-0", "1e20", "12345678.5", "0.00001"]),
        ("FLOAT", ["0.1", "3"]),
        ("DECIMAL(30,10)", ["0.1", "3", "0.00001"]),
        ("BIGINT", ["7", "9007199254740993"]),
        ("BOOLEAN", ["TRUE", "False"]),
        ("TIMESTAMP", ["2024-02-29", "2024-02-29T23:59:59"]),
        ("TIMESTAMPTZ", ["2024-02-29T23:30:00-02:00", "9999-12-31 23:59:59-05:00"]),
        ("VARCHAR COLLATE NOCASE", ["fLu", "flu", "flu"]),
    ],
)
def test_a_cell_has_one_value_in_any_type(kind, cells):
    typed, text = (profile(list(enumerate(cells)), kind=k) for k in (kind, "VARCHAR"))
    assert typed.values("x", WHOLE_VALUE) == text.values("x", WHOLE_VALUE)
    assert sum(text.values("x", WHOLE_VALUE).values()) == len(cells)
