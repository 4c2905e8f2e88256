"""Callbacks through which a run tells its caller of progress, failures and private findings.

The command line installs callbacks that print to the steward's terminal. By default they do
nothing. Their text may hold true values, so it goes neither to a log nor into a result.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from diffgen.errors import DiffgenError

if TYPE_CHECKING:
    from flows.run.receipt import Receipt


@dataclass(frozen=True)
class RunCallbacks:
    """The functions that a run calls as it goes. Each is called before Prefect hears the same."""

    # Gets a remark for the steward.
    on_message: Callable[[str], None] = lambda _: None
    # Wraps a slow step, and gets its name.
    progress: Callable[[str], AbstractContextManager[object]] = nullcontext
    # Gets an error with its `details`, which the error that is raised has lost.
    on_failure: Callable[[DiffgenError], None] = lambda _: None
    # Gets a sentence on what would be spent and stored if the run stopped now.
    on_outcome_so_far: Callable[[str], None] = lambda _: None
    # Is called when a signal, or a cancel in the UI, stops the run.
    on_interrupt: Callable[[], None] = lambda: None
    # Gets the receipt of a run that is done.
    on_receipt: Callable[["Receipt"], None] = lambda _: None


_SILENT = RunCallbacks()
_current = ContextVar("diffgen_callbacks", default=_SILENT)


def current_callbacks() -> RunCallbacks:
    return _current.get()


@contextmanager
def using_callbacks(**callbacks: Any) -> Iterator[None]:
    """Replace the named fields of `RunCallbacks` inside the block, and keep the others."""
    token = _current.set(replace(_current.get(), **callbacks))
    try:
        yield
    finally:
        _current.reset(token)


def tell_steward(message: str) -> None:
    _current.get().on_message(message)


def show_progress(step: str) -> AbstractContextManager[object]:
    return _current.get().progress(step)
