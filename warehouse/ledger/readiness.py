"""Keep the ledger's records of readiness tests: their charges, and their secret thresholds.

A test is charged by itself, before its noise is drawn. It stays *open* until the charge of a run
that goes ahead lists it, and that charge is smaller by as much. So a stop costs a period nothing
that its release would not have spent. In a series, both come out of one part.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from diffgen.methods.readiness import TEST_SHARE
from diffgen.privacy.budget import Cost
from warehouse.ledger.amounts import step_cost
from warehouse.ledger.claim import Claim
from warehouse.ledger.parts import series_for
from warehouse.storage.database import Warehouse

# Open tests are taken out of a run's ε up to this share of it. Only a much lower ε, or many lost
# thresholds, can leave more, and those stay spent.
MAX_DEDUCTED_SHARE = Fraction(1, 2)
# An open test is replaced once a run's ε would buy one this many times as sharp. Lower would charge
# for a new test after every small rise in ε.
OUTGROWN_FACTOR = 2


@dataclass(frozen=True)
class PaidTest:
    """A readiness test that a charge has paid for. In a series, `entry` is its in `audit.parts`."""

    charge_id: int
    cost: Cost
    entry: int | None = None


@dataclass(frozen=True)
class Threshold:
    """The secret noise of an open readiness test, and how many tries have used it.

    Whoever knew the noise could tell true counts from the stops.
    """

    test: PaidTest
    noise: int
    tries: int


def cost_of(tests: Iterable[PaidTest]) -> Cost:
    return Cost.total(test.cost for test in tests)


def open_tests(warehouse: Warehouse, claim: Claim) -> list[PaidTest]:
    """The tests that would come out of this claim's budget, oldest first."""
    if claim.spec.series:
        entries = series.open_tests if (series := series_for(warehouse, claim)) else []
        return [PaidTest(own["charge_id"], step_cost(own), own["entry"]) for own in entries]
    span, found = claim.span, list[PaidTest]()
    for charge in warehouse.rows(
        "FROM audit.ledger WHERE test_for = ? AND source = ? "
        "AND period_start IS NOT DISTINCT FROM ? AND period_end IS NOT DISTINCT FROM ? "
        "AND charge_id NOT IN (SELECT unnest(tests) FROM audit.ledger) ORDER BY charge_id DESC",
        claim.name.lower(),
        claim.source,
        span and span.start,
        span and span.end,
    ):
        test = PaidTest(charge["charge_id"], step_cost(charge))
        if cost_of([*found, test]).epsilon <= claim.spec.epsilon * MAX_DEDUCTED_SHARE:
            found.insert(0, test)
    return found


def cost_of_new_test(budget: Cost, tests: Sequence[PaidTest]) -> Cost:
    """What to charge for a new threshold, given the run's `budget` and the open `tests`.

    After a rise in ε, that is what they leave of the test's share. If a crash or a restore lost the
    threshold, it is the whole share. In a series that is of what they leave, so no part runs out.
    """
    if tests and tests[-1].entry:
        return (budget - cost_of(tests)) * TEST_SHARE
    share = budget * TEST_SHARE
    return share - cost_of(tests) if _is_outgrown(budget, tests) else share


def _is_outgrown(budget: Cost, tests: Sequence[PaidTest]) -> bool:
    """Whether ε has grown so much since these tests that its share would buy a sharper one."""
    return OUTGROWN_FACTOR * cost_of(tests).epsilon < budget.epsilon * TEST_SHARE


def take_threshold(
    warehouse: Warehouse, budget: Cost, tests: Sequence[PaidTest]
) -> Threshold | None:
    """Remove the threshold of these open tests from the warehouse, and return it if it will serve.

    Only a stop puts it back. So however a run that passed then ends, no later try can use it.
    """
    taken = warehouse.rows(
        "DELETE FROM private.thresholds WHERE list_contains(?, charge_id) RETURNING *",
        [test.charge_id for test in tests],
    )
    # A later test shows that an earlier threshold was used up, though a backup may still hold it.
    latest = [
        Threshold(tests[-1], row["noise"], row["tries"])
        for row in taken
        if (row["charge_id"], row["entry"]) == (tests[-1].charge_id, tests[-1].entry)
    ]
    return latest[0] if latest and not _is_outgrown(budget, tests) else None


def keep_threshold(warehouse: Warehouse, threshold: Threshold) -> None:
    """Store a threshold after a stop, for the next try."""
    test = {"charge_id": threshold.test.charge_id, "entry": threshold.test.entry}
    secret = {"noise": threshold.noise, "tries": threshold.tries}
    warehouse.insert("private.thresholds", test | secret)
