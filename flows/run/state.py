"""The private state of a run, and the wrapper that keeps private values out of Prefect."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from diffgen.errors import UsageError
from flows.run.callbacks import current_callbacks
from warehouse.storage.database import Warehouse

T = TypeVar("T")
NOTHING_SPENT = "No ε was spent."


class Sealed(Generic[T]):
    """A wrapper that carries a private value between stages. It prints and pickles as empty."""

    def __init__(self, *content: T) -> None:
        self._content = list(content)

    def read(self) -> T:
        return self._get(lambda: self._content[0])

    def take(self) -> T:
        """Return the value and empty the wrapper. Only one caller gets it, even among threads."""
        return self._get(self._content.pop)

    def _get(self, get: Callable[[], T]) -> T:
        with suppress(IndexError):
            return get()
        raise UsageError(
            "This result has been used already, or its run is over. One charge buys one draw, so "
            "begin again with a new session."
        )

    def __repr__(self) -> str:
        return "<sealed>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Sealed, ()


@dataclass
class RunState:
    """What the stages of one run share in private: its key, its warehouse, and how far it has got.

    `resources` close with the session. `outcome_so_far` is a sentence on what would be spent and
    stored if the run stopped now, and every error message ends with it.
    """

    key: str | None
    resources: ExitStack
    warehouse: Warehouse
    outcome_so_far: str = NOTHING_SPENT

    def set_outcome(self, outcome: str) -> None:
        self.outcome_so_far = outcome
        current_callbacks().on_outcome_so_far(outcome)

    @contextmanager
    def committing(self, during: str, after: str) -> Iterator[None]:
        """Keep `outcome_so_far` true across a block that commits a transaction.

        A failure means that nothing was committed. A signal may come on either side of the commit,
        so it leaves the sentence `during`, which must allow for both.
        """
        before = self.outcome_so_far
        self.set_outcome(f"{during}: `diffgen audit` says.")
        try:
            yield
        except Exception as error:
            if not is_interrupted_query(error):
                self.set_outcome(before)
            raise
        self.set_outcome(after)


def is_interrupted_query(error: Exception) -> bool:
    """DuckDB raises this in place of whatever a signal's handler raised during a query."""
    return type(error) is RuntimeError and str(error) == "Query interrupted"
