"""The DataFrame and DuckDB read every cell alike, and count alike."""

import io
import itertools
import math
import sys
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from diffgen.privacy.frame import FrameCounter
from diffgen.schema.axes import Axis
from diffgen.schema.encoding import apply_rule, encode
from diffgen.schema.matching import FORMS
from tests.awkward import BERLIN, CASES, leaf_names
from tests.histories import take
from tests.support import COLUMNS, make_spec, people
from warehouse.sources import cell_sql, code_blocks, duckdb_engine, opening
from warehouse.sources.columns import SourceColumn, family
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.queried_codes import QueriedCodes
from warehouse.sources.request import ReadRequest
from warehouse.sources.snapshot import Snapshot
from warehouse.storage.database import scratch_folder

PERSON = {"column": "person", "max_rows": 2}
# Each cursor has temporary tables of its own, and costs far less than a database does.
DATABASE = duckdb.connect()


def column_of(keys, method="adaptive"):
    return make_spec(columns={"x": keys, "rich": COLUMNS["rich"]}, method=method).columns[0]


def in_sql(column, kind, cells, zone="UTC"):
    with DATABASE.cursor() as connection:
        connection.execute(f"SET TimeZone = '{zone}'; CREATE TEMP TABLE t (x {kind})")
        # An engine switches this off for the whole database.
        connection.execute("SET preserve_insertion_order = true")
        if kind == "VARCHAR":
            connection.register("cells", pa.table({"x": pa.array(cells, pa.string())}))
            connection.execute("INSERT INTO t FROM cells")
        else:
            connection.execute("INSERT INTO t VALUES " + ", ".join(["(?)"] * len(cells)), cells)
        DuckDBEngine(connection, "t")
        found = SourceColumn("x", kind)
        code = cell_sql.apply_rule(column, cell_sql.code(column, found.cell, found.family))
        return [
            row[0] for row in connection.execute(f"SELECT {code} FROM t ORDER BY rowid").fetchall()
        ]


def sql_counter(frame, spec, kind=DuckDBEngine):
    connection = DATABASE.cursor()
    connection.execute("CREATE TEMP TABLE t AS FROM frame")
    engine = kind(connection, "t")
    snapshot = Snapshot(
        engine, ReadRequest.of(spec), {column.name: column for column in engine.columns()}
    )
    snapshot.take()
    return snapshot.counter()


def rows_of(counter):
    return sorted(map(tuple, counter.sample(1).tolist()))


@pytest.mark.parametrize(("keys", "kind", "pairs"), CASES)
def test_awkward_cells(keys, kind, pairs):
    column, (cells, expected) = column_of(keys), map(list, zip(*pairs, strict=True))
    series = pd.Series(cells, dtype="float32" if kind == "FLOAT" else object)
    assert leaf_names(column, apply_rule(encode(series, column), column)) == expected
    assert leaf_names(column, in_sql(column, kind, cells)) == expected


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "America/Los_Angeles"])
def test_dates_do_not_depend_on_the_time_zone(zone):
    column = column_of({"type": "date", "min": "1890-01-01", "max": "2024-02-29"})
    cells = ["1890-01-01 00:00:00+00", "2024-02-29 23:59:00+00"]
    zoned = pd.Series(pd.to_datetime(cells)).dt.tz_convert(zone)
    expected = [0, column.size - 1]
    assert in_sql(column, "TIMESTAMPTZ", cells, zone) == encode(zoned, column).tolist() == expected
    assert in_sql(column, "DATE", ["1890-01-01", "2024-02-29", "infinity"], zone) == [*expected, -2]


@given(
    st.datetimes(datetime(1975, 1, 1), datetime(2037, 1, 1)),
    st.integers(-12 * 4, 14 * 4),
    st.sampled_from(["UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe"]),
)
@pytest.mark.slow
def test_an_instant_has_one_day_as_text_or_typed(moment, quarters, zone):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=15 * quarters)))
    day = moment.astimezone(ZoneInfo(zone)).date()
    bounds = {"min": day - timedelta(3), "max": day + timedelta(3)}
    column = column_of({"type": "date", "timezone": zone} | bounds)
    cells = [moment, moment.isoformat()]
    assert encode(pd.Series(cells, dtype=object), column).tolist() == [3, 3]
    assert in_sql(column, "TIMESTAMPTZ", cells[:1]) + in_sql(column, "VARCHAR", cells[1:]) == [3, 3]


@pytest.mark.parametrize(
    ("keys", "kind", "cell", "leaf"),
    [
        ({"type": "integer", "min": -5, "max": 5}, "UHUGEINT", str(2**128 - 1), "5"),
        ({"type": "integer", "min": -5, "max": 5}, "HUGEINT", str(-(2**127) + 1), "-5"),
        (BERLIN, "TIMESTAMPTZ", "294247-01-10 04:00:54+00", "2024-02-28"),
        (BERLIN, "TIMESTAMPTZ", "infinity", "2024-03-02"),
        (BERLIN, "DATE", "-infinity", "2024-02-28"),
        (BERLIN, "TIMESTAMP_NS", "2024-02-29 23:59:59.9999999", "2024-02-29"),
        (BERLIN, "TIMESTAMPTZ_NS", "2024-02-29 22:59:59.9999999+00", "2024-02-29"),
    ],
)
def test_a_types_extremes_follow_the_columns_rule(keys, kind, cell, leaf):
    column = column_of(keys | {"otherwise": "clamp"})
    assert leaf_names(column, in_sql(column, kind, [cell])) == [leaf]


@pytest.mark.parametrize("kind", ["DECIMAL(38,30)", "DOUBLE", "VARCHAR"])
def test_a_person_is_the_same_in_any_type(kind):
    person = cell_sql.person("x", family(kind))
    cells = f"SELECT unnest(['17', '17.0', '99999999.00'])::{kind} AS x"
    assert duckdb.sql(f"SELECT {person} FROM ({cells})").fetchall() == [
        ("17",),
        ("17",),
        ("99999999",),
    ]
    frame = people(4).assign(person=pd.Series([17, 17.0, "17.0", Decimal("17.00")], dtype=object))
    assert len(FrameCounter.of(frame, make_spec(unit=PERSON).schema).codes) == 2


def test_a_cell_is_read_the_same_whatever_else_its_column_holds():
    column = column_of({"values": ["1", "true"]})
    assert encode(pd.Series([1, True], dtype=object), column).tolist() == [0, 1]
    assert encode(pd.Series([True, 1], dtype=object), column).tolist() == [1, 0]


@given(st.data())
def test_numbers_take_the_same_leaf(data):
    kind = data.draw(st.sampled_from(["integer", "real"]))
    size = 10 ** data.draw(st.integers(0, 12))
    low, high = sorted(data.draw(st.tuples(*[st.integers(-size, size)] * 2)))
    if kind == "real":
        low, high = low / 1000, high / 1000
    rule = data.draw(st.sampled_from(["drop", "clamp", "missing"]))
    method = data.draw(st.sampled_from(["paper", "adaptive"]))
    column = column_of({"type": kind, "min": low, "max": high, "otherwise": rule}, method)
    edges = [column.scale.number(edge) for edge in column.scale.edges]
    cells = [float(x) for x in (low, high, *edges, *np.nextafter(edges, -math.inf))]
    cells += data.draw(st.lists(st.floats(allow_nan=False) | st.floats(low, high), max_size=10))
    expected = apply_rule(encode(pd.Series(cells), column), column).tolist()
    assert expected[:2] == [0, len(column.values) - 1]
    assert in_sql(column, "DOUBLE", cells) == expected
    assert in_sql(column, "VARCHAR", list(map(repr, cells))) == expected


SHORT_TEXTS = [
    None,
    *("".join(text) for n in range(5) for text in itertools.product("aAbß1.0eE-? \tÉé", repeat=n)),
]


@pytest.mark.parametrize(
    "keys",
    [
        {"values": ["a", "A", "b", "é", "1", "10", "0.1"], "missing": ["?"]},
        {"values": ["a", "ab", "é", "1", "10", "0.", "-"], "stems": True},
        {"type": "real", "min": -1, "max": 10, "missing": ["?", "1"]},
    ],
)
def test_every_short_text_takes_the_same_leaf(keys):
    column = column_of(keys)
    leaves = dict(zip(SHORT_TEXTS, in_sql(column, "VARCHAR", SHORT_TEXTS), strict=True))

    @given(st.lists(st.sampled_from(SHORT_TEXTS[:300]), min_size=1, max_size=30))
    def whatever_else_the_column_holds(cells):
        found = encode(pd.Series(cells, dtype=object), column).tolist()
        assert found == [leaves[cell] for cell in cells]

    assert encode(pd.Series(SHORT_TEXTS, dtype=object), column).tolist() == [*leaves.values()]
    whatever_else_the_column_holds()


LETTERS = "aAiIİ\u0131ßẞs\u017fσςΣôỘéǰJ \0\u00a0\u0301\u0302\u0307\u030c\u0323"


@given(st.lists(st.text(LETTERS, max_size=5) | st.text(max_size=3), min_size=1, max_size=30))
def test_each_form_of_a_text_is_the_same_in_sql(cells):
    forms = ", ".join(cell_sql.as_text("x", "text", form) for form in FORMS)
    found = duckdb.execute(f"SELECT {forms} FROM unnest(?) AS t(x)", [cells]).fetchall()
    assert found == [tuple(form(cell) for form in FORMS.values()) for cell in cells]


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["p", " p", "q", "r", "é"]),
        st.sampled_from([18, 50, 90, 91]),
        st.sampled_from(["clerk", " Cook", "pilot"]),
        st.sampled_from([0, 0.5, math.nan, 1e9]),
        st.sampled_from(["no", "yes"]),
    ),
    min_size=1,
    max_size=40,
).map(lambda rows: pd.DataFrame(rows, columns=["person", *COLUMNS]))
RULES = {"age": "clamp", "job": "drop", "gain": "missing", "rich": "fail"}
LENIENT = {name: keys | {"otherwise": RULES[name]} for name, keys in COLUMNS.items()}


class QueryingEngine(DuckDBEngine):
    """Counts and samples as Spark does."""

    def materialize(self, name, query, *, only_to_store=False):
        super().materialize(name, query)

    def store_codes(self, rows, *, of_people):
        return QueriedCodes(self, rows, "rowid", per_query=3)


@given(ROWS, st.sampled_from(["row", PERSON]), st.randoms(use_true_random=False))
def test_frame_and_duckdb_counts_agree(frame, unit, random):
    spec = make_spec(columns=LENIENT, unit=unit)
    axes = [
        Axis.of(i, [random.randrange(3) for _ in range(c.size)]) for i, c in enumerate(spec.columns)
    ]
    tables = [(axis,) for axis in axes] + list(itertools.combinations(axes, 3))
    ours, theirs = FrameCounter.of(frame, spec.schema), sql_counter(frame, spec)
    assert rows_of(ours) == rows_of(theirs)
    queried = sql_counter(frame, spec, QueryingEngine)
    for where, other in itertools.product(((), (Axis(3, (0, 1)),)), (theirs, queried)):
        for a, b in zip(ours.counts(tables, where), other.counts(tables, where), strict=True):
            np.testing.assert_array_equal(a, b)


@given(ROWS)
def test_a_persons_rows_are_chosen_from_their_own_alone(frame):
    spec = make_spec(columns=LENIENT, unit=PERSON)
    each = [
        rows_of(FrameCounter.of(own, spec.schema))
        for _, own in frame.groupby(frame["person"].str.strip())
    ]
    assert max(map(len, each)) <= 2
    assert rows_of(FrameCounter.of(frame[::-1], spec.schema)) == sorted(itertools.chain(*each))


@pytest.mark.parametrize("most", [1, 3])
@pytest.mark.parametrize("kind", [int, str])
def test_people_with_and_without_copies_keep_the_same_rows_in_sql(kind, most):
    frame = people(3000).assign(person=np.random.default_rng(0).integers(-400, 400, 3000))
    frame = pd.concat([frame, frame[:300], frame[:50]]).astype({"person": kind})
    spec = make_spec(unit={"column": "person", "max_rows": most})
    assert rows_of(sql_counter(frame, spec)) == rows_of(FrameCounter.of(frame, spec.schema))


@pytest.mark.parametrize("unit", ["row", PERSON])
@pytest.mark.parametrize("where", [(), (Axis(3, (0, 1)),)])
def test_many_tables_are_counted_in_blocks_with_each_row_once(monkeypatch, unit, where):
    """A block is a few of the kernel's tiles. One column needs two bytes, and one axis is whole."""
    monkeypatch.setattr(duckdb_engine, "BLOCK_ROWS", 4096)
    frame = people(15_000)
    frame.loc[::7, "job"] = "pilot"
    spec = make_spec(columns=LENIENT, unit=unit)
    axes = [Axis.of(i, np.arange(spec.columns[i].size) % 5) for i in (3, 0, 2)]
    axes += [Axis.leaves(2, spec.columns[2]), Axis.whole(1, spec.columns[1])]
    tables = [*itertools.permutations(axes, 2), (axes[-1],), tuple(axes)]
    ours, theirs = FrameCounter.of(frame, spec.schema), sql_counter(frame, spec)
    assert ours.codes.max() > 255
    assert rows_of(ours) == rows_of(theirs)
    for a, b in zip(ours.counts(tables, where), theirs.counts(tables, where), strict=True):
        np.testing.assert_array_equal(a, b)
    assert theirs.counts([]) == []


def test_the_kernel_is_never_given_a_code_that_its_axis_lacks():
    with pytest.raises(ValueError, match="lacks some leaves"):
        sql_counter(people(), make_spec()).counts([(Axis(0, (0, 1)),)])
    with pytest.raises(ValueError, match="Only leaves"):
        code_blocks.CodeBlocks(io.BytesIO(), 1, [{"c0": np.array([0, -1])}])


@pytest.mark.skipif(sys.platform != "linux", reason="It finds open files in /proc")
@pytest.mark.parametrize("unit", ["row", PERSON])
def test_many_codes_go_to_a_private_nameless_file_and_duckdb_keeps_none(site, monkeypatch, unit):
    monkeypatch.setattr(opening, "CODE_BYTES_IN_MEMORY", 1000)
    spec = make_spec(unit=unit)

    def nameless(folder):
        links = (link for link in Path("/proc/self/fd").iterdir() if link.exists())
        return [link for link in links if link.readlink().parent == folder]

    with site.opened() as warehouse:
        scratch = scratch_folder(warehouse.path)
        with opening.open_engine(warehouse, ReadRequest.of(spec)) as engine:
            counter = take(engine, spec)[0].counter()
            assert rows_of(counter) == rows_of(FrameCounter.of(people(), spec.schema))
            assert not engine.rows("FROM duckdb_tables() WHERE temporary")
            (file,) = (link.stat() for link in nameless(scratch))
            assert (file.st_nlink, file.st_mode & 0o077) == (0, 0)
        assert not nameless(scratch)


def test_bounding_favours_no_kind_of_row():
    frame = people(20_000).assign(person=np.arange(20_000) // 10, age=20, job="cook", gain=0)
    frame["rich"] = np.where(np.arange(20_000) % 10 == 0, "yes", "no")
    kept = FrameCounter.of(frame, make_spec(unit={"column": "person", "max_rows": 1}).schema).codes
    assert 0.05 < kept[:, 3].mean() < 0.2


@pytest.mark.parametrize(
    "make",
    [
        lambda frame, spec: FrameCounter.of(frame, spec.schema),
        sql_counter,
        lambda frame, spec: sql_counter(frame, spec, QueryingEngine),
    ],
)
@pytest.mark.parametrize(("unit", "each"), [("row", 1), (PERSON, 2)])
@pytest.mark.slow
def test_a_sample_draws_whole_units_independently(monkeypatch, make, unit, each):
    """A person's two rows lie far apart in the source, and the codes fill several blocks."""
    monkeypatch.setattr(duckdb_engine, "BLOCK_ROWS", 999)
    monkeypatch.setattr(code_blocks, "FLIPS_AT_ONCE", 2500)
    ids = {"id": {"values": list(range(6000))}, "rich": COLUMNS["rich"]}
    numbers = np.arange(6000 * each) % 6000
    counter = make(
        people(len(numbers)).assign(person=numbers, id=numbers), make_spec(columns=ids, unit=unit)
    )
    first, second = (np.bincount(counter.sample(0.3)[:, 0], minlength=6000) for _ in range(2))
    assert set(first) == {0, each}
    for drawn, rate in ((first > 0, 0.3), ((first > 0) & (second > 0), 0.09)):
        assert stats.binomtest(int(drawn.sum()), 6000, rate).pvalue > 1e-8
        assert stats.binomtest(int(drawn.sum()), 6000, rate * 1.7).pvalue < 1e-8
