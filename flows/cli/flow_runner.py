"""Run a spending flow for a command, and say what it cost however it ends."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import flows
from diffgen.errors import DiffgenError
from flows.cli import terminal
from flows.cli.slow_imports import load_great_expectations, no_garbage_search
from flows.run.callbacks import using_callbacks
from flows.run.receipt import Receipt

if TYPE_CHECKING:
    from flows.run.jobs.job import Job

Show = Callable[[Receipt], None]
# The server counts as gone after this many health checks in a row fail, at this interval. Fewer or
# quicker checks would end the command sooner, and take more busy servers for gone.
FAILED_CHECKS_TO_GIVE_UP, SECONDS_BETWEEN_CHECKS = 3, 2


def run_flow(
    job: "Job[Any]", show: Show, *, warehouse: Path | None, key: str | None, **parameters: Any
) -> None:
    """Call the job's flow with these parameters on some server, and `show` its receipt.

    What can be refused without a server is refused first, as starting one takes seconds.
    """
    from flows.run.arguments import check_key, warehouse_path
    from flows.run.periods import choose_span
    from warehouse.storage.database import require_warehouse

    job.spec.require_reviewed()
    choose_span(job.spec.name, job.spec.period, parameters.get("period"), datetime.now(UTC))
    require_warehouse(path := warehouse_path(warehouse))
    check_key(key)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with no_garbage_search():
        from httpx import HTTPError
        from prefect.exceptions import TerminationSignal

        from flows.orchestration.prefect_client import server_is_healthy
        from flows.server import connecting

    run = _ObservedRun(show)
    try:
        with _sigterm_as_ctrl_c(), run.recording(), connecting.any_server(path) as server:
            with terminal.working(
                f"{'Starting a temporary' if server else 'Calling the'} Prefect server"
            ):
                # The slow imports are done here, while a temporary server starts.
                with no_garbage_search():
                    flow = getattr(flows, job.command)
                    load_great_expectations()
                connecting.ready(server)
            with run.ending_if_server_goes(server_is_healthy):
                try:
                    flow(warehouse=warehouse, key=key, **parameters)
                finally:
                    connecting.flush()
    except (KeyboardInterrupt, TerminationSignal):
        raise run.failure or DiffgenError(f"Stopped by a signal. {run.outcome}") from None
    except DiffgenError as error:
        raise run.failure or error from None
    except HTTPError:
        run.conclude_without_server()
        return
    assert run.receipt
    show(run.receipt)


class _ObservedRun:
    """What a run's callbacks have told of it, which is known even if Prefect's server has gone."""

    def __init__(self, show: Show) -> None:
        self._show = show
        self.outcome_so_far: str | None = None
        self.receipt: Receipt | None = None
        self.failure: DiffgenError | None = None
        self.was_interrupted = False

    @property
    def outcome(self) -> str:
        return self.outcome_so_far or "No ε was spent."

    @property
    def is_amid_stages(self) -> bool:
        has_ended = self.receipt or self.failure or self.was_interrupted
        return bool(self.outcome_so_far) and not has_ended

    def recording(self) -> AbstractContextManager[None]:
        return using_callbacks(
            on_failure=partial(setattr, self, "failure"),
            on_outcome_so_far=partial(setattr, self, "outcome_so_far"),
            on_interrupt=partial(setattr, self, "was_interrupted", True),
            on_receipt=partial(setattr, self, "receipt"),
        )

    def conclude_without_server(self) -> None:
        """Show the result, or raise the failure, of a run whose server has gone."""
        lost = "The Prefect server stopped answering, so its record of this run may be incomplete."
        if self.receipt is None:
            if self.failure:
                terminal.say(f"Warning: {lost}")
            raise self.failure or DiffgenError(f"{lost} {self.outcome}")
        self._show(self.receipt)
        terminal.say(f"Warning: {lost} The run itself is done: do not run it again.")

    @contextmanager
    def ending_if_server_goes(self, is_healthy: Callable[[], bool]) -> Iterator[None]:
        """Prefect would wait for minutes. So end the process, though never amid the stages."""
        over, ending = threading.Event(), threading.Lock()

        def watch() -> None:
            failed_checks = 0
            while not over.wait(SECONDS_BETWEEN_CHECKS):
                failed_checks = 0 if is_healthy() else failed_checks + 1
                if failed_checks >= FAILED_CHECKS_TO_GIVE_UP and not self.is_amid_stages:
                    with ending:
                        if not over.is_set():
                            self._exit()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            with ending:
                over.set()
            # A thread that is still in native code as Python exits can abort the process.
            watcher.join()

    def _exit(self) -> None:
        code = 1
        try:
            self.conclude_without_server()
            code = 0
        except DiffgenError as error:
            code = terminal.say_error(error)
        finally:
            sys.stdout.flush()
            os._exit(code)


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
