"""The commands that spend nothing, as plain functions. None needs Prefect.

Each takes `warehouse` as the flows do, and holds it only while it runs. They are for the steward:
results, and an error's `details`, may hold true values.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flows.steward.caps import budgets, renew_series, separate_budget, set_budget, share_budget
    from flows.steward.checking import check, write_docs, write_suite
    from flows.steward.decisions import approve, reject, withdraw
    from flows.steward.evaluation import evaluate
    from flows.steward.forecasting import forecast
    from flows.steward.history import audit, publish, recover
    from flows.steward.planning import plan
    from flows.steward.published import export, export_all, report
    from flows.steward.simulation import simulate
    from flows.steward.sources import draft, load, risk
    from flows.steward.statements import statement

__all__ = [
    "approve",
    "audit",
    "budgets",
    "check",
    "draft",
    "evaluate",
    "export",
    "export_all",
    "forecast",
    "load",
    "plan",
    "publish",
    "recover",
    "reject",
    "renew_series",
    "report",
    "risk",
    "separate_budget",
    "set_budget",
    "share_budget",
    "simulate",
    "statement",
    "withdraw",
    "write_docs",
    "write_suite",
]

# Imported on first use, so that a command which needs no pandas starts quickly.
_MODULES = {
    "caps": ("budgets", "renew_series", "separate_budget", "set_budget", "share_budget"),
    "checking": ("check", "write_docs", "write_suite"),
    "decisions": ("approve", "reject", "withdraw"),
    "evaluation": ("evaluate",),
    "forecasting": ("forecast",),
    "history": ("audit", "publish", "recover"),
    "planning": ("plan",),
    "published": ("export", "export_all", "report"),
    "simulation": ("simulate",),
    "sources": ("draft", "load", "risk"),
    "statements": ("statement",),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
