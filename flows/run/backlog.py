"""Find the periods that a schedule still owes, and release each even if another fails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from diffgen.errors import BudgetError, DataError, DiffgenError, UsageError
from diffgen.spec import Spec
from flows.run.arguments import AnyPath
from flows.run.receipt import Receipt
from flows.run.warehouse_access import hold_warehouse
from warehouse.ledger import schedules
from warehouse.ledger.schedules import UnreleasedPeriod

# A schedule gives a period up after this many charges that stored nothing. More would outlast
# more passing faults, and let a lasting one drain more of the budget.
MOST_ABANDONED = 2
# The latest failures are given in full, and the rest are counted, to keep a message readable.
FAILURES_SHOWN = 3


@dataclass(frozen=True)
class BacklogOutcome:
    """The receipts and failures of one scheduled run, which may cover several periods.

    `failures` are by period. A run for no period has its failure under None.
    """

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
    spec: Spec, due: datetime, until: datetime, warehouse: AnyPath = None, run_id: str | None = None
) -> list[UnreleasedPeriod]:
    """The periods with no version, from the schedule's first to the last complete at `until`.

    Those that the flow run `run_id` has released are among them, so its retry reports them again.
    """
    assert spec.period
    with hold_warehouse(warehouse) as held:
        first = schedules.begin(
            held, spec.name, spec.period, spec.period.last_complete(due).start, is_run=True
        )
        return schedules.unreleased_periods(
            held, spec.name, first, spec.period.last_complete(until), run_id
        )


def work_through(
    backlog: Sequence[UnreleasedPeriod], release: Callable[[str | None], Receipt]
) -> BacklogOutcome:
    """Release each period, or with no backlog the run's own. Only a fault stops the later ones."""
    outcome = BacklogOutcome()
    periods: dict[str | None, int] = {owed.span.label: owed.abandoned for owed in backlog}
    for period, abandoned in (periods or {None: 0}).items():
        try:
            if abandoned >= MOST_ABANDONED:
                raise BudgetError(
                    f"{period} was charged {abandoned} times with nothing stored, so the schedule "
                    "leaves it. Mend the cause, then start a run with it as `period`."
                )
            outcome.receipts.append(release(period))
        except DiffgenError as error:
            outcome.failures[period] = error
            if not isinstance(error, BudgetError | DataError | UsageError):
                break
    return outcome
