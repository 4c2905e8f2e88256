"""Run AIM and MST from dpmm, in an environment of their own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import DATA, ROOT, WORK, case, scorer

ENVIRONMENT = WORK / "peers"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def python():
    """dpmm pins old numeric libraries and needs Python 3.11."""
    found = ENVIRONMENT / "bin" / "python"
    if not (ENVIRONMENT / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([found, "-m", "pip", "install", "-q", "dpmm==0.1.9", "pyyaml"], check=True)
        (ENVIRONMENT / "ready").touch()
    return found


def run(peer, name, epsilon):
    """Scores and CPU seconds of one run of `mst`, `aim-all` or `aim-label`."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "rows.csv")
        if peer == "mst":
            words = [ROOT / "benchmarks" / "mst.py", DATA / "tools", case(name), epsilon]
        else:
            words = [DATA / "tools" / "aim.py", case(name), epsilon, peer.removeprefix("aim-")]
        said = subprocess.run(
            [python(), *words, out],
            check=True,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | ONE_THREAD,
        ).stdout
        score = scorer()
        seconds = float(said.splitlines()[-1].split()[0])
        return score.score(score.read_rows(out), case(name)) | {"seconds": seconds}
