"""A running Prefect server for the benchmarks that time the real command."""

import os
from contextlib import contextmanager

import flows  # noqa: F401 - switches telemetry off.
from benchmarks.common import WORK


@contextmanager
def prefect_server():
    """This process and its children use it. Its database is kept, so a later one starts sooner."""
    WORK.mkdir(exist_ok=True)
    # Prefect reads this as it is imported.
    os.environ["PREFECT_HOME"] = str(WORK / "prefect")
    from flows.server.process import started

    with started(temporary=False) as server:
        server.wait()
        yield
