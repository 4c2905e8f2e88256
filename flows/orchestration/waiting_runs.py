"""Show each version that awaits approval as an unfinished run, on Prefect's dashboard.

The run that stored the version must complete, since its caller waits for the receipt. So a run of
the flow `diffgen-approval` waits in its place. No process stands behind it.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import FlowRunCreate
from prefect.client.schemas.filters import FlowFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import Paused, to_state_create

from flows.orchestration.prefect_client import add_to_log, every_page
from flows.orchestration.run_states import AWAITING_APPROVAL, decided
from flows.run.messages import how_to_decide
from flows.run.version_statuses import VersionStatus
from warehouse.storage.status import HELD

FLOW_NAME = "diffgen-approval"
# The label that ties a waiting run to its version.
VERSION_LABEL = "diffgen.awaits"
# The dashboard opens on the runs of the last 24 hours, and a run's time cannot be changed. So one
# that has waited this long is replaced.
REPLACED_AFTER = timedelta(hours=12)


def is_waiting_run(run: FlowRun) -> bool:
    return VERSION_LABEL in run.labels


def show_waiting(client: SyncPrefectClient, versions: Sequence[VersionStatus]) -> None:
    """Keep one recent waiting run for each held version, and end those of the decided ones."""
    by_identity, now = {own.identity: own for own in versions}, datetime.now(UTC)
    unshown = {own.identity for own in versions if own.status == HELD}
    for run in _runs(client):
        if not (run.state and (version := by_identity.get(str(run.labels[VERSION_LABEL])))):
            continue
        if version.status != HELD:
            if run.state.message != version.sentence:
                ending = decided([version.outcome], version.sentence)
                client.set_flow_run_state(run.id, ending, force=True)
                add_to_log(client, run.id, version.sentence)
        elif version.identity in unshown and _still_shows(run, now):
            unshown.remove(version.identity)
        else:
            with suppress(ObjectNotFound):
                client.delete_flow_run(run.id)
    for version in (own for own in versions if own.identity in unshown):
        message = f"{version.sentence} {how_to_decide(version)}"
        waiting = FlowRunCreate(
            flow_id=client.create_flow_from_name(FLOW_NAME),
            name=f"approve {version.title}",
            state=to_state_create(Paused(name=AWAITING_APPROVAL.state, message=message)),
            labels={VERSION_LABEL: version.identity},
            tags=["diffgen"],
        )
        # The client's own call needs a flow with code, and takes no labels.
        body = waiting.model_dump(mode="json", exclude_unset=True)
        add_to_log(client, client.request("POST", "/flow_runs/", json=body).json()["id"], message)


def _runs(client: SyncPrefectClient) -> list[FlowRun]:
    runs = every_page(
        client.read_flow_runs,
        flow_filter=FlowFilter.model_validate({"name": {"any_": [FLOW_NAME]}}),
        sort=FlowRunSort.ID_DESC,
    )
    return list(filter(is_waiting_run, runs))


def _still_shows(run: FlowRun, now: datetime) -> bool:
    """Resuming or cancelling it in the UI decides nothing, so such a run is replaced too."""
    is_recent = run.expected_start_time and now - run.expected_start_time < REPLACED_AFTER
    return bool(is_recent) and run.state_name == AWAITING_APPROVAL.state
