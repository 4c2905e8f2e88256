"""Differentially private releases of a table.

The names in `__all__`, with `diffgen.trees`, `diffgen.baselines` and `diffgen.errors`, are the
public interface. Every other module is the platform's own, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from diffgen.pickles import register_old_modules

if TYPE_CHECKING:
    from diffgen.methods.release import anonymize
    from diffgen.spec import Spec
    from diffgen.synthesis.release import Release
    from diffgen.synthesis.transformer import CutTransformer

__all__ = ["CutTransformer", "Release", "Spec", "anonymize"]

# Imported on first use, so that a command which needs no pandas starts quickly.
_HOMES = {
    "CutTransformer": "diffgen.synthesis.transformer",
    "Release": "diffgen.synthesis.release",
    "Spec": "diffgen.spec",
    "anonymize": "diffgen.methods.release",
}

register_old_modules()


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("diffgen")
    if name not in _HOMES:
        raise AttributeError(f"module 'diffgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
