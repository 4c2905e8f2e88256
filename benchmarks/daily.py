"""Release a small table every day for years, and measure the public file and each release's time.

    python -m benchmarks.daily [DAYS]

Most releases call the stages without Prefect. The last ones are timed that way, as the flow and as
the command, each in turn with the first releases of a second warehouse.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from itertools import islice
from pathlib import Path

import duckdb
import yaml

import flows
from flows import steward
from flows.run import stages
from flows.run.jobs import release_job
from flows.run.session import Attempt, open_session
from flows.server import connecting
from warehouse.storage.public_file import open_public, public_path

FIRST_DAY, ROWS_A_DAY, TIMED = date(2020, 1, 1), 10, 5
SPEC = {
    "name": "visits",
    "source": "visits",
    "epsilon": 1,
    "unit": "row",
    "label": "back",
    "period": {"column": "day", "every": "day", "dates_never_change": True},
    # Ten rows a day would not pass a readiness test, so this spec asks for none.
    "min_rows": 0,
    "columns": {
        "age": {"type": "integer", "min": 18, "max": 90, "otherwise": "drop"},
        "ward": {"values": ["A", "B", "C"], "otherwise": "drop"},
        "back": {"values": ["no", "yes"], "otherwise": "drop"},
    },
}


def make_table(path, days):
    with duckdb.connect(path) as connection:
        connection.execute(
            f"""CREATE TABLE visits AS SELECT DATE '{FIRST_DAY}' + (i // {ROWS_A_DAY})::INT AS day,
                18 + i * 7 % 73 AS age, ['A', 'B', 'C'][1 + i % 3] AS ward,
                ['no', 'yes'][1 + i // 3 % 2] AS back
            FROM range({days * ROWS_A_DAY}) t(i)"""
        )
    steward.set_budget("visits", 1, warehouse=path)


def by_stages(path, spec, period):
    with open_session(release_job(spec), path, None, period, Attempt()) as session:
        charged = stages.charge(stages.validate(stages.plan(session)))
        stages.publish(stages.store(stages.check_output(stages.draw(charged))))


def by_flow(path, spec, period):
    flows.release(spec, path, period=period)


def by_command(path, spec, period):
    words = ["release", spec, "--period", period, "--warehouse", path]
    subprocess.run([sys.executable, "-m", "flows.cli", *words], check=True, capture_output=True)


WAYS = {"stages": by_stages, "flow": by_flow, "command": by_command}


def timed(way, path, spec, day):
    started = time.perf_counter()
    way(path, spec, str(FIRST_DAY + timedelta(day)))
    return time.perf_counter() - started


def measure(folder, days):
    spec, old, figures = folder / "spec.yaml", folder / "old.duckdb", {}
    spec.write_text(yaml.safe_dump(SPEC, sort_keys=False))
    make_table(old, days)
    left = iter(range(days))
    for day in islice(left, days - TIMED * len(WAYS)):
        seconds = timed(by_stages, old, spec, day)
        if day % 100 == 0:
            print(f"Day {day}: {seconds:.2f} s", flush=True)
    with connecting.any_server() as server:
        connecting.ready(server)
        for name, way in WAYS.items():
            make_table(new := folder / f"{name}.duckdb", days)
            pairs = [
                (timed(way, new, spec, n), timed(way, old, spec, next(left))) for n in range(TIMED)
            ]
            first, last = map(statistics.median, zip(*pairs, strict=True))
            figures |= {f"{name}, first s": first, f"{name}, last s": last}
        connecting.flush()
    with open_public(public_path(old)) as public:
        names = public.execute("SELECT table_name FROM audit.tables").fetchall()
        for (name,) in names:
            public.execute(f"FROM released.{name}").fetchall()
    started = time.perf_counter()
    assert steward.audit(warehouse=old).problems == []
    audited = time.perf_counter()
    figures["public MB"] = public_path(old).stat().st_size / 1e6
    steward.withdraw("visits", by="benchmark", warehouse=old)
    return figures | {
        "warehouse MB": old.stat().st_size / 1e6,
        "names that answer": len(names),
        "audit s": audited - started,
        "withdraw s": time.perf_counter() - audited,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("days", type=int, nargs="?", default=1000)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for what, figure in measure(Path(scratch), asked.days).items():
            print(f"{what}: {figure:,.2f}")
