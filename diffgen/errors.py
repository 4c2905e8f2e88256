"""Expected failures, each with the exit code that the command line gives it."""


class DiffgenError(Exception):
    """Says what was wrong, where, and what to do next.

    The message may reach Prefect and its logs, so it never holds anything read from a source.
    Values and counts go in `details`, which only the steward sees.
    """

    exit_code = 1

    def __init__(self, message: str, *, details: str = "") -> None:
        super().__init__(message)
        self.details = details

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
