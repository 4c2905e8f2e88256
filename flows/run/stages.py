"""The stages of a run, in order. They are the same for every kind of job.

Privacy depends on this order: the charge is committed before any noise is drawn, and only noisy
output is stored. A stage that spends, draws or stores *takes* what the last one sealed, so none can
be done twice. flows/tasks.py makes a Prefect task of each.
"""

from contextlib import ExitStack
from dataclasses import replace

from diffgen.errors import UsageError
from diffgen.methods.readiness import ReadinessTest
from diffgen.privacy.budget import with_budget
from expectations import output as output_checks
from flows.run.callbacks import tell_steward
from flows.run.messages import cost_of_run, outcome_of
from flows.run.readiness import pass_readiness_test
from flows.run.receipt import Receipt
from flows.run.replay import find_stored_answer, note_scheduled_run
from flows.run.results import (
    Charged,
    Checked,
    Drawn,
    DrawPermit,
    PaidOutput,
    Planned,
    Stored,
    Validated,
    ValidatedJob,
)
from flows.run.session import JobSession
from flows.run.state import RunState, Sealed
from flows.run.stored_versions import budget_after, receipt_of
from warehouse.ledger import charges
from warehouse.ledger.parts import run_budget, warning_of_lost_parts
from warehouse.ledger.readiness import cost_of, open_tests
from warehouse.ledger.series import Payment
from warehouse.releases import publish as public_file
from warehouse.releases import store as storing


def plan(session: JobSession) -> Planned:
    """Finish what a crash left, and see whether this run is answered already, or affordable."""
    job, state, attempt = session.job, session.state.read(), session.attempt
    public_file.catch_up(state.warehouse)
    claim = job.claim(state.warehouse, state.key, session.period, attempt.scheduled_for)
    release_id = find_stored_answer(state.warehouse, job, claim, attempt)
    if release_id is None:
        budget = charges.check_affordable(state.warehouse, claim)
        if warning := warning_of_lost_parts(budget, claim):
            tell_steward(f"Warning: {warning}")
    stored = Stored(session, release_id, claim.span, charged=False) if release_id else None
    period = claim.span.label if claim.span else None
    return Planned(session, claim.source, period, stored, Sealed(claim))


def validate(planned: Planned) -> Validated:
    """Take a snapshot of the source, and run every check on it."""
    if planned.stored:
        raise UsageError("This run is answered already. Hand `planned.stored` to `publish`.")
    job, state, claim = planned.session.job, planned.session.state.read(), planned.claim.read()
    resources = state.resources.enter_context(ExitStack())
    checked = resources.enter_context(job.check(state.warehouse, claim))
    validated = ValidatedJob(job, claim, checked, resources)
    return Validated(planned.session, checked.verdicts, Sealed(validated))


def charge(validated: Validated) -> Charged:
    """Commit the charge, once any readiness test has had its own. Neither is ever refunded."""
    session, verdicts = validated.session, validated.verdicts
    state, ready = session.state.read(), validated.validated.take()
    claim, checked = ready.claim, ready.checked
    if claim.spec.series:
        public_file.require_room(state.warehouse)
    if checked.readiness:
        verdicts += (pass_readiness_test(state, claim, checked.days, checked.readiness),)
    allowed, tests = run_budget(state.warehouse, claim), open_tests(state.warehouse, claim)
    cost = cost_of_run(claim.spec)
    with state.committing(
        f"Nothing was stored, but {cost} may have been spent",
        f"{cost} was spent, and the charge shows as abandoned. Nothing was stored or published.",
    ):
        payment = charges.charge(state.warehouse, claim, checked.days)
    note_scheduled_run(state.warehouse, ready.job, claim, session.attempt, payment)
    if payment.part:
        _anchor_part(state)
    test_ids = () if payment.part else tuple(test.charge_id for test in tests)
    this_run = (payment, *map(Payment, test_ids))
    budget, listed = budget_after(state.warehouse.connection, payment.charge_id, this_run)
    return Charged(
        session,
        verdicts,
        payment.charge_id,
        claim.spec.epsilon,
        Sealed(DrawPermit(payment, ready, allowed, tuple(tests))),
        claim.spec.delta,
        budget,
        listed,
        test_ids,
        payment.part,
    )


def _anchor_part(state: RunState) -> None:
    """Once the public file has the part, no restored backup can draw on it again."""
    taken = state.outcome_so_far
    state.set_outcome(f"No noise was drawn, as the public file must record the part first. {taken}")
    public_file.catch_up(state.warehouse)
    state.set_outcome(taken)


def draw(charged: Charged) -> Drawn:
    """Draw the noise, for the very job and spec that were charged."""
    permit = charged.permit.take()
    ready, claim = permit.validated, permit.validated.claim
    with ready.resources:
        after_tests = with_budget(claim.spec, permit.budget - cost_of(permit.tests))
        output = ready.job.draw(after_tests, ready.checked.data)
    test_steps = [step for test in permit.tests for step in ReadinessTest(test.cost).steps]
    output = replace(output, steps=[*test_steps, *output.steps])
    paid = Sealed(PaidOutput(permit.payment, claim, permit.budget, output))
    return Drawn(charged.session, charged.verdicts, tuple(output.steps), paid)


def check_output(drawn: Drawn) -> Checked:
    """See that the output has its spec's shape, and that its steps fit the charge."""
    paid = drawn.paid.read()
    verdicts = output_checks.check_output(
        paid.claim.spec.name,
        paid.claim.spec.schema,
        paid.output,
        paid.claim.spec.epsilon,
        paid.claim.spec.delta,
        part=paid.budget if paid.payment.part else None,
    )
    return Checked(drawn.session, (*drawn.verdicts, *verdicts), drawn.paid)


def store(checked: Checked) -> Stored:
    """Commit the output to the warehouse, as the next version."""
    session = checked.session
    state, paid = session.state.read(), checked.paid.take()
    spec = paid.claim.spec
    spent = f"{cost_of_run(spec)} was spent"
    then = "It awaits approval."
    if not spec.document.approval:
        then = "`diffgen publish` or the next run publishes it."
    with state.committing(
        f"{spent}, and the release may be stored", f"{spent}, and the release is stored. {then}"
    ):
        release_id = storing.store(
            state.warehouse, paid.claim, paid.payment, paid.output, session.attempt.flow_run_id
        )
    return Stored(session, release_id, paid.claim.span, True, checked.verdicts)


def publish(stored: Stored) -> Receipt:
    """Write the public file, which gets no table of a held version. It is safe to repeat."""
    state = stored.session.state.read()
    # In a series the last generation is from just before the draw, and its age would time that.
    written = public_file.publish(state.warehouse, keep_previous=not stored.session.job.spec.series)
    receipt = receipt_of(
        state.warehouse.connection,
        stored.release_id,
        written,
        stored.verdicts,
        charged=stored.charged,
    )
    state.set_outcome(outcome_of(receipt))
    return receipt
