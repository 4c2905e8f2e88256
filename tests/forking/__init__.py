"""A `python` that starts with the slow imports done.

A fresh interpreter spends seconds on importing Prefect, Great Expectations and scikit-learn. So
`server` imports them once, and forks a real process for each program. `launcher` stands where the
interpreter would, and passes on its arguments, folder, environment, streams, signals and exit code.
In a fork `sys.executable` is the launcher, so the Prefect servers and flow runs that a program
starts are forks too.

A fork cannot show a missing or circular import, or what depends on how an interpreter starts or
ends. Such a test needs `sys.executable`, or `fresh=True` in `Site.cli`.
"""

import atexit
import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from itertools import takewhile
from pathlib import Path

HERE = Path(__file__).resolve().parent


@cache
def python():
    """The path of a program that takes `python`'s arguments."""
    folder = Path(tempfile.mkdtemp(prefix="diffgen-forks-"))
    atexit.register(shutil.rmtree, folder)
    program = folder / "python"
    launcher = shlex.join([sys.executable, "-IS", str(HERE / "launcher.py"), str(folder)])
    program.write_text(f'#!/bin/sh\nexec {launcher} "$@"\n')
    program.chmod(0o700)
    server = subprocess.Popen(
        [sys.executable, "-m", "tests.forking.server", folder],
        cwd=HERE.parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    atexit.register(server.stdin.close)
    said = "".join(takewhile("ready\n".__ne__, server.stdout))
    assert (folder / "socket").exists(), said
    return str(program)


def pid_of_fork(process):
    """`process` is a launcher, which cannot pass on SIGSTOP, and passes on SIGKILL late."""
    return int(Path(python()).with_name(f"{process.pid}.pid").read_text())
