"""Tell a configured Prefect server of decisions at once. Without one, the next run tells it."""

from diffgen.errors import DiffgenError
from flows.orchestration import monitoring
from flows.run.arguments import AnyPath
from flows.run.callbacks import tell_steward
from flows.run.stored_versions import take_status_changes
from flows.run.warehouse_access import hold_warehouse
from flows.server import connecting


def announce_decisions(name: str, warehouse: AnyPath) -> None:
    if not connecting.configured_url():
        return
    try:
        connecting.ready(None)
        with hold_warehouse(warehouse) as held:
            changes = take_status_changes(held, name)
    except DiffgenError:
        tell_steward(f"Prefect was not told of this. The next run of {name} will tell it.")
        return
    monitoring.announce(changes)
    connecting.flush()
