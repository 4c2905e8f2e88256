"""Release a small table every day for years, and measure the public file and each release's time.

    python -m benchmarks.daily [DAYS] [--method paper]

It calls the stages without Prefect, whose fixed cost would flatter the ratio of last to first.
"""

import argparse
import statistics
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import duckdb

from diffgen import Spec
from flows import steward
from flows.run import stages
from flows.run.jobs import release_job
from flows.run.session import Attempt, open_session
from warehouse.storage.public_file import open_public, public_path

FIRST_DAY, ROWS_A_DAY, TIMED = date(2020, 1, 1), 10, 9
SPEC = {
    "name": "visits",
    "source": "visits",
    "epsilon": 1,
    "unit": "row",
    "label": "back",
    "period": {"column": "day", "every": "day", "dates_never_change": True},
    "columns": {
        "age": {"type": "integer", "min": 18, "max": 90},
        "ward": {"values": ["A", "B", "C"]},
        "back": {"values": ["no", "yes"]},
    },
}


def make_table(path: Path, days: int) -> None:
    with duckdb.connect(path) as connection:
        connection.execute(
            f"""CREATE TABLE visits AS SELECT DATE '{FIRST_DAY}' + (i // {ROWS_A_DAY})::INT AS day,
                18 + i * 7 % 73 AS age, ['A', 'B', 'C'][1 + i % 3] AS ward,
                ['no', 'yes'][1 + i // 3 % 2] AS back
            FROM range({days * ROWS_A_DAY}) t(i)"""
        )
    steward.set_budget("visits", 1, warehouse=path)


def release(path: Path, spec: Spec, day: int) -> float:
    started, period = time.perf_counter(), str(FIRST_DAY + timedelta(day))
    with open_session(release_job(spec), path, None, period, Attempt(once=True)) as session:
        charged = stages.charge(stages.validate(stages.plan(session)))
        stages.publish(stages.store(stages.check_output(stages.draw(charged))))
    return time.perf_counter() - started


def measure(folder: Path, days: int, method: str) -> dict[str, float]:
    """The first releases are timed in a second warehouse, in turn with the last ones."""
    spec = Spec.from_dict(SPEC | {"method": method})
    old, new = folder / "old.duckdb", folder / "new.duckdb"
    for path in (old, new):
        make_table(path, days)
    for day in range(days - TIMED):
        seconds = release(old, spec, day)
        if day % 100 == 0:
            print(f"Day {day}: {seconds:.2f} s", flush=True)
    pairs = [(release(new, spec, n), release(old, spec, days - TIMED + n)) for n in range(TIMED)]
    first, last = map(statistics.median, zip(*pairs, strict=True))
    with open_public(public_path(old)) as public:
        names = public.execute("SELECT table_name FROM audit.tables").fetchall()
        for (name,) in names:
            public.execute(f"FROM released.{name}").fetchall()
    started = time.perf_counter()
    assert steward.audit(warehouse=old).problems == []
    audited = time.perf_counter()
    figures = {"public MB": public_path(old).stat().st_size / 1e6}
    steward.withdraw("visits", by="benchmark", warehouse=old)
    return figures | {
        "warehouse MB": old.stat().st_size / 1e6,
        "first s": first,
        "last s": last,
        "last / first": last / first,
        "names that answer": len(names),
        "audit s": audited - started,
        "withdraw s": time.perf_counter() - audited,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("days", type=int, nargs="?", default=1000)
    parser.add_argument("--method", choices=["adaptive", "paper"], default="adaptive")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for what, figure in measure(Path(scratch), asked.days, asked.method).items():
            print(f"{what}: {figure:,.2f}")
