"""Open the pickles of format 1, which name classes by the modules that they then lived in.

Each old module is a stand-in that finds a class in its new home when a pickle first asks for it.
A class whose attributes have changed since is a stand-in too, and turns into today's as it loads.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

_NEW_HOMES = {
    "_domain": "domain",
    "_domain.calendar": "domain.calendar",
    "_domain.columns": "domain.columns",
    "_domain.cut": "domain.axes",
    "_domain.matching": "domain.matching",
    "_domain.spec": "spec",
    "_domain.spec_document": "spec.document",
    "_domain.taxonomy": "domain.taxonomy",
    "_noisy": "results",
    "_noisy.conditional": "results.model.conditional",
    "_noisy.legend": "results.legend",
    "_noisy.model": "results.model.joint",
    "_noisy.records": "results.records",
    "_noisy.release": "results.release",
    "_noisy.tree": "methods.trees.tree",
    "_partitions": "anonymity",
    "_partitions.models": "anonymity.models",
    "_transformer": "results.transformer",
    "_tree_labels": "methods.trees.labels",
}


def register_old_modules() -> None:
    for old, new in _NEW_HOMES.items():
        module = module_from_spec(ModuleSpec(f"diffgen.{old}", None, is_package=True))
        vars(module)["__getattr__"] = partial(_find, f"diffgen.{new}")
        sys.modules[module.__name__] = module


def _find(home: str, name: str) -> object:
    """Tools that search every module for an attribute must not set off these imports."""
    if not name[0].isupper():
        raise AttributeError(name)
    return _CHANGED.get(name) or getattr(import_module(home), name)


def _become(instance: object, home: str, name: str, state: dict[str, Any]) -> None:
    vars(instance).update(state)
    instance.__class__ = getattr(import_module(home), name)


class _Spec:
    def __setstate__(self, state: dict[str, Any]) -> None:
        domain, keys = import_module("diffgen.domain"), state.pop("_keys")
        unit = domain.Unit(keys.unit.column, keys.unit.max_rows) if keys.unit else domain.Unit()
        state |= {"domain": domain.Domain(state.pop("_columns"), unit), "document": keys}
        _become(self, "diffgen.spec", "Spec", state)


class _NoisyTable:
    def __setstate__(self, state: dict[str, Any]) -> None:
        state["noise"] = import_module("diffgen.domain.noise").Noise(state.pop("scale"))
        _become(self, "diffgen.results.records", "Measurement", state)


class _Release:
    def __setstate__(self, state: dict[str, Any]) -> None:
        renamed = {"_tables": "measurements", "_cut": "cut_measurement", "_shuffle": "row_order"}
        # A fitted model was only a cache. Today's is fitted to the same tables when needed.
        state.pop("_model", None)
        state = {renamed.get(name, name): value for name, value in state.items()}
        _become(self, "diffgen.results.release", "Release", state)


_CHANGED = {"Spec": _Spec, "NoisyTable": _NoisyTable, "Release": _Release}
