"""Differentially private releases of a table.

The names in `__all__`, with `diffgen.trees`, `diffgen.baselines` and `diffgen.errors`, are the
public interface. Modules and attributes that start with an underscore are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from diffgen._anonymize import anonymize
    from diffgen._domain.spec import Spec
    from diffgen._noisy.release import Release
    from diffgen._transformer import CutTransformer

__all__ = ["CutTransformer", "Release", "Spec", "anonymize"]

# Imported on first use, so that a command which needs no pandas starts quickly.
_HOMES = {
    "CutTransformer": "diffgen._transformer",
    "Release": "diffgen._noisy.release",
    "Spec": "diffgen._domain.spec",
    "anonymize": "diffgen._anonymize",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("diffgen")
    if name not in _HOMES:
        raise AttributeError(f"module 'diffgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
