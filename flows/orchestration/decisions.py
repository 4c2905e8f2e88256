"""Make Prefect's finished runs, and their artifacts, follow the decisions in a public file.

It compares what Prefect shows with what was decided, and changes only what differs. So it can be
repeated at any time, and makes up for whatever Prefect missed. It never opens the warehouse.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from uuid import UUID

import duckdb
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort

from flows.orchestration import artifacts, run_states, waiting_runs
from flows.orchestration.attempts import without_time
from flows.orchestration.prefect_client import add_to_log, every_page
from flows.run.stored_versions import receipt_of
from flows.run.version_statuses import VersionStatus, read_version_statuses
from warehouse.storage.public_file import open_public
from warehouse.storage.status import HELD

# The label in which a run keeps the statuses that its artifacts were last brought up to.
SHOWN_LABEL = "diffgen.shown"


def follow_decisions(client: SyncPrefectClient, public_file: Path) -> None:
    if not public_file.exists():
        return
    with open_public(public_file) as public:
        versions = read_version_statuses(public)
        if any(own.decision or own.status == HELD for own in versions):
            waiting_runs.show_waiting(client, versions)
        if not any(own.decision for own in versions):
            return
        stored_by = defaultdict(list)
        for own in versions:
            stored_by[own.flow_run_id].append(own)
        runs = _finished_runs(client)
        served = _served(client, [r for r in runs if without_time(r.id) not in stored_by], versions)
        for run in runs:
            returned = stored_by.get(without_time(run.id)) or served.get(run.id, [])
            if any(own.decision for own in returned):
                _revise_artifacts(client, run, returned, public, public_file)
                _revise_state(client, run, returned)


def _finished_runs(client: SyncPrefectClient) -> list[FlowRun]:
    """Those of our flows, and of any copy under another name that is in one of our states."""
    finished = {"type": {"any_": ["COMPLETED", "CANCELLED", "FAILED", "CRASHED"]}}
    searches = [
        (FlowFilter.model_validate({"name": {"like_": "diffgen-"}}), finished),
        (None, finished | {"name": {"any_": list(run_states.UNSETTLED)}}),
    ]
    found = (
        run
        for flows, state in searches
        for run in every_page(
            client.read_flow_runs,
            flow_filter=flows,
            flow_run_filter=FlowRunFilter.model_validate({"state": state}),
            sort=FlowRunSort.ID_DESC,
        )
    )
    return list({run.id: run for run in found if not waiting_runs.is_waiting_run(run)}.values())


def _served(
    client: SyncPrefectClient, runs: Sequence[FlowRun], versions: Sequence[VersionStatus]
) -> dict[UUID, list[VersionStatus]]:
    """The versions that these runs returned but did not store, by the receipts that they left."""
    known = {(own.name, own.version, own.flow_run_id): own for own in versions}
    names = {own.name for own in versions if own.decision}
    found = defaultdict[UUID, list[VersionStatus]](list)
    for run_id, receipt in artifacts.receipts_of(client, [run.id for run in runs], names):
        own = known.get((receipt["name"], receipt["version"], receipt["flow_run_id"]))
        if own and own not in found[run_id]:
            found[run_id].append(own)
    return {run_id: sorted(own, key=lambda v: v.version) for run_id, own in found.items()}


def _revise_artifacts(
    client: SyncPrefectClient,
    run: FlowRun,
    versions: Sequence[VersionStatus],
    public: duckdb.DuckDBPyConnection,
    public_file: Path,
) -> None:
    # A retry saves artifacts of its own, so each try is brought up to date by itself.
    shown = f"try {run.run_count}: " + ", ".join(f"v{v.version} {v.outcome}" for v in versions)
    if run.labels.get(SHOWN_LABEL) == shown:
        return
    for own in versions:
        if own.decision:
            receipt = receipt_of(public, own.release_id, public_file)
            artifacts.revise(client, run.id, receipt, own.sentence)
    add_to_log(client, run.id, " ".join(own.sentence for own in versions if own.decision))
    client.update_flow_run_labels(run.id, {SHOWN_LABEL: shown})


def _revise_state(
    client: SyncPrefectClient, run: FlowRun, versions: Sequence[VersionStatus]
) -> None:
    """A run that failed, or that someone cancelled, keeps that state."""
    assert run.state
    if not (run.state.is_completed() or run.state.name in run_states.TAKEN_BACK):
        return
    message = " ".join(own.sentence for own in versions)
    state = run_states.decided([own.outcome for own in versions], message)
    if (run.state.type, run.state.name, run.state.message) != (state.type, state.name, message):
        client.set_flow_run_state(run.id, state, force=True)
