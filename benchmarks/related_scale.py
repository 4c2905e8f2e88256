"""Time and memory as related tables grow: python -m benchmarks.related_scale [COPIES...]

Each source is so many copies of the students case, with keys of their own. Each release is the
real command, on a new warehouse and against a running Prefect server.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import duckdb

from benchmarks.common import COMMAND, WORK, case_of_tables, print_table
from benchmarks.scale import timed
from benchmarks.serving import prefect_server
from warehouse.storage import sql

KEYS = {
    "students": ["id_student"],
    "enrolments": ["id_enrolment", "id_student"],
    "marks": ["id_enrolment"],
}


def write_copies(case: Path, copies: int, warehouse: Path) -> int:
    """Returns the rows of all tables."""
    rows = 0
    with duckdb.connect(warehouse) as connection:
        for table, keys in KEYS.items():
            own = ", ".join(f"{key} * {copies} + range AS {key}" for key in keys)
            rows += connection.execute(
                f"CREATE TABLE {table} AS SELECT one.* REPLACE ({own}) "
                f"FROM read_csv({sql.text(str(case / f'{table}.csv.gz'))}) AS one, range({copies})"
            ).fetchall()[0][0]
    return rows


def measure(copies: int) -> list[str]:
    case, (root, *below) = case_of_tables("students"), KEYS
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        shutil.copyfile(case / "spec.yaml", folder / "spec.yaml")
        rows = write_copies(case, copies, folder / "warehouse.duckdb")
        timed([*COMMAND, "budget", "set", root, "1000"], folder)
        for table in below:
            timed([*COMMAND, "budget", "set", table, "--shares", root], folder)
        seconds, peak = timed([*COMMAND, "release", "spec.yaml"], folder)
    return [str(copies), f"{rows:,}", f"{seconds:.0f} s", f"{peak:.1f} GiB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copies", nargs="*", type=int, default=[1, 3, 10])
    asked = parser.parse_args()
    with prefect_server():
        print_table(["Copies", "Rows", "Time", "Peak memory"], list(map(measure, asked.copies)))


if __name__ == "__main__":
    main()
