"""Open the pickles of earlier formats, which name classes by the modules that they then lived in.

Each old module is a stand-in, which finds a class when a pickle first asks for it. `classes.py`
says what each old class becomes. It is imported only then, as it brings in pandas.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

# Each package that is gone, with its modules that a pickle can name.
OLD_MODULES = {
    "_domain": "calendar columns cut matching spec spec_document taxonomy",
    "_noisy": "conditional legend model records release tree",
    "_partitions": "models",
    "_transformer": "",
    "_tree_labels": "",
    "domain": "axes calendar clip columns matching noise taxonomy",
    "domain.rules": "book conditions gaps guard linear lookahead",
    "results": "agreement from_cut legend links records release row_source rows transformer",
    "results.model": "conditional joint restriction",
}


def register_old_modules() -> None:
    for package, modules in OLD_MODULES.items():
        for name in (package, *(f"{package}.{module}" for module in modules.split())):
            stand_in = module_from_spec(ModuleSpec(f"diffgen.{name}", None, is_package=True))
            vars(stand_in)["__getattr__"] = _find
            sys.modules[stand_in.__name__] = stand_in


def _find(name: str) -> object:
    """Tools that search every module for an attribute must not set off the import."""
    if not (name[0].isupper() or name == "rows_from_cut"):
        raise AttributeError(name)
    return import_module("diffgen.pickles.classes").todays_class(name)
