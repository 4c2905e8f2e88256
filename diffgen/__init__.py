"""Differentially private releases of a table.

The names in `__all__`, with `diffgen.trees`, `diffgen.baselines` and `diffgen.errors`, are the
public interface. Every other module is the platform's own, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from diffgen.format_1 import register_old_modules

if TYPE_CHECKING:
    from diffgen.methods.in_memory import anonymize
    from diffgen.results.release import Release
    from diffgen.results.transformer import CutTransformer
    from diffgen.spec import Spec

__all__ = ["CutTransformer", "Release", "Spec", "anonymize"]

# Imported on first use, so that a command which needs no pandas starts quickly.
_HOMES = {
    "CutTransformer": "diffgen.results.transformer",
    "Release": "diffgen.results.release",
    "Spec": "diffgen.spec",
    "anonymize": "diffgen.methods.in_memory",
}

register_old_modules()


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("diffgen")
    if name not in _HOMES:
        raise AttributeError(f"module 'diffgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
