"""Open the pickled results of `load`, `draft` and `risk` that formats 1 and 2 gave.

A pickle names a class by its module. These classes have been renamed since, with the same fields.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

# Each old module, with today's module and today's names for its classes.
_RENAMED = {
    "loading.reading": (
        "loading.report",
        {"Codebook": "Codebook", "Column": "LoadedColumn", "Reading": "LoadReport"},
    ),
    "drafting.domains": ("drafting.column_drafts", {"Entry": "ColumnDraft"}),
    "drafting.unit": ("drafting.unit", {"Unit": "UnitDraft"}),
    "risk.assessment": ("risk.assessment", {"Group": "EquivalenceClass", "Safety": "SafetyLevel"}),
}


def old_names(module: str) -> Callable[[str], object]:
    """The `__getattr__` by which an old module finds today's classes."""
    home, names = _RENAMED[module.removeprefix("warehouse.")]

    def find(name: str) -> object:
        if name not in names:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(import_module(f"warehouse.{home}"), names[name])

    return find


def register_old_modules() -> None:
    """Put a stand-in in the place of each module that is gone."""
    for old, (home, _) in _RENAMED.items():
        if old != home:
            stand_in = module_from_spec(ModuleSpec(f"warehouse.{old}", None))
            vars(stand_in)["__getattr__"] = old_names(stand_in.__name__)
            sys.modules[stand_in.__name__] = stand_in
