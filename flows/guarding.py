"""Prefect's flow and task, set up so that nothing private reaches its server or its storage.

Prefect keeps a flow's parameters and an error's text, and pickles results and errors. The settings
here are explicit, because a caller's own would otherwise be inherited.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast, get_type_hints

from httpx import HTTPError
from prefect import Flow, Task
from prefect.cache_policies import NO_CACHE
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings
from prefect.states import Completed

from diffgen.errors import DiffgenError, UsageError
from diffgen.spec.names import is_variable
from flows import monitoring
from flows.audience import AUDIENCE
from flows.reaching import is_listening
from flows.run.receipt import Receipt
from flows.run.session import Session

P = ParamSpec("P")
R = TypeVar("R")
_QUIET: dict[str, Any] = {"persist_result": False, "log_prints": False, "retries": 0}


class _DiscreetFlow(Flow[P, R]):
    def __call__(self, *args: Any, **keys: Any) -> Any:
        """A run that is done returns its receipt soon, even if Prefect cannot record its end."""
        listener, done = AUDIENCE.get(), list[Receipt]()
        with ExitStack() as stack:

            def keep(receipt: Receipt) -> None:
                done.append(receipt)
                listener.done(receipt)
                if not is_listening():
                    stack.enter_context(temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}))

            stack.callback(AUDIENCE.reset, AUDIENCE.set(replace(listener, done=keep)))
            try:
                return super().__call__(*args, **keys)
            except HTTPError:
                if not done or keys.get("return_state"):
                    raise
                return done[0]

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """The server is shown no key or filter, and no spec or table but by its path."""
        shown = dict(parameters)
        if shown.get("key") is not None:
            shown["key"] = "<hidden>"
        # A filter names values of a spec that may never be published.
        if shown.get("where"):
            shown["where"] = "<hidden>"
        # It may be a connection string, given by mistake for its variable's name.
        if shown.get("postgres") is not None and not is_variable(shown["postgres"]):
            shown["postgres"] = "<hidden>"
        if "://" in str(shown.get("table")):
            shown["table"] = "<hidden>"
        for name in ("spec", "partial", "table"):
            if not isinstance(shown.get(name), str | Path | None):
                shown[name] = f"<{type(shown[name]).__name__}>"
        return super().serialize_parameters(shown)

    def with_options(self, **options: Any) -> "Flow[P, R]":
        return _like(self, super().with_options(**options))


class _StageTask(Task[P, R]):
    """Only a returned state can have a name of its own, such as Refused. A call still raises."""

    def __call__(self, *args: Any, return_state: bool = False, **keys: Any) -> Any:  # type: ignore[override]
        state = super().__call__(*args, return_state=True, **keys)
        # Inside an async flow, `result` would otherwise give a coroutine.
        return state if return_state else cast(Any, state).result(_sync=True)

    def with_options(self, **options: Any) -> "Task[P, R]":
        return _like(self, super().with_options(**options))


def _like(original: object, copy: R) -> R:
    """Prefect's copies are of its own class, whatever they were made from."""
    copy.__class__ = type(original)  # type: ignore[assignment]
    return copy


def spending_flow(kind: str) -> Callable[[Callable[P, Receipt]], Flow[P, Receipt]]:
    """A `DiffgenError` ends the flow in a state that names it, and is raised to the caller."""

    def decorate(body: Callable[P, Receipt]) -> Flow[P, Receipt]:
        @wraps(body)
        def reported(*args: P.args, **keys: P.kwargs) -> Receipt:
            try:
                receipt = body(*args, **keys)
            except DiffgenError as error:
                monitoring.report_failure(monitoring.called_name(kind), error)
                return cast(Receipt, monitoring.failed(error))
            return cast(Receipt, monitoring.completed([receipt], receipt))

        return _DiscreetFlow(
            reported,
            name=f"diffgen-{kind}",
            flow_run_name=lambda: monitoring.called_run_name(kind),
            validate_parameters=False,
            **_QUIET,
        )

    return decorate


def stage_task(stage: Callable[P, R], report: Callable[[R], str] | None = None) -> Task[P, R]:
    """`report` records the stage's result, and gives the message of its task's state."""
    name = stage.__name__.replace("_", " ")
    wanted = next(iter(get_type_hints(stage).values()))

    @wraps(stage)
    def guarded(*args: P.args, **keys: P.kwargs) -> R:
        (given,) = signature(stage).bind(*args, **keys).arguments.values()
        try:
            if not isinstance(given, wanted):
                raise UsageError(
                    f"`{stage.__name__}` takes a {wanted.__name__}, not a {type(given).__name__}."
                )
            session = given if isinstance(given, Session) else given.session
            result = session.guard(name, lambda: stage(*args, **keys))
        except DiffgenError as error:
            return cast(R, monitoring.failed(error))
        return cast(R, Completed(message=report(result), data=result)) if report else result

    return _StageTask(guarded, name=name, task_run_name=name, cache_policy=NO_CACHE, **_QUIET)
