"""What a million rows cost on Spark: python -m benchmarks.spark [ROWS]

It runs the real command on `local[*]`, for a large table and a tiny one, and takes the difference.
The JVM reads and counts, so its work grows with the rows. The driver's Python fits the model and
draws the synthetic rows, which stops growing, so it is given apart.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import duckdb
import psutil

from benchmarks.common import COMMAND, print_table
from benchmarks.scale import MILLION, TINY, Shape, adult_shaped
from benchmarks.serving import prefect_server
from warehouse.storage import sql


def seconds(words, folder):
    """CPU seconds of the command's JVM and of its own Python, then seconds by the clock."""
    started, jvms, python = time.perf_counter(), {}, 0
    with tempfile.TemporaryFile() as said:
        process = psutil.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=said)
        while process.poll() is None:
            with suppress(psutil.Error):
                python = sum(process.cpu_times()[:2])
                for child in process.children():
                    if child.name() == "java":
                        jvms[child.pid] = sum(child.cpu_times()[:2])
            time.sleep(0.2)
        if process.returncode:
            said.seek(0)
            raise SystemExit(said.read().decode())
    return sum(jvms.values()), python, time.perf_counter() - started


def release(rows):
    with adult_shaped(Shape(rows)) as (folder, keys):
        with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as connection:
            connection.execute(f"COPY adult TO {sql.text(str(folder / 'adult.parquet'))}")
        read = {"parquet": "adult.parquet", "spark": "local[*]"}
        (folder / "spark.yaml").write_text(json.dumps(keys | {"read": read}))
        return seconds([*COMMAND, "release", "spark.yaml"], folder)


def main(rows=10 * MILLION):
    tiny, large = release(TINY), release(rows)
    slope = [(b - a) * MILLION / (rows - TINY) for a, b in zip(tiny, large, strict=True)]
    lines = {f"{TINY:,}": tiny, f"{rows:,}": large, "Each further million": slope}
    print_table(
        ["Rows", "JVM, CPU", "Driver's Python, CPU", "By the clock"],
        [[name, *(f"{figure:.1f} s" for figure in figures)] for name, figures in lines.items()],
    )


if __name__ == "__main__":
    with prefect_server():
        main(*map(int, sys.argv[1:]))
