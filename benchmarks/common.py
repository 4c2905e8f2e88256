"""Where the benchmarks find their data and leave their results."""

import importlib.util
import json
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("DIFFGEN_DATA", ROOT.parent / "shared")).resolve()
WORK = ROOT / "benchmarks" / "work"
IMAGES = ROOT / "docs" / "img"


def case(name):
    folder = DATA / "cases" / name
    if not folder.is_dir():
        raise SystemExit(f"No benchmark case at {folder}. Set DIFFGEN_DATA to the data folder.")
    return folder


def scorer():
    """The data folder's scorer, which judges our rows and the peers' alike."""
    found = importlib.util.spec_from_file_location("score", DATA / "tools" / "score.py")
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


def remembered(name, measure):
    """Measure once and keep the figures in benchmarks/work, so a long benchmark can resume."""
    path = WORK / f"{name}.json"
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


def print_table(header, rows):
    for line in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, line)) + " |")
