"""Time and memory as tables grow, and the fixed costs: python -m benchmarks.scale [PART...]

The parts are `targets` (the default), `growth`, `history` and `fixed`. Each release is the real
command, on a new warehouse and against a running Prefect server. A scan is the median of three
GROUPING SETS queries that count each column by label. The tables are kept in benchmarks/work/scale.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import duckdb
import psutil

from benchmarks.common import COMMAND, ROOT, WORK, case, print_table
from benchmarks.serving import prefect_server
from diffgen import Spec
from warehouse.storage import sql


class Shape(NamedTuple):
    """A table's rows and columns, and its privacy unit: `row` or `person`."""

    rows: int
    width: int = 15
    unit: str = "row"


MILLION = 10**6
TINY = 30_000
SHAPES = {
    "targets": [
        *(Shape(n * MILLION) for n in (1, 10, 50)),
        Shape(10 * MILLION, unit="person"),
    ],
    "growth": [
        Shape(100 * MILLION),
        *(Shape(n * MILLION, 150) for n in (1, 10)),
        Shape(MILLION, unit="person"),
    ],
}
METHODS = ("adaptive", "paper")
EMPTY_FLOW = "import flows; from prefect import flow; flow(lambda: None, name='empty')()"


def environment(folder, checkout):
    """For a command that runs the code in `checkout`, with a Prefect home of its own."""
    return os.environ | {"PYTHONPATH": str(checkout), "PREFECT_HOME": str(folder / "prefect")}


def timed(words, folder, checkout=ROOT):
    """Seconds by the clock, and the peak memory in GiB of the command and its children."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as said:
        process = psutil.Popen(
            words,
            cwd=folder,
            env=environment(folder, checkout),
            stdout=subprocess.DEVNULL,
            stderr=said,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
            time.sleep(0.05)
        if process.returncode:
            said.seek(0)
            raise SystemExit(said.read().decode())
    return time.perf_counter() - started, peak / 2**30


def _copies(keys, width):
    """By the name of each further column, the column that it copies and from how many rows back."""
    features = [name for name in keys["columns"] if name != keys["label"]]
    return {
        f"{features[i % 14]}-{i // 14 + 1}": (features[i % 14], i // 14 + 1)
        for i in range(width - 15)
    }


def _adult_keys():
    """Without `replicates`, which is at its default, and which another commit may not know."""
    keys = Spec.from_file(case("adult") / "spec.yaml").to_dict()
    return {key: value for key, value in keys.items() if key != "replicates"}


def spec_keys(shape):
    keys = _adult_keys()
    copies = _copies(keys, shape.width)
    keys["columns"] |= {name: keys["columns"][original] for name, (original, _) in copies.items()}
    return keys | ({"unit": {"column": "person", "max_rows": 2}} if shape.unit == "person" else {})


def table_file(shape):
    """Adult's rows over and over. Further columns are copies, each from other rows."""
    file = WORK / "scale" / f"{shape.rows}-{shape.width}-{shape.unit}.duckdb"
    if file.exists():
        return file
    copies = "".join(
        f", lag({sql.name(original)}, {shift}, {sql.name(original)}) OVER () AS {sql.name(name)}"
        for name, (original, shift) in _copies(_adult_keys(), shape.width).items()
    )
    # A person has two rows on average, and many have more.
    who = f", hash(n, place) % {shape.rows // 2} AS person" if shape.unit == "person" else ""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        with duckdb.connect(draft := Path(folder, file.name)) as connection:
            connection.execute(
                f"""SET enable_progress_bar = false; SET preserve_insertion_order = false;
                CREATE TEMP TABLE seed AS SELECT *{copies}, row_number() OVER () AS place
                FROM read_csv({sql.text(str(case("adult") / "train.csv.gz"))}) LIMIT {TINY};
                CREATE TEMP TABLE turns AS SELECT range AS n FROM range({-(-shape.rows // TINY)});
                CREATE TABLE adult AS SELECT seed.* EXCLUDE (place){who} FROM turns, seed"""
            )
        return draft.rename(file)


@contextmanager
def adult_shaped(shape, checkout=ROOT):
    """A folder with a spec for each method, and a new warehouse in that checkout's format."""
    keys, table = spec_keys(shape), table_file(shape)
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        # Or else the release's first commit would wait for the copy to reach the disk.
        with shutil.copyfile(table, folder / "warehouse.duckdb").open("r+b") as copy:
            os.fsync(copy)
        timed([*COMMAND, "budget", "set", "adult", "1000"], folder, checkout)
        for method in METHODS:
            (folder / f"{method}.yaml").write_text(json.dumps(keys | {"method": method}))
        yield folder, keys


@cache
def scan(shape):
    keys = spec_keys(shape)
    label = sql.name(keys["label"])
    sets = ", ".join(f"({sql.name(n)}, {label})" for n in keys["columns"] if n != keys["label"])
    with duckdb.connect(table_file(shape), read_only=True) as connection:
        connection.execute("SET enable_progress_bar = false")
        query, seconds = f"SELECT count(*) FROM adult GROUP BY GROUPING SETS ({sets})", []
        for _ in range(3):
            started = time.perf_counter()
            connection.execute(query).fetchall()
            seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def release(shape, method, checkout):
    with adult_shaped(shape, checkout) as (folder, _):
        return timed([*COMMAND, "release", f"{method}.yaml"], folder, checkout)


def compare(shapes, methods, checkouts, repeats):
    """Each release's seconds and memory, and its seconds beyond a tiny table's, in scans."""

    @cache
    def measured(shape, method, checkout):
        seconds, memory = zip(
            *(release(shape, method, checkout) for _ in range(repeats)), strict=True
        )
        return statistics.median(seconds), max(memory)

    tiny = {shape.unit: Shape(TINY, unit=shape.unit) for shape in shapes}
    # The first run after a change compiles kernels, which would flatter every difference.
    for shape in tiny.values():
        release(shape, methods[0], ROOT)
    lines = []
    for shape, method in product(dict.fromkeys([*tiny.values(), *shapes]), methods):
        for checkout in checkouts:
            seconds, memory = measured(shape, method, checkout)
            beyond = seconds - measured(tiny[shape.unit], method, checkout)[0]
            line = [f"{shape.rows:,}", shape.width, shape.unit, method, checkout.name]
            line += [f"{seconds:.1f} s", f"{memory:.2f} GiB"]
            is_tiny = shape == tiny[shape.unit]
            line += ["", ""] if is_tiny else [f"{scan(shape):.2f} s", f"{beyond / scan(shape):.1f}"]
            lines.append(line)
            print(*line, file=sys.stderr, flush=True)
        if len(checkouts) > 1:
            ours, theirs = (measured(shape, method, checkout)[0] for checkout in checkouts)
            lines[-2].append(f"{ours / theirs:.2f}")
            lines[-1].append("")
    header = ["Rows", "Columns", "Unit", "Method", "Code", "Time", "Peak memory", "A scan"]
    header += [f"Scans beyond {TINY:,} rows", *(f"Ratio to {c.name}" for c in checkouts[1:])]
    print_table(header, lines)


def history():
    from tests.support import Site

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
    with adult_shaped(Shape(TINY)) as (folder, _):
        rows = [
            [name, f"{statistics.median(timed(words, folder)[0] for _ in range(3)):.1f} s"]
            for name, words in commands.items()
        ]
    print_table(["Command", "Median of three"], rows)


def _row_count(text):
    return int(float(text[:-1]) * MILLION) if text[-1] in "mM" else int(text)


def _checkout(text):
    if not Path(text, "flows", "cli").is_dir():
        raise argparse.ArgumentTypeError(f"{text} holds no checkout of this project")
    return Path(text).resolve()


def main():
    others = {"history": history, "fixed": fixed}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", default=["targets"], metavar="PART")
    add("--method", choices=METHODS, help="only this method")
    add("--unit", choices=("row", "person"), help="only this privacy unit")
    add("--rows", nargs="+", type=_row_count, help="these sizes of 15 columns instead, as 1M 50M")
    add("--against", type=_checkout, metavar="FOLDER", help="also run this other commit's releases")
    add("--repeats", type=int, default=1, help="the median of so many runs of each release")
    asked = parser.parse_args()
    if unknown := set(asked.parts) - {*SHAPES, *others}:
        parser.error(f"no such part: {', '.join(unknown)}")
    shapes = [shape for part in asked.parts for shape in SHAPES.get(part, ())]
    if asked.rows:
        shapes = [Shape(rows, unit=asked.unit or "row") for rows in asked.rows]
    methods = [asked.method] if asked.method else METHODS
    with prefect_server():
        if shapes := [shape for shape in shapes if asked.unit in (None, shape.unit)]:
            compare(shapes, methods, [ROOT, *filter(None, [asked.against])], asked.repeats)
        for part in asked.parts:
            if part in others:
                others[part]()


if __name__ == "__main__":
    main()
