"""Write to a place that the user named."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from diffgen.errors import UsageError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """What the operating system refuses becomes an error that names the place and the cause."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
