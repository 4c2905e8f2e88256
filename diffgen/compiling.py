"""Compile a loop over arrays to machine code, with Numba. Only the innermost loops need it.

A kernel is compiled at its first call after an install, and is then read from a cache on disk.
It checks no index, so its caller must.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(kernel: Kernel) -> Kernel:
    """Its sums may be added in any order, which lets the processor add several at once."""
    made = njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(kernel)
    # Where no folder can be written, every process compiles anew.
    with suppress(RuntimeError):
        made.enable_caching()
    return cast(Kernel, made)
