"""Keep the ledger's records of readiness tests: their charges, and their secret thresholds.

A test is charged by itself, before its noise is drawn. It stays *open* until the charge of a run
that goes ahead lists it, and that charge is smaller by as much. So a stop costs a period nothing
that its release would not have spent.
"""

from dataclasses import dataclass
from fractions import Fraction

from diffgen.methods.readiness import TEST_SHARE
from warehouse.ledger.amounts import amount
from warehouse.ledger.claim import Claim
from warehouse.storage.database import Warehouse

# Open tests are taken out of a run's ε up to this share of it. Only a much lower ε, or many lost
# thresholds, can leave more, and those stay spent.
MAX_DEDUCTED_SHARE = Fraction(1, 2)
# An open test is replaced once a run's ε would buy one this many times as sharp. Lower would charge
# for a new test after every small rise in ε.
OUTGROWN_FACTOR = 2


@dataclass(frozen=True)
class Threshold:
    """The secret noise of an open readiness test, and how many tries have used it.

    Whoever knew the noise could tell true counts from the stops.
    """

    charge_id: int
    noise: int
    tries: int


def open_tests(warehouse: Warehouse, claim: Claim) -> dict[int, Fraction]:
    """The ε of each test that this claim's charge would list, by its charge, oldest first."""
    span, found = claim.span, dict[int, Fraction]()
    for charge in warehouse.rows(
        "FROM audit.ledger WHERE test_for = ? AND source = ? "
        "AND period_start IS NOT DISTINCT FROM ? AND period_end IS NOT DISTINCT FROM ? "
        "AND charge_id NOT IN (SELECT unnest(tests) FROM audit.ledger) ORDER BY charge_id DESC",
        claim.name.lower(),
        claim.source,
        span and span.start,
        span and span.end,
    ):
        epsilon = amount(charge, "epsilon")
        if sum(found.values(), epsilon) <= claim.spec.epsilon * MAX_DEDUCTED_SHARE:
            found[charge["charge_id"]] = epsilon
    return dict(sorted(found.items()))


def cost_of_new_test(claim: Claim, tests: dict[int, Fraction]) -> Fraction:
    """The ε to charge for a new threshold, given the open `tests`.

    After a rise in ε, that is what they leave of the test's share. If a crash or a restore lost the
    threshold, it is the whole share.
    """
    share = claim.spec.epsilon * TEST_SHARE
    return share - sum(tests.values()) if _is_outgrown(claim, tests) else share


def _is_outgrown(claim: Claim, tests: dict[int, Fraction]) -> bool:
    """Whether ε has grown so much since these tests that its share would buy a sharper one."""
    return OUTGROWN_FACTOR * sum(tests.values()) < claim.spec.epsilon * TEST_SHARE


def take_threshold(
    warehouse: Warehouse, claim: Claim, tests: dict[int, Fraction]
) -> Threshold | None:
    """Remove the threshold of these open tests from the warehouse, and return it if it will serve.

    Only a stop puts it back. So however a run that passed then ends, no later try can use it.
    """
    taken = warehouse.rows(
        "DELETE FROM private.thresholds WHERE list_contains(?, charge_id) RETURNING *", list(tests)
    )
    # A later test shows that an earlier threshold was used up, though a backup may still hold it.
    latest = [Threshold(**row) for row in taken if row["charge_id"] == max(tests)]
    return latest[0] if latest and not _is_outgrown(claim, tests) else None


def keep_threshold(warehouse: Warehouse, threshold: Threshold) -> None:
    """Store a threshold after a stop, for the next try."""
    warehouse.insert("private.thresholds", vars(threshold))
