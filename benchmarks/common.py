"""Where the benchmarks find their cases and leave their results."""

import hashlib
import json
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "benchmarks" / "work"
BUILT_CASES = WORK / "cases"
SPECS = ROOT / "benchmarks" / "cases" / "specs"
IMAGES = ROOT / "docs" / "img"
COMMAND = [sys.executable, "-m", "flows.cli"]
CASE_FILES = ("spec.yaml", "train.csv.gz", "test.csv.gz")


def cases_folder():
    ready = os.environ.get("DIFFGEN_DATA")
    return Path(ready).resolve() / "cases" if ready else BUILT_CASES


def case(name):
    """The folder of a case. One that was built here must have the committed spec."""
    return _checked(cases_folder() / name, CASE_FILES)


def whole_case(name):
    """The folder of a case that holds no rows out. DIFFGEN_DATA may keep it under `related`."""
    related = cases_folder().with_name("related") / name
    folder = related if related.is_dir() else cases_folder() / name
    return _checked(folder, ("spec.yaml", f"{name}.csv.gz"))


def case_of_tables(name):
    """The folder of a case of related tables, which has a file for each. It is not built here."""
    folder = cases_folder().with_name("related") / name
    if not (folder / "spec.yaml").is_file():
        raise SystemExit(f"No benchmark case at {folder}. docs/benchmarks.md says how to make it.")
    return folder


def _checked(folder, files):
    name = folder.name
    if not all((folder / file).is_file() for file in files):
        unset = "" if cases_folder() == BUILT_CASES else ", and unset DIFFGEN_DATA"
        raise SystemExit(
            f"No benchmark case at {folder}. Build it from its publisher's files with "
            f"`python -m benchmarks.cases FOLDER {name}`{unset}."
        )
    committed = SPECS / f"{name}.yaml"
    if (
        folder.parent == BUILT_CASES
        and (folder / "spec.yaml").read_bytes() != committed.read_bytes()
    ):
        raise SystemExit(
            f"The case at {folder} was built with another spec than {committed}. Build it again "
            f"with `python -m benchmarks.cases FOLDER {name}`, and delete {results_folder()}."
        )
    return folder


def results_folder():
    """Each folder of cases has its own, so that one table never mixes the figures of two."""
    if cases_folder() == BUILT_CASES:
        return WORK / "results"
    return WORK / f"results-{hashlib.sha256(bytes(cases_folder())).hexdigest()[:8]}"


def remembered(name, measure):
    """Measure once and keep the figures in benchmarks/work, so a long benchmark can resume."""
    path = results_folder() / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


def print_table(header, rows):
    for line in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, line)) + " |")
