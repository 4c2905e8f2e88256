"""Who is told of a run's progress and of its private findings: the steward's terminal, or nobody.

These words may hold true values, so they go neither to a log nor into a result.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from diffgen.errors import DiffgenError


@dataclass(frozen=True)
class Audience:
    """`failed` gets an error with its `details`, which the error that is raised has lost.

    `standing` gets what a stop would now leave behind. `stopped` hears of a signal, and `done` gets
    the receipt, each before Prefect does.
    """

    say: Callable[[str], None] = lambda _: None
    working: Callable[[str], AbstractContextManager[object]] = nullcontext
    failed: Callable[[DiffgenError], None] = lambda _: None
    standing: Callable[[str], None] = lambda _: None
    stopped: Callable[[], None] = lambda: None
    done: Callable[[Any], None] = lambda _: None


NOBODY = Audience()
AUDIENCE = ContextVar("diffgen_audience", default=NOBODY)
