"""The Prefect flow: a task for each stage of a run.

Prefect stores parameters, exception text and artifacts, and pickles a failing flow's exception. So
tasks take no arguments, no exception reaches Prefect, and a failure is a state with a safe message.
"""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from prefect import State, flow, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from diffgen.errors import DiffgenError
from flows import monitoring
from flows.run import Run


class Stages:
    """Runs each stage as a task, and stops at the first that fails."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.error: DiffgenError | None = None

    def run_all(self) -> State[Any]:
        run, stage = self.run, self._stage
        run.flow_run_id = without_time(str(flow_run.id))
        with run.held:
            stage("plan", run.plan)
            if run.release_id is None:
                stage("validate", run.validate)
                stage("charge", run.charge)
                stage("draw", run.draw)
                stage("check output", run.check_output)
                stage("store", run.store)
            stage("publish", run.publish)
        if self.error:
            monitoring.report_failure(run.job.name, self.error)
            return failed(self.error)
        return Completed(message=monitoring.report_success(run))

    def _stage(self, name: str, work: Callable[[], None]) -> None:
        @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
        def guarded() -> State[Any] | None:
            try:
                with self.run.progress(name):
                    work()
            except Exception as error:
                self.error = self.run.explain(name, error)
            return failed(self.error) if self.error else None

        if self.error is None:
            state = guarded(return_state=True)
            if not state.is_completed() and self.error is None:
                self.error = self.run.explain(name, DiffgenError(f"Prefect stopped “{name}”."))


def without_time(run_id: str) -> str:
    """A scheduled run's id is a UUIDv7, which starts with a time. The public file gives none."""
    return "00000000-0000-7000" + run_id[18:] if UUID(run_id).version == 7 else run_id


def failed(error: DiffgenError) -> State[Any]:
    return Failed(name=monitoring.outcome(error)[0], message=str(error))


def run_flow(run: Run) -> None:
    """Run the flow here and now, against the configured server. Raises what stopped it."""
    stages = Stages(run)

    @flow(
        name=f"diffgen-{run.job.kind}",
        flow_run_name=monitoring.run_name(run.job, run.period, run.scheduled_for),
        persist_result=False,
        log_prints=False,
    )
    def release() -> State[Any]:
        return stages.run_all()

    state = release(return_state=True)
    if stages.error:
        raise stages.error
    if not run.result:
        raise run.explain("start", DiffgenError(f"Prefect ended the run as {state.name}."))
