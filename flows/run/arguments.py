"""The arguments that the public flows and functions share, and how each is read and checked."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from pydantic import ValidationError, validate_call

from diffgen.errors import UsageError
from diffgen.spec import Spec

P = ParamSpec("P")
R = TypeVar("R")

AnySpec = str | Path | Spec
AnyPath = str | Path | None
AnyEpsilon = str | float | None


def as_spec(spec: AnySpec, epsilon: AnyEpsilon = None) -> Spec:
    if not isinstance(spec, str | Path | Spec):
        raise UsageError(f"Expected a spec's path or a Spec, not a {type(spec).__name__}.")
    spec = spec if isinstance(spec, Spec) else Spec.from_file(spec)
    return spec if epsilon is None else spec.with_epsilon(epsilon)


def warehouse_path(warehouse: AnyPath) -> Path:
    return Path(warehouse or os.environ.get("DIFFGEN_WAREHOUSE") or "warehouse.duckdb")


def check_key(key: object) -> None:
    """Refuse an idempotency key that is not text, or is empty."""
    if key == "":
        raise UsageError("The key is empty. Give it some text, or leave it out.")
    if key is not None and not isinstance(key, str):
        raise UsageError(f"A key is text, not a {type(key).__name__}.")


def type_checked(function: Callable[P, R]) -> Callable[P, R]:
    """Check a function's arguments against its annotations, as click does a command's options."""
    validated = validate_call(function)

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return validated(*args, **kwargs)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise UsageError(
                f"Bad argument to {function.__name__}. {'; '.join(problems)}."
            ) from None

    return checked
