"""Prefect flows and tasks, the steward's commands as functions, and the command line.

    from flows import release

    receipt = release("visits.yaml", warehouse="warehouse.duckdb")

The names in `__all__`, with `flows.tasks`, `flows.steward` and `flows.scheduled.release`, are the
public interface. Importing this package switches off all telemetry that the user has not asked for.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flows.asking import ask, estimate
    from flows.run.receipt import Receipt
    from flows.spending import discover, query, release, tree

__all__ = ["Receipt", "ask", "discover", "estimate", "query", "release", "tree"]

_HOMES = {"Receipt": "flows.run.receipt", "ask": "flows.asking", "estimate": "flows.asking"}

TELEMETRY_OFF = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}

for _name, _value in TELEMETRY_OFF.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> object:
    """Prefect is imported on first use, so that a command which needs none starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'flows' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "flows.spending")), name)
