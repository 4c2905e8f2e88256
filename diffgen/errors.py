"""Expected failures, each with the exit code that the command line gives it."""

from collections.abc import Mapping, Sequence


class DiffgenError(Exception):
    """Says what was wrong, where, and what to do next.

    The message may reach Prefect and its logs, so it never holds anything read from a source.
    Values and counts go in `details`, which only the steward sees. `checks` has the verdicts of
    a suite that failed, which are as safe as the message.
    """

    exit_code = 1

    def __init__(
        self, message: str, *, details: str = "", checks: Sequence[Mapping[str, object]] = ()
    ) -> None:
        super().__init__(message)
        self.details, self.checks = details, checks

    def __reduce__(self) -> tuple[type["DiffgenError"], tuple[object, ...]]:
        """Prefect pickles a failed task's error into its storage, so `details` stay behind."""
        return type(self), self.args


class UsageError(DiffgenError, ValueError):
    """A bad argument or file."""

    exit_code = 2


class SpecError(UsageError):
    """A spec or hierarchy that cannot be used."""


class DataError(DiffgenError, ValueError):
    """The source does not fit its spec."""

    exit_code = 3


class BudgetError(DiffgenError):
    """The budget does not cover what was asked."""

    exit_code = 4
