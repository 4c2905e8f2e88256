"""Make the peers' environments, and run dpmm's AIM and MST in theirs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import ROOT, WORK, case
from benchmarks.reading import read_rows
from benchmarks.scorers.score import score

# Each pins old numeric libraries, and dpmm needs Python 3.11.
PACKAGES = {"dpmm": ("dpmm==0.1.9", "pyyaml"), "pycanon": ("pycanon==1.3.6",)}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def python(peer):
    """The interpreter of the peer's environment, which pip fills on first use."""
    environment = WORK / peer
    found = environment / "bin" / "python"
    if not (environment / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([found, "-m", "pip", "install", "-q", *PACKAGES[peer]], check=True)
        (environment / "ready").touch()
    return found


def run(peer, name, epsilon):
    """Scores and CPU seconds of one run of `mst`, `aim-all` or `aim-label`."""
    (method, *workload), folder = peer.split("-"), case(name)
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "rows.csv")
        said = subprocess.run(
            [python("dpmm"), "-m", f"benchmarks.peers.{method}", folder, epsilon, *workload, out],
            check=True,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=os.environ | ONE_THREAD,
        ).stdout
        seconds = float(said.splitlines()[-1].split()[0])
        return score(read_rows(out), folder) | {"seconds": seconds}
