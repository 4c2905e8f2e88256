"""The commands that spend nothing, as plain functions. None needs Prefect.

Each takes `warehouse` as the flows do, and holds it only while it runs. They are for the steward:
results, and an error's `details`, may hold true values.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flows.steward.caps import budgets, separate_budget, set_budget, share_budget
    from flows.steward.checking import check, write_docs, write_suite
    from flows.steward.deciding import approve, reject, withdraw
    from flows.steward.history import audit, publish, recover
    from flows.steward.planning import plan
    from flows.steward.published import export, export_all, report
    from flows.steward.sources import draft, load, risk
    from flows.steward.trials import evaluate, simulate

__all__ = [
    "approve",
    "audit",
    "budgets",
    "check",
    "draft",
    "evaluate",
    "export",
    "export_all",
    "load",
    "plan",
    "publish",
    "recover",
    "reject",
    "report",
    "risk",
    "separate_budget",
    "set_budget",
    "share_budget",
    "simulate",
    "withdraw",
    "write_docs",
    "write_suite",
]

# Imported on first use, so that a command which needs no pandas starts quickly.
_HOMES = {
    "caps": ("budgets", "separate_budget", "set_budget", "share_budget"),
    "checking": ("check", "write_docs", "write_suite"),
    "deciding": ("approve", "reject", "withdraw"),
    "history": ("audit", "publish", "recover"),
    "planning": ("plan",),
    "published": ("export", "export_all", "report"),
    "sources": ("draft", "load", "risk"),
    "trials": ("evaluate", "simulate"),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
