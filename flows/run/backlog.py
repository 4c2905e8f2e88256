"""Which periods a scheduled run releases, and how it goes on when one of them fails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from diffgen.errors import BudgetError, DataError, DiffgenError, UsageError
from diffgen.spec import Spec
from flows.arguments import AnyPath, opened
from flows.run.receipt import Receipt
from warehouse.ledger import schedules
from warehouse.ledger.schedules import Owed

# A fault that strikes after every charge must not drain a budget, one run after another.
MOST_ABANDONED = 2
FAILURES_SHOWN = 3


@dataclass(frozen=True)
class Tally:
    """`failures` are by period. A run for no period has its failure under None."""

    receipts: list[Receipt] = field(default_factory=list)
    failures: dict[str | None, DiffgenError] = field(default_factory=dict)

    def error(self) -> DiffgenError | None:
        """One error for all, of the kind of the latest: an old one may be known already."""
        if not self.failures:
            return None
        shown = list(self.failures.items())[-FAILURES_SHOWN:]
        last = shown[-1][1]
        if len(self.failures) + len(self.receipts) == 1:
            return last
        said = [f"{period} is not released. {error}" for period, error in shown]
        if more := len(self.failures) - len(shown):
            said.append(f"Nor are {more} earlier periods, from {next(iter(self.failures))} on.")
        said.append("They stay owed until they are released, or `period.since` lies after them.")
        return type(last)(" ".join(said), checks=last.checks)


def find_backlog(
    spec: Spec, due: datetime, until: datetime, warehouse: AnyPath = None
) -> list[Owed]:
    """From the schedule's first period to the last that was complete at `until`."""
    assert spec.period
    with opened(warehouse) as held:
        first = schedules.begin(held, spec, spec.period.last_complete(due).start, is_run=True)
        return schedules.owed(held, spec, first, spec.period.last_complete(until))


def work_through(backlog: Sequence[Owed], release: Callable[[str | None], Receipt]) -> Tally:
    """With no backlog, the run's own period is served. Only a fault stops the later periods."""
    tally = Tally()
    periods: dict[str | None, int] = {owed.span.label: owed.abandoned for owed in backlog}
    for period, abandoned in (periods or {None: 0}).items():
        try:
            if abandoned >= MOST_ABANDONED:
                raise BudgetError(
                    f"{period} was charged {abandoned} times with nothing stored, so the schedule "
                    "leaves it. Mend the cause, then start a run with it as `period`."
                )
            tally.receipts.append(release(period))
        except DiffgenError as error:
            tally.failures[period] = error
            if not isinstance(error, BudgetError | DataError | UsageError):
                break
    return tally
