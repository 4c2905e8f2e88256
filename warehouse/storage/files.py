"""Explain a failure to write to a path that the user named."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from diffgen.errors import UsageError


@contextmanager
def explaining_write_errors(path: Path) -> Iterator[None]:
    """Turn the operating system's refusal into an error that names the path and the cause."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
