"""What every flow and function takes for a spec and a warehouse."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from pydantic import ValidationError, validate_call

from diffgen.errors import UsageError
from diffgen.spec import Spec
from flows.audience import AUDIENCE
from warehouse.releases.unfinished import finish_removals, renew_views
from warehouse.storage.database import Warehouse, open_warehouse, read_warehouse

P = ParamSpec("P")
R = TypeVar("R")

AnySpec = str | Path | Spec
AnyPath = str | Path | None
AnyEpsilon = str | float | None

_holding: ContextVar[tuple[Path, ...]] = ContextVar("diffgen_holding", default=())


def as_spec(spec: AnySpec, epsilon: AnyEpsilon = None) -> Spec:
    if not isinstance(spec, str | Path | Spec):
        raise UsageError(f"Expected a spec's path or a Spec, not a {type(spec).__name__}.")
    spec = spec if isinstance(spec, Spec) else Spec.from_file(spec)
    return spec if epsilon is None else spec.with_epsilon(epsilon)


def warehouse_path(warehouse: AnyPath) -> Path:
    return Path(warehouse or os.environ.get("DIFFGEN_WAREHOUSE") or "warehouse.duckdb")


@contextmanager
def opened(
    warehouse: AnyPath, *, create: bool = False, to_read: bool = False
) -> Iterator[Warehouse]:
    path, say = warehouse_path(warehouse), AUDIENCE.get().say
    if path.resolve() in _holding.get():
        raise UsageError(f"Your own session holds {path.name}. Do this before or after it.")
    opening = read_warehouse if to_read else partial(open_warehouse, create=create)
    with opening(path, say=say) as held:
        if not held.is_read_only:
            renew_views(held)
        if not to_read:
            finish_removals(held, say)
        token = _holding.set((*_holding.get(), held.path))
        try:
            yield held
        finally:
            _holding.reset(token)


def type_checked(function: Callable[P, R]) -> Callable[P, R]:
    """Hold arguments to their annotations, as the command line holds its options."""
    checking = validate_call(function)

    @wraps(function)
    def checked(*args: P.args, **keys: P.kwargs) -> R:
        try:
            return checking(*args, **keys)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise UsageError(
                f"Bad argument to {function.__name__}. {'; '.join(problems)}."
            ) from None

    return checked
