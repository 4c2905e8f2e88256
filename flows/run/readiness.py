"""Run the readiness test of a recurring job: a noisy check that enough good rows have been loaded.

diffgen/methods/readiness.py has the test itself. This module charges it, keeps its secret threshold
between tries, and tells the steward alone what the rows were like.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from diffgen.errors import DataError
from diffgen.methods.readiness import PARTS, ReadinessTest, SizeRequirements, UnitCounts, has_test
from diffgen.privacy.budget import Cost
from diffgen.spec.epsilon_delta import exact, in_words
from expectations.source import CheckedSource
from expectations.verdicts import Verdict, as_rows
from flows.run.callbacks import tell_steward
from flows.run.state import RunState
from flows.run.warehouse_access import record_finding
from warehouse.ledger import charges, readiness
from warehouse.ledger.charges import DateInterpretation
from warehouse.ledger.claim import Claim
from warehouse.ledger.parts import run_budget, series_for
from warehouse.releases.publish import catch_up
from warehouse.storage.database import Warehouse

_CHECK = "there are enough rows, and few are faulty"


@dataclass(frozen=True)
class ReadinessInput:
    """What one try of the readiness test reads: public `requirements`, and true `counts`."""

    requirements: SizeRequirements
    counts: UnitCounts


def prepare_readiness_test(
    warehouse: Warehouse, claim: Claim, sources: Sequence[CheckedSource]
) -> ReadinessInput | None:
    """None for a run that takes no test. Faulty rows are recorded whether it takes one or not."""
    if not claim.spec.is_recurring:
        return None
    if lines := [line for source in sources for line in source.describe_faults()]:
        rows = sum(source.snapshot.faulty_rows() for source in sources)
        _record_faults(warehouse, claim, rows, "\n".join(lines))
    requirements = SizeRequirements.of(claim.spec, has_floor=claim.has_floor)
    if not has_test(claim.spec, requirements):
        return None
    return ReadinessInput(requirements, sources[0].snapshot.unit_counts())


def _record_faults(warehouse: Warehouse, claim: Claim, rows: int, details: str) -> None:
    """Nothing of this may reach a result or an error, where Prefect would see it."""
    message = (
        f"{rows:,} faulty row{'s are' if rows > 1 else ' is'} left out of {claim.name}"
        f"{_for_period(claim)}."
    )
    if not rows:
        message = f"The tables of {claim.name} have faults{_for_period(claim)}."
    record_finding(warehouse, claim.name, message, details)
    tell_steward(
        f"For you alone: {message} `diffgen check` shows the faults, as does `private.findings` "
        f"in the warehouse.\n{details}"
    )


def pass_readiness_test(
    state: RunState, claim: Claim, days: DateInterpretation, given: ReadinessInput
) -> Verdict:
    """Charge the test unless an earlier try did, and try it. A stop raises a `DataError`."""
    warehouse = state.warehouse
    budget, tests = run_budget(warehouse, claim), readiness.open_tests(warehouse, claim)
    if threshold := readiness.take_threshold(warehouse, budget, tests):
        paid = threshold.test
    else:
        cost = readiness.cost_of_new_test(budget, tests)
        with state.committing(*_spent_on_test(warehouse, claim, cost)):
            paid = charges.charge_test(warehouse, claim, days, cost)
    test = ReadinessTest(paid.cost)
    noise, tries = (threshold.noise, threshold.tries) if threshold else (test.draw_threshold(), 0)
    passed = test.passes(given.counts, given.requirements, noise, tries)
    verdict = Verdict("readiness", _CHECK, passed, ())
    if passed:
        return verdict
    readiness.keep_threshold(warehouse, readiness.Threshold(paid, noise, tries + 1))
    # Any public file anchors the charge, so that a restored backup cannot draw afresh for free.
    catch_up(warehouse)
    stays = f" {claim.span.label} stays owed." if claim.span else ""
    raise DataError(
        f"A noisy test found that {claim.spec.source} has too few rows{_for_period(claim)}, or too "
        f"many faulty ones.{stays} Load or mend them, and run again: further tries are free.",
        details=_explain_stop(test, given, claim, tries),
        checks=as_rows([verdict]),
    )


def _spent_on_test(warehouse: Warehouse, claim: Claim, cost: Cost) -> tuple[str, str]:
    """What a run has cost if it ends during its test's charge, and if it ends after that."""
    spec = claim.spec
    if not spec.series:
        spent = f"ε={exact(cost.epsilon)}"
        return (
            f"Nothing was stored, but {spent} may have been spent on the readiness test",
            f"{spent} was spent on the readiness test, and comes out of this run's own ε.",
        )
    test = "The readiness test came out of the series' next part, which is still there to release."
    if series_for(warehouse, claim):
        return "Nothing was stored, but the readiness test may have been paid for", test
    whole = in_words(spec.epsilon, spec.delta)
    return (
        f"Nothing was stored, but the series may have been charged {whole}",
        f"The series was charged {whole}. {test}",
    )


def _explain_stop(
    test: ReadinessTest, given: ReadinessInput, claim: Claim, earlier_tries: int
) -> str:
    """The true counts behind a stop, for the steward alone."""
    counts, needs, person = given.counts, given.requirements, claim.spec.unit.person
    units = "units" if claim.spec.has_tables else "people" if person else "rows"
    lines = [
        f"  It holds {counts.units:,} {units}{_for_period(claim)}. Of those {counts.kept:,} could "
        f"be released, and {counts.faulty_parts / PARTS:,.0f} are faulty. The test allows about "
        f"{test.allowed_faulty_units(counts.units):,} faulty ones."
    ]
    if claim.spec.has_tables:
        lines.append(
            "  Those that could be released are counted in the table where they are fewest."
        )
    if needs.min_rows:
        has = f"{counts.rows:,} rows"
        if person and claim.spec.table.weights.cap:
            has += f", with at most {needs.max_rows} of each person"
        elif person and not claim.spec.has_tables:
            has = f"{counts.rows:,} people, which is what it counts with no `max_rows`"
        lines.append(f"  `min_rows` is {needs.min_rows:,}. It has {has}.")
    if needs.has_floor:
        lines.append(
            f"  At this ε it takes {test.useful_units(needs, earlier_tries + 1):,} {units} to be "
            "sure to pass. "
            "If it is complete with fewer, `min_rows: 0` releases it, though with much noise."
        )
    return "\n".join(lines)


def _for_period(claim: Claim) -> str:
    return f" for {claim.span.label}" if claim.span else ""
