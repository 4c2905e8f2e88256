"""Prefect's flow and task, set up so that nothing private reaches its server or its storage.

Prefect keeps a flow's parameters and an error's text, and pickles results and errors. The settings
here are explicit, because a caller's own would otherwise be inherited.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar, cast, get_type_hints

from httpx import HTTPError
from prefect import Flow, Task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run
from prefect.states import Completed

from diffgen.errors import DiffgenError, UsageError
from flows.orchestration import monitoring, run_states
from flows.orchestration.failure_logs import log_state_by_name_only
from flows.orchestration.prefect_client import retrying_at_most, server_accepts_connections
from flows.run.callbacks import current_callbacks, using_callbacks
from flows.run.jobs.job import Job
from flows.run.receipt import Receipt
from flows.run.session import JobSession

P = ParamSpec("P")
R = TypeVar("R")
_KEEP_NOTHING: dict[str, Any] = {"persist_result": False, "log_prints": False, "retries": 0}


class _RedactingFlow(Flow[P, R]):
    """A flow whose parameters reach the server only as its kind of job redacts them."""

    job_class: type[Job[Any]]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """A run that is done returns its receipt soon, even if Prefect cannot record its end."""
        pass_on, receipts = current_callbacks().on_receipt, list[Receipt]()
        with ExitStack() as stack:

            def keep(receipt: Receipt) -> None:
                receipts.append(receipt)
                pass_on(receipt)
                if not server_accepts_connections():
                    stack.enter_context(retrying_at_most(0))

            stack.enter_context(using_callbacks(on_receipt=keep))
            try:
                return super().__call__(*args, **kwargs)
            except HTTPError:
                if not receipts or kwargs.get("return_state"):
                    raise
                return receipts[0]

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return super().serialize_parameters(self.job_class.redact(parameters))

    def with_options(self, **options: Any) -> "Flow[P, R]":
        copy = _with_class_of(self, super().with_options(**options))
        copy.job_class = self.job_class
        return copy


class _StageTask(Task[P, R]):
    """A task whose failure has a named state, such as Refused, and still raises in its caller.

    Prefect lets only a returned state have a name of its own, so a call unwraps that state.
    """

    def __call__(self, *args: Any, return_state: bool = False, **kwargs: Any) -> Any:  # type: ignore[override]
        state = super().__call__(*args, return_state=True, **kwargs)
        # Inside an async flow, `result` would otherwise give a coroutine.
        return state if return_state else cast(Any, state).result(_sync=True)

    def with_options(self, **options: Any) -> "Task[P, R]":
        return _with_class_of(self, super().with_options(**options))


def _with_class_of(original: R, copy: object) -> R:
    """Prefect's copies are of its own class, whatever they were made from."""
    copy.__class__ = type(original)
    return cast(R, copy)


def spending_flow(job_class: type[Job[Any]]) -> Callable[[Callable[P, Receipt]], Flow[P, Receipt]]:
    """Make the flow of a kind of job. A `DiffgenError` ends it in a named state, and is raised."""

    def decorate(body: Callable[P, Receipt]) -> Flow[P, Receipt]:
        @wraps(body)
        def reported(*args: P.args, **kwargs: P.kwargs) -> Receipt:
            try:
                receipt = body(*args, **kwargs)
            except DiffgenError as error:
                monitoring.report_failure(monitoring.name_of_call(job_class), error)
                return cast(Receipt, run_states.failed(error))
            return cast(Receipt, monitoring.completed([receipt], receipt))

        flow = _RedactingFlow(
            reported,
            name=f"diffgen-{job_class.command}",
            flow_run_name=lambda: monitoring.run_name_of_call(job_class),
            validate_parameters=False,
            **_KEEP_NOTHING,
        )
        flow.job_class = job_class
        return flow

    return decorate


def stage_task(stage: Callable[P, R], report: Callable[[R], str] | None = None) -> Task[P, R]:
    """Make the task of a stage. `report` records its result, and gives its state's message."""
    name = stage.__name__.replace("_", " ")
    expected = next(iter(get_type_hints(stage).values()))

    @wraps(stage)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        (given,) = signature(stage).bind(*args, **kwargs).arguments.values()
        try:
            if not isinstance(given, expected):
                raise UsageError(
                    f"`{stage.__name__}` takes a {expected.__name__}, not a {type(given).__name__}."
                )
            session = given if expected is JobSession else given.session
            result: R = session.guard(name, lambda: stage(*args, **kwargs))
        except DiffgenError as error:
            log_state_by_name_only(task_run.id)
            return cast(R, run_states.failed(error))
        return cast(R, Completed(message=report(result), data=result)) if report else result

    return _StageTask(
        guarded, name=name, task_run_name=name, cache_policy=NO_CACHE, **_KEEP_NOTHING
    )
