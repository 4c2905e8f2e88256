"""Find the stored version that already answers a run, so that it is served and not charged again.

A run with a key is answered by the version stored under that key. One without is answered by:

- the same request from an earlier try of this run, or from any run if the job reuses its answers;
- with `once`, any version for its period;
- with `once` and no periods, any version from this flow run, or from a scheduled run that began
  after this one was due. So the runs that fell due during a downtime become one.
"""

from typing import Any

from diffgen.errors import BudgetError
from flows.run.jobs.job import Job
from flows.run.session import Attempt
from warehouse.ledger import charges, schedules
from warehouse.ledger.bindings import read_elsewhere
from warehouse.ledger.claim import Claim
from warehouse.ledger.requests import releases_for
from warehouse.ledger.series import Payment
from warehouse.storage.database import Warehouse


def find_stored_answer(
    warehouse: Warehouse, job: Job[Any], claim: Claim, attempt: Attempt
) -> int | None:
    """The `release_id` of that version, or None if the run must be charged."""
    if claim.key is not None:
        return charges.release_for_key(warehouse, claim)
    elsewhere = read_elsewhere(warehouse, claim)
    tries = {attempt.flow_run_id, *attempt.earlier} - {None}
    later = schedules.started_since(warehouse, claim.spec.name, attempt.scheduled_for)
    # A retry gets its own version, though a later one may answer it as well.
    versions = releases_for(warehouse, claim, tries)
    for row in sorted(versions, key=lambda row: row["flow_run_id"] not in tries):
        same_request = row["same_request"] and Payment.of(row) not in elsewhere
        same_run = attempt.flow_run_id is not None and row["flow_run_id"] == attempt.flow_run_id
        same_period = claim.span is not None and row["period"] == claim.span.label
        if same_request and (job.reuses_answers or row["flow_run_id"] in tries):
            return int(row["release_id"])
        if attempt.once and (same_period if claim.span else same_run or Payment.of(row) in later):
            return int(row["release_id"])
    if _covers_missed_runs(job, claim, attempt) and later and not tries & set(later.values()):
        charge_id, part = max(later, key=lambda own: (own.charge_id, own.part or 0))
        raise BudgetError(
            f"This run was missed, and one that stood in for it left "
            f"{f'part {part} of ' if part else ''}charge {charge_id} abandoned. Retry that one, or "
            "start a new run."
        )
    return None


def note_scheduled_run(
    warehouse: Warehouse, job: Job[Any], claim: Claim, attempt: Attempt, payment: Payment
) -> None:
    """Record when a charged run began, if it stands in for the runs that were due before then."""
    if _covers_missed_runs(job, claim, attempt):
        schedules.note_run(warehouse, payment, attempt.flow_run_id, attempt.started_at)


def _covers_missed_runs(job: Job[Any], claim: Claim, attempt: Attempt) -> bool:
    return attempt.once and job.runs_on_schedule and not claim.span
