"""Try a recurring run's readiness test, and tell the steward alone what the rows were like."""

from dataclasses import dataclass
from datetime import UTC, datetime

from diffgen.errors import DataError
from diffgen.methods.readiness import PARTS, ReadinessTest, SizeRequirements, UnitCounts, has_test
from diffgen.spec.epsilon_delta import exact
from expectations.rows import describe_faults
from expectations.source import CheckedSource
from expectations.verdicts import Verdict, as_rows
from flows.audience import AUDIENCE
from flows.run.session import Held
from warehouse.ledger import charges, readiness
from warehouse.ledger.charges import DayReading
from warehouse.ledger.claim import Claim
from warehouse.releases.publish import catch_up
from warehouse.storage.database import Warehouse

_CHECK = "there are enough rows, and few are faulty"


@dataclass(frozen=True)
class Trial:
    """What one try of the test reads. `counts` are true."""

    demands: SizeRequirements
    counts: UnitCounts


def demands_of(warehouse: Warehouse, claim: Claim) -> SizeRequirements:
    """A query's small ε would set a high floor, so it has one only where a load may be late."""
    if claim.kind == "release" or claim.span is None:
        return SizeRequirements.of(claim.spec, has_floor=claim.kind == "release")
    released = warehouse.rows(
        "SELECT 1 FROM audit.ledger JOIN audit.releases r USING (charge_id) "
        "WHERE r.source = ? AND period_start = ? AND period_end = ? LIMIT 1",
        claim.source,
        claim.span.start,
        claim.span.end,
    )
    return SizeRequirements.of(claim.spec, has_floor=not released)


def prepare_trial(warehouse: Warehouse, claim: Claim, source: CheckedSource) -> Trial | None:
    """None for a run that takes no test. Faulty rows are filed whether it takes one or not."""
    if not claim.spec.is_recurring:
        return None
    if lines := describe_faults(source.snapshot, source.faults):
        _file_faults(warehouse, claim, source.snapshot.faulty_rows(), "\n".join(lines))
    demands = demands_of(warehouse, claim)
    return Trial(demands, source.snapshot.unit_counts()) if has_test(claim.spec, demands) else None


def _file_faults(warehouse: Warehouse, claim: Claim, rows: int, details: str) -> None:
    """Nothing of this may reach a result or an error, where Prefect would see it."""
    message = (
        f"{rows:,} faulty row{'s are' if rows > 1 else ' is'} left out of {claim.name}"
        f"{_for_period(claim)}."
    )
    finding = {"name": claim.name, "message": message, "details": details}
    warehouse.insert("private.findings", {"found_at": datetime.now(UTC)} | finding)
    AUDIENCE.get().say(
        f"For you alone: {message} `diffgen check` shows the faults, as does `private.findings` "
        f"in the warehouse.\n{details}"
    )


def pass_test(held: Held, claim: Claim, days: DayReading, trial: Trial) -> Verdict:
    """Charge the test unless an earlier try did, and try it. A stop raises a `DataError`."""
    warehouse = held.warehouse
    tests = readiness.open_tests(warehouse, claim)
    threshold = readiness.take_threshold(warehouse, claim, tests)
    if threshold:
        charge_id, test = threshold.charge_id, ReadinessTest(tests[threshold.charge_id])
    else:
        test = ReadinessTest(readiness.cost_of_new_test(claim, tests))
        cost = f"ε={exact(test.epsilon)}"
        with held.committing(
            f"Nothing was stored, but {cost} may have been spent on the readiness test",
            f"{cost} was spent on the readiness test, and comes out of this run's own ε.",
        ):
            charge_id = charges.charge_test(warehouse, claim, days, test.epsilon)
    noise, tries = (threshold.noise, threshold.tries) if threshold else (test.draw_threshold(), 0)
    passed = test.passes(trial.counts, trial.demands, noise, tries)
    verdict = Verdict("readiness", _CHECK, passed, ())
    if passed:
        return verdict
    readiness.keep_threshold(warehouse, readiness.Threshold(charge_id, noise, tries + 1))
    # The public file anchors the charge, so that a restored backup cannot draw afresh for free.
    catch_up(warehouse)
    stays = f" {claim.span.label} stays owed." if claim.span else ""
    raise DataError(
        f"A noisy test found that {claim.spec.source} has too few rows{_for_period(claim)}, or too "
        f"many faulty ones.{stays} Load or mend them, and run again: further tries are free.",
        details=_why(test, trial, claim, tries),
        checks=as_rows([verdict]),
    )


def _why(test: ReadinessTest, trial: Trial, claim: Claim, earlier_tries: int) -> str:
    counts, demands = trial.counts, trial.demands
    units = "people" if claim.spec.unit.person else "rows"
    lines = [
        f"  It holds {counts.units:,} {units}{_for_period(claim)}. Of those {counts.kept:,} could "
        f"be released, and {counts.faulty_parts / PARTS:,.0f} are faulty. The test allows about "
        f"{test.allowed_faulty_units(counts.units):,} faulty ones."
    ]
    if demands.min_rows:
        capped = f", with at most {demands.max_rows} of each person" * bool(claim.spec.unit.person)
        lines.append(f"  `min_rows` is {demands.min_rows:,}. It has {counts.rows:,} rows{capped}.")
    if demands.has_floor:
        lines.append(
            f"  At this ε it takes {test.useful_units(demands, earlier_tries + 1):,} {units} to be "
            "sure to pass. "
            "If it is complete with fewer, `min_rows: 0` releases it, though with much noise."
        )
    return "\n".join(lines)


def _for_period(claim: Claim) -> str:
    return f" for {claim.span.label}" if claim.span else ""
