"""Time and memory as tables grow, and the fixed costs: python -m benchmarks.scale [PART...]

The parts are `targets` (the default), `growth`, `history` and `fixed`. Each release is the
real command, against a running Prefect server. The baseline is the median of three GROUPING SETS
queries that count each column by label. Nothing is kept from one run to the next.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import cache, partial
from pathlib import Path

import duckdb
import psutil

import flows  # noqa: F401 - switches telemetry off.
from benchmarks.common import WORK, case, print_table
from diffgen import Spec
from tests.support import COMMAND, Site, prefect_server
from warehouse.ledger import charges
from warehouse.storage import sql
from warehouse.storage.database import open_warehouse

MILLION = 10**6
# Rows, columns, and whether a person is the unit.
TARGETS = [(n * MILLION, 15, False) for n in (1, 10, 50)] + [(10 * MILLION, 15, True)]
FURTHER = [(100 * MILLION, 15, False), (MILLION, 150, False), (10 * MILLION, 150, False)]
FURTHER += [(MILLION, 15, True)]
TINY = 30_000
METHODS = ("adaptive", "paper")
EMPTY_FLOW = "import flows; from prefect import flow; flow(lambda: None, name='empty')()"


def timed(words, folder):
    """Seconds by the clock, and the peak memory in GiB of the command and its children."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as said:
        process = psutil.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=said)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
            time.sleep(0.05)
        if process.returncode:
            said.seek(0)
            raise SystemExit(said.read().decode())
    return time.perf_counter() - started, peak / 2**30


@contextmanager
def adult_shaped(rows, width=15, person=False):
    """Adult's rows over and over. Further columns are copies, each from other rows."""
    keys = Spec.from_file(case("adult") / "spec.yaml").to_dict()
    features = [name for name in keys["columns"] if name != keys["label"]]
    extra = {
        f"{features[i % 14]}-{i // 14 + 1}": (features[i % 14], i // 14 + 1)
        for i in range(width - 15)
    }
    keys["columns"] |= {name: keys["columns"][original] for name, (original, _) in extra.items()}
    copies = "".join(
        f", lag({sql.name(original)}, {shift}, {sql.name(original)}) OVER () AS {sql.name(name)}"
        for name, (original, shift) in extra.items()
    )
    if person:
        keys["unit"] = {"column": "person", "max_rows": 2}
    # A person has two rows on average, and many have more.
    who = f", hash(n, place) % {rows // 2} AS person" if person else ""
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        with open_warehouse(folder / "warehouse.duckdb", create=True) as warehouse:
            warehouse.connection.execute(
                f"""SET memory_limit = '12GB'; SET preserve_insertion_order = false;
                CREATE TEMP TABLE seed AS SELECT *{copies}, row_number() OVER () AS place
                FROM read_csv({sql.text(str(case("adult") / "train.csv.gz"))}) LIMIT {TINY};
                CREATE TABLE turns AS SELECT range AS n FROM range({-(-rows // TINY)});
                CREATE TABLE adult AS SELECT seed.* EXCLUDE (place){who} FROM turns, seed"""
            )
            charges.set_cap(warehouse, "adult", Fraction(1000))
        for method in METHODS:
            (folder / f"{method}.yaml").write_text(json.dumps(keys | {"method": method}))
        yield folder, keys


def baseline(folder, keys):
    label = sql.name(keys["label"])
    sets = ", ".join(f"({sql.name(n)}, {label})" for n in keys["columns"] if n != keys["label"])
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as connection:
        connection.execute("SET enable_progress_bar = false")
        query, seconds = f"SELECT count(*) FROM adult GROUP BY GROUPING SETS ({sets})", []
        for _ in range(3):
            started = time.perf_counter()
            connection.execute(query).fetchall()
            seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


@cache
def measure(rows, width, person):
    with adult_shaped(rows, width, person) as (folder, keys):
        found = {m: timed([*COMMAND, "release", f"{m}.yaml"], folder) for m in METHODS}
        return found | {"baseline": baseline(folder, keys)}


def compare(shapes):
    """Each shape's seconds, less those of a tiny table with its unit, in baselines."""
    tiny = [(TINY, 15, person) for person in sorted({person for *_, person in shapes})]
    rows = []
    for size, width, person in [*tiny, *shapes]:
        found, least = measure(size, width, person), measure(TINY, 15, person)
        row = [f"{size:,}", width, "person" if person else "row", f"{found['baseline']:.2f} s"]
        for method in METHODS:
            seconds, memory = found[method]
            beyond = (seconds - least[method][0]) / found["baseline"]
            row.append(f"{seconds:.1f} s, {beyond:.1f} baselines, {memory:.2f} GiB")
        rows.append(row)
        print(*row, file=sys.stderr)
    print_table(["Rows", "Columns", "Unit", "Baseline", *METHODS], rows)


def history():
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        site, seconds = Site.create(Path(name), cap=1000), []
        for _ in range(101):
            started = time.perf_counter()
            site.release(method="adaptive")
            seconds.append(time.perf_counter() - started)
        first, last = statistics.median(seconds[1:6]), statistics.median(seconds[-5:])
        size = site.public_file.stat().st_size / 2**20
    print(f"Stages alone: first {first:.2f} s, hundredth {last:.2f} s; public file {size:.0f} MiB")


def fixed():
    commands = {
        "diffgen --help": [*COMMAND, "--help"],
        "diffgen budget show": [*COMMAND, "budget", "show"],
        "diffgen plan": [*COMMAND, "plan", "adaptive.yaml"],
        "An empty Prefect flow": [sys.executable, "-c", EMPTY_FLOW],
    }
    with adult_shaped(TINY) as (folder, _):
        rows = [
            [name, f"{statistics.median(timed(words, folder)[0] for _ in range(3)):.1f} s"]
            for name, words in commands.items()
        ]
    print_table(["Command", "Median of three"], rows)


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    parts = {"targets": partial(compare, TARGETS), "growth": partial(compare, FURTHER)}
    parts |= {"history": history, "fixed": fixed}
    with tempfile.TemporaryDirectory() as home, prefect_server(Path(home)) as server:
        os.environ |= {"PREFECT_API_URL": server.api, "PREFECT_HOME": home}
        for part in sys.argv[1:] or ["targets"]:
            parts[part]()
