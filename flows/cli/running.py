"""Run a spending flow for a command, and say what it cost however it ends."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import flows
from diffgen.errors import DiffgenError
from flows.audience import AUDIENCE
from flows.cli import terminal

if TYPE_CHECKING:
    from flows.run.jobs import Job

Show = Callable[["flows.Receipt"], None]
POLL_SECONDS, POLLS_MISSED = 2, 3


def run_flow(
    job: "Job",
    show: Show,
    warehouse: Path | None,
    key: str | None,
    period: str | None,
    **asked: Any,
) -> None:
    """Call the job's flow on some server. What can be refused without one is refused first."""
    from flows.arguments import warehouse_path
    from flows.run.claims import check_key, choose_span
    from warehouse.storage.database import require_warehouse

    job.spec.require_reviewed()
    choose_span(job.spec, period, datetime.now(UTC))
    require_warehouse(warehouse_path(warehouse))
    check_key(key)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from httpx import HTTPError
    from prefect.exceptions import TerminationSignal

    from flows.reaching import answers
    from flows.server import connecting

    run = _Run(show)
    try:
        with _terminating_as_ctrl_c(), run.listening(), connecting.any_server() as server:
            with terminal.working(
                f"{'Starting a temporary' if server else 'Calling the'} Prefect server"
            ):
                from expectations.library import library

                if job.kind == "discovery":
                    flow = partial(flows.discover, warehouse=warehouse, key=key)
                else:
                    flow = partial(getattr(flows, job.kind), job.spec, warehouse, key, period)
                library()
                connecting.ready(server)
            with run.watching(answers):
                try:
                    flow(**asked)
                finally:
                    connecting.flush()
    except (KeyboardInterrupt, TerminationSignal):
        raise run.failure or DiffgenError(f"Stopped by a signal. {run.left_behind}") from None
    except DiffgenError as error:
        raise run.failure or error from None
    except HTTPError:
        run.conclude_alone()
        return
    assert run.receipt
    show(run.receipt)


class _Run:
    """What is known of a run without asking Prefect."""

    def __init__(self, show: Show) -> None:
        self._show = show
        self.standing: str | None = None
        self.receipt: flows.Receipt | None = None
        self.failure: DiffgenError | None = None
        self.was_stopped = False

    @property
    def left_behind(self) -> str:
        return self.standing or "No ε was spent."

    @contextmanager
    def listening(self) -> Iterator[None]:
        listener = replace(
            AUDIENCE.get(),
            failed=partial(setattr, self, "failure"),
            standing=partial(setattr, self, "standing"),
            stopped=partial(setattr, self, "was_stopped", True),
            done=partial(setattr, self, "receipt"),
        )
        token = AUDIENCE.set(listener)
        try:
            yield
        finally:
            AUDIENCE.reset(token)

    def conclude_alone(self) -> None:
        """Show the result, or raise the failure, of a run whose server has gone."""
        lost = "The Prefect server stopped answering, so its record of this run may be incomplete."
        if self.receipt is None:
            if self.failure:
                terminal.say(f"Warning: {lost}")
            raise self.failure or DiffgenError(f"{lost} {self.left_behind}")
        self._show(self.receipt)
        terminal.say(f"Warning: {lost} The run itself is done: do not run it again.")

    @contextmanager
    def watching(self, answers: Callable[[], bool]) -> Iterator[None]:
        """Prefect would wait for minutes. So end the process, though never amid the stages."""
        over, ending = threading.Event(), threading.Lock()

        def watch() -> None:
            missed = 0
            while not over.wait(POLL_SECONDS):
                missed = 0 if answers() else missed + 1
                is_amid = self.standing and not (self.receipt or self.failure or self.was_stopped)
                if missed >= POLLS_MISSED and not is_amid:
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
            self.conclude_alone()
            code = 0
        except DiffgenError as error:
            code = terminal.say_error(error)
        finally:
            sys.stdout.flush()
            os._exit(code)


@contextmanager
def _terminating_as_ctrl_c() -> Iterator[None]:
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
