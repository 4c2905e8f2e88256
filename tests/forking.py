"""Run the command in a process of its own, without paying for its imports each time.

A fresh interpreter spends seconds on importing Prefect, Great Expectations and scikit-learn. So
children fork from a server that has imported them, and has opened no database. A child takes its
own folder, environment, umask and streams, and then runs `python -m flows.cli`. What depends on how
an interpreter starts or ends needs a fresh one: see `Site.cli`.
"""

import atexit
import multiprocessing
import os
import runpy
import sys
import tempfile
import time
from pathlib import Path
from subprocess import CompletedProcess, TimeoutExpired

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.preloaded"])


def run_command(words, folder, env, timeout):
    """Like `subprocess.run` on the command, with its output captured as text."""
    with tempfile.TemporaryDirectory() as streams:
        out, err = Path(streams, "out"), Path(streams, "err")
        inherited = (Path(folder).resolve(), env, _umask(), out, err)
        process = PROCESSES.Process(target=_be_the_command, args=(words, *inherited))
        process.start()
        try:
            process.join(timeout)
            if process.is_alive():
                raise TimeoutExpired(words, timeout, out.read_text(), err.read_text())
        finally:
            process.kill()
            process.join()
        return CompletedProcess(words, process.exitcode, out.read_text(), err.read_text())


def _umask():
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def _be_the_command(words, folder, env, umask, out, err):
    from prefect.context import refresh_global_settings_context

    for descriptor, path in ((1, out), (2, err)):
        with path.open("wb") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(folder)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    refresh_global_settings_context()
    sys.argv[1:] = words
    try:
        runpy.run_module("flows.cli", run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()  # noqa: SLF001 - a forked child would skip them.
