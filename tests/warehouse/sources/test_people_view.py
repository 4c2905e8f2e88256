"""NumPy and SQL give people's rows the same context and turns, from each person's rows alone."""

from collections import Counter

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.people import read_order
from diffgen.schema.axes import Axis
from diffgen.schema.knots import Knots
from tests import histories
from tests.histories import CAPS, ORDERS, RANKED, RANKED_TEXTS, spec_of, table, take, views
from warehouse.sources import cell_sql
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.excerpt import read_excerpt
from warehouse.sources.opening import open_engine
from warehouse.sources.request import ReadRequest

DATABASE = duckdb.connect()
KEY = {"person": {"type": "key"}}


def engine_of(frame, columns="*"):
    connection = DATABASE.cursor()
    connection.register("frame", frame)
    connection.execute(f"CREATE TEMP TABLE t AS SELECT {columns} FROM frame")
    return DuckDBEngine(connection, "t")


def in_sql(frame, spec):
    return take(engine_of(frame), spec)[0].counter()


def in_numpy(frame, spec):
    return FrameCounter.of(frame, spec.schema)


def small_spec(columns, **keys):
    return spec_of(columns=KEY | columns, **{"rules": [], "totals": []} | keys)


@pytest.mark.parametrize("order_by", ORDERS)
@settings(max_examples=3)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([int, str]))
def test_numpy_and_duckdb_have_one_view_under_every_cap(order_by, seed, pairs, kind):
    frame, spec = table(seed).astype({"person": kind}), spec_of(order_by, pairs=pairs)
    ours, theirs = in_numpy(frame, spec), in_sql(frame, spec)
    assert views(ours) == views(theirs)
    assert len({len(view) for view in views(ours)}) == len(CAPS)
    columns, cost = spec.domain.view.columns, spec.domain.names.index("cost")
    axes = [Axis.of(i, np.arange(column.size) % 3) for i, column in enumerate(columns)]
    knots = Knots((0, 10**6, columns[cost].null_tick - 1))
    for a, b in ((ours, theirs), (ours.capped(3), theirs.capped(3))):
        np.testing.assert_array_equal(*(c.counts([tuple(axes[-3:])], ()) for c in (a, b)))
        np.testing.assert_array_equal(*(c.bands((axes[-1],), cost, knots) for c in (a, b)))


@pytest.mark.parametrize("order_by", ["came", "moment", "note"])
def test_a_parquet_folder_has_that_view(site, order_by):
    frame, lake = table(), site.folder / "lake"
    lake.mkdir()
    frame[:100].to_parquet(lake / "a.parquet")
    frame[100:].astype({"moment": "datetime64[ns, UTC]"}).to_parquet(lake / "b.parquet")
    spec = spec_of(order_by, read={"parquet": str(lake)})
    with site.opened() as warehouse, open_engine(warehouse, ReadRequest.of(spec)) as engine:
        assert views(take(engine, spec)[0].counter()) == views(in_numpy(frame, spec))


@pytest.mark.parametrize("read", [in_numpy, in_sql])
def test_a_worked_example(read):
    """The 2 falls, and goes. The 3 is judged against the 2 and stays, and then follows the 5."""
    spec = small_spec(
        {"x": {"values": list(range(10))}},
        order_by="at",
        rules=[{"check": "x > previous(x)", "otherwise": "drop"}],
    )
    rows = [("p", "10", 3), ("q", "1", 0), ("p", "9", 2), ("p", None, 4), ("p", "-1", 5)]
    (view,) = views(read(pd.DataFrame(rows, columns=["person", "at", "x"]), spec), [9])
    # Each row has x, its person's rows less one, the rows before and after, and the previous x.
    assert view == [(0, 0, 0, 0, 10), (3, 2, 1, 1, 5), (4, 2, 2, 0, 3), (5, 2, 0, 2, 10)]


def timed_spec(**keys):
    return small_spec(
        {"at": histories.DAYS | keys, "state": {"values": ["open", "closed"]}},
        order_by="at",
        rules=[{"check": "previous(state) <> 'closed'", "otherwise": "drop"}],
    )


def accounts(*times):
    """Each of 40 people has a row at each time, and the last one closes their account."""
    states = ["open"] * (len(times) - 1) + ["closed"]
    rows = [(person, *row) for person in range(40) for row in zip(times, states, strict=True)]
    return pd.DataFrame(rows[::-1], columns=["person", "at", "state"])


@pytest.mark.parametrize("read", [in_numpy, in_sql])
@pytest.mark.parametrize("dtype", [str, "datetime64[s]", "datetime64[ns, Asia/Tokyo]"])
def test_the_time_of_day_orders_the_rows_of_a_released_day(read, dtype):
    frame = accounts("2024-01-05 9:30:00", "2024-01-05 10:00:00", "2024-01-05 10:00:01")
    assert len(views(read(frame.astype({"at": dtype}), timed_spec()))[-1]) == len(frame)
    assert len(views(read(frame.assign(at="2024-01-05"), timed_spec()))[-1]) < len(frame)


@pytest.mark.parametrize("read", [in_numpy, in_sql])
def test_the_released_day_comes_before_the_instant(read):
    """A time with no offset is on the day that it shows, though as UTC it is the later instant."""
    frame = accounts("2024-01-05 23:00", "2024-01-06 01:00+09:00")
    assert len(views(read(frame, timed_spec(timezone="Asia/Tokyo")))[-1]) == len(frame)


@pytest.mark.parametrize("read", [in_numpy, in_sql])
def test_the_spelling_of_a_missing_date_orders_nothing(read):
    spec = timed_spec(missing=["?", "1900-01-01"])
    first, second = accounts("?", "1900-01-01"), accounts("1900-01-01", "?")
    assert views(read(first, spec)) == views(read(second, spec))


def test_a_stewards_excerpt_has_the_time_of_day_and_no_note_speaks_of_text():
    frame, spec = accounts("2024-01-05 09:30", "2024-01-05 10:00"), timed_spec(missing=["?"])
    rows = read_excerpt(engine_of(frame), spec.table, spec.unit)
    assert (rows.order - 1).tolist() == rows.codes[:, 1].tolist()
    assert take(engine_of(frame.assign(at="?")), spec)[0].rows_ordered_as_text() == 0


@pytest.mark.parametrize("read", [in_numpy, in_sql])
@pytest.mark.parametrize("order_by", [None, "came", "note"])
def test_one_person_adds_only_their_own_rows_and_no_more_than_the_cap(read, order_by):
    frame, spec = table(1), spec_of(order_by)
    whole = views(read(frame, spec))
    assert views(read(frame.sample(frac=1, random_state=0), spec)) == whole
    sizes = frame["person"].value_counts()
    for person in (sizes.index[0], sizes.index[5]):
        is_theirs = frame["person"] == person
        others, own = (views(read(frame[rows], spec)) for rows in (~is_theirs, is_theirs))
        for cap, everyone, without, added in zip(CAPS, whole, others, own, strict=True):
            assert Counter(everyone) == Counter(without) + Counter(added)
            assert len(added) == min(cap, len(own[-1])) > 0


@pytest.mark.parametrize("read", [in_numpy, in_sql])
@pytest.mark.parametrize("keys", [{}, {"order_by": "x"}])
def test_each_of_a_persons_rows_is_read_as_often(read, keys):
    """The control is a rule that favours first rows by a third."""
    people, spec = 6000, small_spec({"x": {"values": list(range(6))}}, **keys)
    frame = pd.DataFrame({"person": np.arange(people * 6) // 6, "x": np.arange(people * 6) % 6})
    (counts,) = read(frame, spec).counts([(spec.domain.leaves("x"),)])
    assert counts.sum() == people
    assert stats.chisquare(counts).pvalue > 1e-7
    assert stats.chisquare(counts + np.array([335, *[-67] * 5])).pvalue < 1e-7


@pytest.mark.slow
def test_a_person_with_more_rows_than_the_grid_has():
    rows, spec = 2**20 + 5, small_spec({"x": {"values": [0, 1, 2]}}, order_by="seq")
    frame = pd.DataFrame({"person": 7, "x": np.arange(rows) % 3, "seq": np.arange(rows)})
    ours, theirs = in_numpy(frame, spec), in_sql(frame, spec)
    assert views(ours, [1, 50]) == views(theirs, [1, 50])
    axes = [(Axis.leaves(i, column),) for i, column in enumerate(spec.domain.view.columns)]
    for a, b in zip(*(c.capped(2**21).counts(axes) for c in (ours, theirs)), strict=True):
        assert a.tolist() == b.tolist()
        assert a.sum() == rows


@pytest.mark.parametrize("keys", [{}, {"order_by": "x7"}])
def test_the_widest_table_overflows_nothing(keys):
    columns = {f"x{i}": {"values": list(range(1000))} for i in range(40)}
    codes = np.random.default_rng(0).choice([0, 999], (200, 40), p=[0.02, 0.98])
    frame = pd.DataFrame(codes, columns=[*columns]).assign(person=np.arange(200) % 9)
    spec = small_spec(columns, **keys)
    assert views(in_sql(frame, spec)) == views(in_numpy(frame, spec))


@pytest.mark.parametrize("read", [in_numpy, in_sql])
def test_no_rows_are_no_error(read):
    counter = read(table().assign(ward="stray"), spec_of("note"))
    assert views(counter) == [[]] * len(CAPS)
    assert len(counter.sample(0.5)) == 0


def ranks_in_sql(cells, kind):
    frame = pd.DataFrame({"n": range(len(cells)), "x": pd.Series(cells, dtype="string")})
    engine = engine_of(frame, f"n, CAST(x AS {kind}) AS x")
    return histories.sql_ranks(engine, cell_sql.order_keys(engine.columns()[1]))


def test_cells_of_an_order_come_as_numbers_times_texts_and_blanks():
    cells, ranks = map(list, zip(*RANKED, strict=True))
    texts = [text for text, _ in RANKED_TEXTS]
    for column in (cells, texts):
        assert read_order(pd.Series(column, dtype=object)).tolist() == ranks
    assert ranks_in_sql(texts, "VARCHAR") == ranks


MOMENTS = ["1960-01-01 00:00:00.0000019", "1960-01-01 00:00:00.000001", "2024-01-01", None]


@pytest.mark.parametrize(
    ("kind", "dtype", "cells"),
    [
        ("BIGINT", "Int64", [str(2**62 + 1), str(2**62), "-5", "10", "9", None]),
        ("DECIMAL(30,2)", None, [f"{10**20 + 1}.00", f"{10**20}.00", "0.50", "-7.25", None]),
        ("DOUBLE", "float64", ["inf", "nan", "-inf", "0.0", "-0.0", "1e-7", "10", "9", None]),
        ("FLOAT", "float32", ["0.1", "nan", "-2", "10", None]),
        ("BOOLEAN", None, ["true", "False", "TRUE", None]),
        ("DATE", None, ["infinity", "2024-01-02", "-infinity", "0999-12-31", None]),
        ("TIME", None, ["10:00", "9:30", "09:30:00.5", None]),
        ("TIMESTAMP_NS", "datetime64[ns]", MOMENTS),
        ("TIMESTAMPTZ", None, ["2024-10-27 02:30:00+02", "2024-10-27 02:15:00+01", "2024-10-27"]),
    ],
)
def test_an_order_is_the_same_typed_or_as_text(kind, dtype, cells):
    expected = ranks_in_sql(cells, "VARCHAR")
    assert ranks_in_sql(cells, kind) == expected
    assert read_order(pd.Series(cells, dtype=object)).tolist() == expected
    if dtype:
        assert read_order(pd.Series(cells, dtype=dtype)).tolist() == expected
