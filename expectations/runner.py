"""Where suites run: in this process, or in a child that was started ahead of need.

Great Expectations takes as long to import as all else in a small release takes to run. Run as a
module, this is that child. It ends when its parent closes the pipe, or dies.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from expectations.verdicts import Checks, Verdict

if TYPE_CHECKING:
    import pandas as pd

_children: list["subprocess.Popen[bytes]"] = []


def validate(suite: str, summaries: "pd.DataFrame", checks: Checks) -> list[Verdict]:
    """The frame's `subject` column names each row."""
    for child in _children:
        assert child.stdin
        assert child.stdout
        # A child that has died costs only time, as the suite then runs here.
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            child.stdin.write(pickle.dumps((suite, summaries, checks)))
            child.stdin.flush()
            verdicts: list[Verdict] = pickle.load(child.stdout)
            return verdicts
    from expectations.suites import run_suite

    return run_suite(suite, summaries, checks)


@contextmanager
def loading_ahead() -> Iterator[None]:
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    _children.append(child)
    try:
        yield
    finally:
        _children.remove(child)
        child.kill()
        with suppress(OSError):
            child.communicate()


def _answer_requests() -> None:
    """A suite that crashes ends the child. The parent then runs it, and reports the fault."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    gc.disable()
    from expectations.suites import library, run_suite

    library()
    while True:
        pickle.dump(run_suite(*pickle.load(sys.stdin.buffer)), answers)
        answers.flush()


if __name__ == "__main__":
    _answer_requests()
