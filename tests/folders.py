"""Parquet folders that each engine must read alike, or refuse alike."""

from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from diffgen.errors import DataError
from diffgen.schema.calendar import Span
from expectations.source import check_source
from tests.support import make_spec
from warehouse.sources.opening import open_engine
from warehouse.sources.request import ReadRequest

LATE = datetime(2025, 3, 31, 23, 30)
WARDS = {"values": ["A", "B", "a b+/é", "1", "0.1"], "otherwise": "missing"}
PARIS = {"column": "at", "every": "month", "timezone": "Europe/Paris", "dates_never_change": True}


def file(int96=False, **cells):
    """One row, in ward A and early in April unless told otherwise. A cell may be an Arrow array."""
    cells = {"ward": "A", "at": datetime(2025, 4, 2)} | cells
    arrays = {k: v if isinstance(v, pa.Array) else [v] for k, v in cells.items() if v is not None}

    def write(path):
        pq.write_table(pa.table(arrays), path, use_deprecated_int96_timestamps=int96)

    return write


def text(content):
    return lambda path: path.write_text(content)


# Each folder's files, and April's rows by ward; or what the refusal says and the files it names.
FOLDERS = {
    "hidden copies": (
        dict.fromkeys(["p.parquet", "_temporary/0/p.parquet", ".snapshot/p.parquet"], file())
        | {"p.parquet._COPYING_": file(), "_SUCCESS": text(""), "_metadata": file()},
        {"A": 1},
    ),
    "any name": (
        dict.fromkeys(["000001_0", "p2.parq", "P3.PARQUET", "sub/p [4]*.parquet"], file())
        | {"README.md": text("Visits."), "empty.parquet": text("")},
        {"A": 4},
    ),
    "partitions and a loose file": (
        {
            "ward=B/p.parquet": file(ward=None),
            "2025/ward=a b+%2Fé/p.parquet": file(ward=None),
            "ward=__HIVE_DEFAULT_PARTITION__/p.parquet": file(ward=None),
            "loose.parquet": file(),
            "bare.parquet": file(ward=None),
        },
        {"A": 1, "B": 1, "a b+/é": 1, None: 2},
    ),
    "a partition for each day": (
        {f"at=2025-{day}/p.parquet": file(at=None) for day in ("03-31", "04-01", "04-30", "05-01")},
        {"A": 2},
    ),
    "INT96 beside zoned times": (
        {"a": file(at=LATE, int96=True), "b": file(at=LATE.replace(tzinfo=UTC), ward="B")},
        {"A": 1, "B": 1},
    ),
    "types that change no cell": (
        {
            "a": file(ward=pa.array([1], pa.int16()), unread=1),
            "b": file(ward=0.1, at=LATE, unread=[1]),
            "c": file(ward=1.0, at=datetime(2025, 4, 2).date(), unread="1"),
        },
        {"1": 2},
    ),
    "codes as numbers and as text": (
        {"old": file(ward=1), "new": file(ward="01")},
        ("disagree on the type of 'ward'", "old", "new"),
    ),
    "naive beside zoned times": (
        {"old": file(at=LATE), "new": file(at=LATE.replace(tzinfo=UTC))},
        ("disagree on the type of 'at'", "old", "new"),
    ),
    "naive beside INT96 times": (
        {"old": file(at=LATE), "new": file(at=LATE, int96=True)},
        ("disagree on the type of 'at'", "old", "new"),
    ),
    "FLOAT beside DOUBLE": (
        {"old": file(ward=pa.array([0.1], pa.float32())), "new": file(ward=0.1)},
        ("disagree on the type of 'ward'", "old", "new"),
    ),
    "a visible copy": (
        {"p.parquet": file(), "p.parquet.tmp": file()},
        ("hold rows twice", "p.parquet.tmp"),
    ),
    "a linked copy": (
        {"2025/p.parquet": file(), "latest": lambda path: path.symlink_to("2025")},
        ("hold rows twice", "latest/p.parquet", "2025/p.parquet"),
    ),
    "a Delta table": ({"p.parquet": file(), "_delta_log/0.json": text("{}")}, ("_delta_log",)),
    "a hard link": (
        {"p.parquet": file(), "q": lambda path: path.hardlink_to(path.with_name("p.parquet"))},
        ("hold rows twice", "q is the same file as p.parquet"),
    ),
    "a folder of copies": ({"a/p": file(), "a.bak/p": file()}, ("hold rows twice", "a.bak/p")),
    "a Delta table within": ({"t/p": file(), "t/_delta_log/0.json": text("{}")}, ("_delta_log",)),
    "part of a Delta table": ({"p": file(), "../_delta_log/0.json": text("{}")}, ("_delta_log",)),
    "an Iceberg table": (
        {"data/p.parquet": file(), "metadata/v1.metadata.json": text("{}")},
        ("Iceberg",),
    ),
    "a damaged file": ({"a": file(), "cut": text("PAR1 and no more")}, ("does not open", "cut")),
    "no files": ({"_SUCCESS": text("")}, ("no Parquet files",)),
}


def check_folder(site, name, **read):
    """The folder lies below names that look like a partition and a pattern."""
    (files, expected), lake = FOLDERS[name], site.folder / "ward=B" / "proj [2025]" / "lake"
    for below, write in files.items():
        (lake / below).parent.mkdir(parents=True, exist_ok=True)
        write(lake / below)
    spec = make_spec(
        columns={"ward": WARDS}, label="ward", period=PARIS, read={"parquet": lake} | read
    )

    def april():
        span = Span.parse("2025-04", "month")
        with (
            site.opened() as warehouse,
            open_engine(warehouse, ReadRequest.of(spec, span)) as engine,
        ):
            checked = check_source(engine, ReadRequest.of(spec, span))
            assert ("README.md" in files) == any("README.md" in note for note in checked.notes)
            codes = checked.snapshot.counter().sample(1)[:, 0]
        return Counter([*WARDS["values"], None][code] for code in codes)

    if isinstance(expected, dict):
        assert april() == expected
        return
    with pytest.raises(DataError, match=expected[0]) as refusal:
        april()
    assert all(name in refusal.value.details for name in expected[1:])
