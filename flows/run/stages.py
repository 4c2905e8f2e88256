"""A run's stages, in order. flows/tasks.py makes a Prefect task of each.

A stage that spends, draws or stores *takes* what the last one sealed, so none can be done twice.
"""

from contextlib import ExitStack
from dataclasses import replace

from diffgen.errors import BudgetError, UsageError
from diffgen.methods.query import Query
from diffgen.methods.readiness import ReadinessTest
from diffgen.methods.release import draw_release
from diffgen.methods.trees.growth import grow_tree
from diffgen.methods.trees.settings import TreeSettings
from diffgen.privacy.budget import Cost
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec
from diffgen.spec.epsilon_delta import in_words
from diffgen.spec.partial import Partial
from diffgen.synthesis.totals import past_the_bounds
from expectations import output as output_checks
from expectations.claim import check_claim
from expectations.discovery import check_discovery
from flows.audience import AUDIENCE
from flows.run.claims import make_claim
from flows.run.discovering import draw_discovery
from flows.run.readiness import pass_test, prepare_trial
from flows.run.receipt import Receipt, budget_after, receipt_of
from flows.run.results import (
    Charged,
    Checked,
    Drawn,
    PaidOutput,
    Permit,
    Planned,
    Profiled,
    Reading,
    Stored,
    Validated,
)
from flows.run.session import Attempt, Sealed, Session
from flows.run.wording import outcome_of
from warehouse.ledger import charges, schedules
from warehouse.ledger.bindings import read_elsewhere
from warehouse.ledger.claim import Claim
from warehouse.ledger.readiness import open_tests
from warehouse.ledger.requests import releases_for
from warehouse.releases import publish as public_file
from warehouse.releases import store as storing
from warehouse.releases.output import Output, of_answer, of_release, of_tree
from warehouse.storage.database import Warehouse


def plan(session: Session) -> Planned:
    """Finish what a crash left, and see whether this run is answered already, or affordable."""
    held, attempt = session.held.read(), session.attempt
    warehouse = held.warehouse
    public_file.catch_up(warehouse)
    claim = make_claim(warehouse, session.job, held.key, session.period, attempt.scheduled_for)
    release_id = charges.release_for_key(warehouse, claim) or _earlier(warehouse, claim, attempt)
    if release_id is None:
        charges.check_affordable(warehouse, claim)
    stored = Stored(session, release_id, claim.span, charged=False) if release_id else None
    period = claim.span.label if claim.span else None
    return Planned(session, claim.source, period, stored, Sealed(claim))


def validate(planned: Planned) -> Validated:
    """Take a snapshot of the source, and run every check on it."""
    if planned.stored:
        raise UsageError("This run is answered already. Hand `planned.stored` to `publish`.")
    held, claim = planned.session.held.read(), planned.claim.read()
    resources = held.resources.enter_context(ExitStack())
    if isinstance(asked := planned.session.job.asked, Partial):
        tallied = resources.enter_context(check_discovery(held.warehouse, claim, asked))
        profiled = Profiled(claim, tallied, resources)
        return Validated(planned.session, tuple(tallied.verdicts), Sealed(profiled))
    checking = check_claim(held.warehouse, claim, exactly=not claim.spec.is_recurring)
    checked = resources.enter_context(checking)
    trial = prepare_trial(held.warehouse, claim, checked.source)
    reading = Reading(claim, checked, checked.source.snapshot.counter(), resources, trial)
    for note in checked.source.notes:
        AUDIENCE.get().say(f"For you alone: {note}")
    return Validated(planned.session, tuple(checked.source.verdicts), Sealed(reading))


def charge(validated: Validated) -> Charged:
    """Commit the charge, once any readiness test has had its own. Neither is ever refunded."""
    session = validated.session
    held, reading = session.held.read(), validated.reading.take()
    verdicts = validated.verdicts
    if reading.trial:
        verdicts += (pass_test(held, reading.claim, reading.checked.days, reading.trial),)
    tests = open_tests(held.warehouse, reading.claim)
    epsilon, delta = reading.claim.spec.epsilon, reading.claim.spec.delta
    cost = in_words(epsilon, delta)
    with held.committing(
        f"Nothing was stored, but {cost} may have been spent",
        f"{cost} was spent, and the charge shows as abandoned. Nothing was stored or published.",
    ):
        charge_id = charges.charge(held.warehouse, reading.claim, reading.checked.days)
    if (
        (attempt := session.attempt).once
        and session.job.kind == "release"
        and not reading.claim.span
    ):
        schedules.note_run(held.warehouse, charge_id, attempt.flow_run_id, attempt.started_at)
    budget, listed = budget_after(held.warehouse, charge_id)
    for entry in listed:
        if entry["charge_id"] in (charge_id, *tests):
            entry["status"] = "this run"
    permit = Sealed(Permit(charge_id, reading, tuple(tests.values())))
    return Charged(
        session, verdicts, charge_id, epsilon, permit, delta, budget, listed, tuple(tests)
    )


def draw(charged: Charged) -> Drawn:
    """Draw the noise, for the very spec that was charged."""
    permit = charged.permit.take()
    with permit.reading.resources:
        spec = permit.reading.claim.spec
        rest = replace(spec, epsilon=spec.epsilon - sum(permit.tests))
        output = _draw(charged.session.job.asked, rest, permit.reading)
    tested = [step for epsilon in permit.tests for step in ReadinessTest(epsilon).steps]
    lenient = {column.name for column in spec.lenient_columns}
    summed = (spec.columns[place] for place in spec.domain.summed)
    cut = [past_the_bounds(column) for column in summed if column.name in lenient]
    output = replace(output, steps=[*tested, *output.steps], advice=[*output.advice, *cut])
    paid = Sealed(PaidOutput(permit.charge_id, permit.reading.claim, output))
    return Drawn(charged.session, charged.verdicts, tuple(output.steps), paid)


def check_output(drawn: Drawn) -> Checked:
    """See that the output has its spec's shape, and that its steps fit the charge."""
    paid = drawn.paid.read()
    verdicts = output_checks.check_output(paid.claim.spec, paid.output, paid.claim.spec.epsilon)
    return Checked(drawn.session, (*drawn.verdicts, *verdicts), drawn.paid)


def store(checked: Checked) -> Stored:
    """Commit the output to the warehouse, as the next version."""
    session = checked.session
    held, paid = session.held.read(), checked.paid.take()
    spec, attempt = paid.claim.spec, session.attempt
    spent = f"{in_words(spec.epsilon, spec.delta)} was spent"
    then = "It awaits approval."
    if not spec.document.approval:
        then = "`diffgen publish` or the next run publishes it."
    with held.committing(
        f"{spent}, and the release may be stored", f"{spent}, and the release is stored. {then}"
    ):
        release_id = storing.store(
            held.warehouse, paid.claim, paid.charge_id, paid.output, attempt.flow_run_id
        )
    return Stored(session, release_id, paid.claim.span, True, checked.verdicts)


def publish(stored: Stored) -> Receipt:
    """Write the public file, which gets no table of a held version. It is safe to repeat."""
    held = stored.session.held.read()
    public_file.publish(held.warehouse)
    receipt = receipt_of(held.warehouse, stored.release_id, stored.verdicts, charged=stored.charged)
    held.tell(outcome_of(receipt))
    return receipt


def _draw(
    asked: Query | TreeSettings | Partial | None, spec: Spec, reading: Reading | Profiled
) -> Output:
    if isinstance(reading, Profiled):
        return draw_discovery(spec, reading.checked.brief, reading.checked.profiler)
    assert not isinstance(asked, Partial)
    counter = reading.counter
    if asked is None:
        return of_release(draw_release(spec, counter), reading.checked.types)
    meter = Meter(Cost(spec.epsilon))
    if isinstance(asked, Query):
        return of_answer(spec, asked.run(spec.table, counter, meter), meter.steps)
    return of_tree(spec, grow_tree(spec.table, counter, meter, asked), meter.steps)


def _earlier(warehouse: Warehouse, claim: Claim, attempt: Attempt) -> int | None:
    """What is stored already for a run with no key.

    A query is answered by the same query, and a retry by the same request from an earlier try.
    With `once`, any release of the period will do, or without periods any from this flow run, or
    from one that began after this was due. So the runs that fell due in a downtime become one.
    """
    if claim.key is not None:
        return None
    elsewhere = read_elsewhere(warehouse, claim)
    tries = {attempt.flow_run_id, *attempt.earlier} - {None}
    later = schedules.started_since(warehouse, claim.spec, attempt.scheduled_for)
    for row in releases_for(warehouse, claim, tries):
        same_request = row["same_request"] and row["charge_id"] not in elsewhere
        same_run = attempt.flow_run_id is not None and row["flow_run_id"] == attempt.flow_run_id
        same_period = claim.span is not None and row["period"] == claim.span.label
        if same_request and (claim.kind == "query" or row["flow_run_id"] in tries):
            return int(row["release_id"])
        if attempt.once and (same_period if claim.span else same_run or row["charge_id"] in later):
            return int(row["release_id"])
    stands_in = attempt.once and claim.kind == "release" and not claim.span
    if stands_in and later and not tries & set(later.values()):
        raise BudgetError(
            f"This run was missed, and one that stood in for it left charge {max(later)} "
            "abandoned. Retry that one, or start a new run."
        )
    return None
