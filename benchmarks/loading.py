"""CPU time of `diffgen load` beside DuckDB's own `read_csv`: python -m benchmarks.loading [FILE...]

Each side is a whole process that reads the file into a table of a new database file.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import COMMAND, WORK, case, print_table
from warehouse.storage import sql

MILLION = 10**6
RUNS = 3
READ_CSV = """import duckdb
with duckdb.connect('plain.duckdb') as connection:
    connection.execute("CREATE TABLE t AS FROM read_csv('file.csv')")"""
VISITS = """SELECT i AS visit, 'P' || lpad((hash(i, 1) % 400000)::VARCHAR, 7, '0') AS patient,
    DATE '2015-01-01' + (hash(i, 2) % 3650)::INT AS admitted,
    TIMESTAMP '2015-01-01' + to_seconds((hash(i, 3) % 300000000)::BIGINT) AS seen_at,
    hash(i, 4) % 100 AS age, ((hash(i, 5) % 2000000) / 100)::DECIMAL(9, 2) AS cost,
    lpad((hash(i, 6) % 40000)::VARCHAR, 5, '0') AS zip,
    ['Zürich', 'Genève', 'Bern, BE', 'Basel', NULL][(hash(i, 7) % 5)::INT + 1] AS city,
    chr(65 + (hash(i, 8) % 20)::INT) || hash(i, 9) % 100 AS diagnosis,
    ['yes', 'no'][(hash(i, 10) % 2)::INT + 1] AS readmitted FROM range({rows}) AS t(i)"""
NUMBERS = """SELECT i AS id, hash(i, 1) % 100000 AS a, (hash(i, 2) % 1000000) / 1000 AS b,
    hash(i, 3) / 2 ** 64 AS c, hash(i, 4) % 10 AS d FROM range({rows}) AS t(i)"""
ADULT = "SELECT a.* FROM range({rows} // 30000 + 1), read_csv({adult}) AS a LIMIT {rows}"
FILES = {
    "adult": (ADULT, MILLION),
    "visits": (VISITS, MILLION),
    "visits-10M": (VISITS, 10 * MILLION),
    "numbers": (NUMBERS, 3 * MILLION),
}


def cost(words, folder):
    """The CPU seconds of a command, and its peak memory in MB."""
    for database in folder.glob("*.duckdb"):
        database.unlink()
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{words} failed.")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1000


def measure(name, folder):
    query, rows = FILES[name]
    adult = sql.text(str(case("adult") / "train.csv.gz")) if name == "adult" else ""
    file = folder / "file.csv"
    # A child's peak memory starts from its parent's, so this process must stay small.
    copy = f"COPY ({query.format(rows=rows, adult=adult)}) TO {sql.text(str(file))}"
    cost([sys.executable, "-c", "import duckdb, sys; duckdb.execute(sys.argv[1])", copy], folder)
    sides = [sys.executable, "-c", READ_CSV], [*COMMAND, "load", file.name, "--table", "t"]
    runs = [[cost(words, folder) for words in sides] for _ in range(RUNS)]
    plain, load = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
    figures = f"{plain:.1f} s", f"{load:.1f} s", f"{load / plain:.1f}"
    peak = max(run[1][1] for run in runs)
    return (
        name,
        f"{rows:,}",
        f"{file.stat().st_size / MILLION:,.0f} MB",
        *figures,
        f"{peak:,.0f} MB",
    )


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        table = [measure(name, Path(scratch)) for name in sys.argv[1:] or FILES]
    print_table(["File", "Rows", "Size", "read_csv", "load", "Ratio", "Peak memory"], table)
