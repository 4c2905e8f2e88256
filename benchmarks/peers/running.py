"""Make the peers' environments, and run each in its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import ROOT, WORK, case
from benchmarks.reading import read_rows
from benchmarks.scorers.score import score

# Each pins old numeric libraries, and dpmm needs Python 3.11.
PACKAGES = {
    "dpmm": ("dpmm==0.1.9", "pyyaml"),
    "pycanon": ("pycanon==1.3.6",),
    "mbi": ("mbi==2.0.0", "pandas", "pyyaml"),
    "sdnist": ("sdnist==2.4",),
}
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


def run_module(peer, module, *arguments):
    """What a module of the benchmarks prints, in the peer's environment."""
    command = [python(peer), "-m", f"benchmarks.{module}", *arguments]
    keys = {"stdout": subprocess.PIPE, "text": True, "cwd": ROOT, "env": os.environ | ONE_THREAD}
    return subprocess.run(command, check=True, **keys).stdout


def run(peer, name, epsilon):
    """Scores of one run of `mst`, `aim-all` or `aim-label`."""
    (method, *workload), folder = peer.split("-"), case(name)
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "rows.csv")
        run_module("dpmm", f"peers.{method}", folder, epsilon, *workload, out)
        return score(read_rows(out), folder)
