"""The named states in which a run ends, and those that later decisions give it."""

from collections.abc import Collection
from typing import Any, NamedTuple

from prefect import State
from prefect.states import Cancelled, Completed, Failed

from diffgen.errors import BudgetError, DataError, DiffgenError, UsageError
from warehouse.storage.status import HELD, PUBLISHED, REJECTED, WITHDRAWN


class RunEnding(NamedTuple):
    """How Prefect shows one way for a run to end: its state's name, and its event's last word."""

    state: str
    event: str


# An error takes the first entry that it is an instance of.
FAILURES: dict[type[DiffgenError], RunEnding] = {
    BudgetError: RunEnding("Refused", "refused"),
    DataError: RunEnding("ChecksFailed", "checks-failed"),
    UsageError: RunEnding("BadSpec", "bad-spec"),
    DiffgenError: RunEnding("Failed", "failed"),
}
AWAITING_APPROVAL = RunEnding("AwaitingApproval", "awaiting-approval")
# The states of a run whose versions needed approval, and may yet be decided on.
UNSETTLED = (AWAITING_APPROVAL.state, "Approved", "Decided")
# The states of a run of which a version was kept back or taken back.
TAKEN_BACK = ("Rejected", "Withdrawn", "PartlyWithdrawn", "Decided")


def ending_of(error: DiffgenError) -> RunEnding:
    return next(ending for cause, ending in FAILURES.items() if isinstance(error, cause))


def failed(error: DiffgenError, *, raises: bool = True) -> State[Any]:
    """The state of a failed run. With `raises`, asking it for its result raises the error."""
    return Failed(name=ending_of(error).state, message=str(error), data=error if raises else None)


def state_name(outcomes: Collection[str]) -> str:
    """For a run whose versions are each published, held, approved, rejected or withdrawn."""
    if HELD in outcomes:
        return AWAITING_APPROVAL.state
    only, *others = set(outcomes)
    if others:
        return "PartlyWithdrawn" if WITHDRAWN in outcomes else "Decided"
    return "Completed" if only == PUBLISHED else only.capitalize()


def decided(outcomes: Collection[str], message: str) -> State[Any]:
    """The state of a run after a decision. It is green only if nothing was kept or taken back."""
    is_taken_back = HELD not in outcomes and bool({REJECTED, WITHDRAWN} & set(outcomes))
    return (Cancelled if is_taken_back else Completed)(name=state_name(outcomes), message=message)
