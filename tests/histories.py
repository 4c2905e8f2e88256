"""People's hospital stays, with ties, blanks and broken rules, for every engine to read alike."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd

from diffgen import Spec
from warehouse.sources.columns import find_columns
from warehouse.sources.request import ReadRequest
from warehouse.sources.snapshot import Snapshot

DAYS = {"type": "date", "min": "2024-01-01", "max": "2024-03-31"}
COLUMNS = {
    "person": {"type": "key"},
    "stay": {"type": "key"},
    "sex": {"values": ["f", "m"], "constant": True},
    "ward": {"values": ["a", "b", "c"], "missing": [], "otherwise": "drop"},
    "grade": {"values": [10, 2, 1], "otherwise": "missing"},
    "visit": {"type": "integer", "min": -3, "max": 5000, "missing": []},
    "cost": {"type": "real", "min": 0, "max": 10**9, "otherwise": "clamp", "missing": []},
    "came": DAYS,
    "went": DAYS | {"missing": []},
}
OWN_RULES = ["went >= came"]
PAIR_RULES = [
    "came >= previous(went)",
    "previous(ward) IS NULL OR previous(ward) <> 'c' OR grade > previous(grade)",
]
# None, a released date, integer and category, and one of each kind that is not released.
ORDERS = [None, "came", "visit", "grade", "seq", "moment", "note"]
CAPS = (1, 2, 7, 10**6)

_EAST = timezone(timedelta(hours=5, minutes=30))
# Cells of an `order_by`, from first to last. Those of one entry tie.
RISING = [
    ["-inf", "-Infinity", -np.inf],
    [-(2**62) - 1],
    [-(2**62)],
    ["-1.5", -1.5],
    ["0", "-0.0", 0, -0.0],
    ["2", " 002 ", "2.0", 2, Decimal("2.00")],
    ["10", "1e1", 10.0],
    [2**53, f"{2**53}.00"],
    [2**53 + 1],
    [10**19 - 1],
    [10**19],
    ["1969-12-31 23:59:59.5"],
    ["9:30", "09:30:00", time(9, 30)],
    ["10:00"],
    ["2024-03-01", "2024-03-01T00:00", "2024-02-29 18:30-05:30", date(2024, 3, 1)],
    ["2024-03-01 09:00:00+05:30", datetime(2024, 3, 1, 9, tzinfo=_EAST)],
    ["2024-03-01T04:00:00Z", "2024-03-01 04:00", datetime(2024, 3, 1, 4, tzinfo=UTC)],
    ["2024-03-01 04:00:00.000001", pd.Timestamp("2024-03-01 04:00:00.000001999")],
    ["2024-03-01 04:00:00.1 UTC"],
    ["2024-03-01 9:5:3", "2024-03-01 09:05:3.0z", datetime(2024, 3, 1, 9, 5, 3)],
    ["2024-03-01 9:30:00", "2024-03-01 9:30", "2024-03-01T09:30"],
    ["14/03/2024"],
    ["2024-02-30"],
    ["a", " A"],
    ["false", "FALSE", False],
    ["inf", "infinity", "1e999", np.inf],
    ["true", True],
    ["É", "é"],
    ["", " ", "NaN", np.nan, None],
]
RANKED = [(cell, rank) for rank, cells in enumerate(RISING) for cell in cells]
RANKED_TEXTS = [(None if cell is None else str(cell), rank) for cell, rank in RANKED]


def spec_of(order_by=None, *, pairs=True, otherwise="drop", **keys):
    checks = OWN_RULES + (PAIR_RULES if order_by and pairs else [])
    plain = {
        "name": "stays",
        "source": "stays",
        "epsilon": 1,
        "unit": {"column": "person"},
        "columns": COLUMNS,
        "rules": [{"check": check, "otherwise": otherwise} for check in checks],
        "totals": ["cost"],
    }
    return Spec.from_dict(plain | ({"order_by": order_by} if order_by else {}) | keys)


def table(seed=0, rows=300):
    """People have from one row to dozens. A tenth of the rows are copies."""
    rng = np.random.default_rng(seed)

    def holed(values):
        return pd.Series(values).mask(rng.random(rows) < 0.15)

    came = np.datetime64("2024-01-03", "us") + rng.integers(0, 25, rows) * np.timedelta64(3, "D")
    frame = pd.DataFrame(
        {
            "person": (rng.random(rows) ** 3 * rows / 2).astype(int) - 3,
            "sex": rng.choice(["f", "m"], rows),
            "ward": holed(rng.choice(["a", "b", "c", "stray"], rows, p=[0.5, 0.3, 0.15, 0.05])),
            "grade": rng.choice([1, 2, 10, 99], rows),
            "visit": holed(rng.choice([-3, 0, 1, 2, 4001, 4002, 5000], rows)).astype("Int64"),
            "cost": holed(rng.choice([-1, 0, 5e8, 5e8 + 7, 2e9], rows)),
            "came": came + np.arange(rows) % 3 * np.timedelta64(7, "h"),
            "went": holed(came + rng.integers(-1, 9, rows) * np.timedelta64(1, "D")),
            "seq": holed(rng.integers(0, 9, rows)).astype("Int64") + 2**60,
            "moment": holed(came + rng.integers(0, 3, rows)).dt.tz_localize("Asia/Tokyo"),
            "note": [RANKED_TEXTS[i][0] for i in rng.integers(0, len(RANKED), rows)],
        }
    )
    return pd.concat([frame, frame[: rows // 10]], ignore_index=True)


def take(engine, spec, span=None):
    """A snapshot that has been taken, and its faults."""
    request = ReadRequest.of(spec, span)
    snapshot = Snapshot(engine, request, find_columns(engine.columns(), request.source_columns))
    return snapshot, snapshot.take()


def views(counter, caps=CAPS):
    """The whole view's rows under each cap."""
    return [sorted(map(tuple, counter.capped(cap).sample(1).tolist())) for cap in caps]


def sql_ranks(engine, keys):
    """The rank of each row's sort keys, for a source whose rows are numbered by `n`."""
    named = ", ".join(f"{key} AS o{k}" for k, key in enumerate(keys))
    order = ", ".join(f"o{k} NULLS LAST" for k in range(len(keys)))
    ranked = f"SELECT n, dense_rank() OVER (ORDER BY {order}) - 1 AS place"
    rows = engine.rows(f"{ranked} FROM (SELECT n, {named} FROM {engine.source}) AS k")
    return [rank for _, rank in sorted(rows)]
