"""Load Prefect and Great Expectations with less waste, in a process that is the command's own."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Great Expectations loads each of these optional backends if it is installed, which is over a third
# of its import. diffgen only gives it pandas frames.
UNUSED_BACKENDS = ("pyspark", "sqlalchemy")


@contextmanager
def no_garbage_search() -> Iterator[None]:
    """The objects that imports leave live until the end, so none is searched, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def load_great_expectations() -> None:
    """Import it as if its other backends were not installed. They can be imported afterwards."""
    from expectations.library import library

    hidden = [name for name in UNUSED_BACKENDS if name not in sys.modules]
    # Python refuses to import a name whose entry is None.
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        library()
    finally:
        for name in hidden:
            del sys.modules[name]
