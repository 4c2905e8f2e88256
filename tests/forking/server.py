"""Import the slow libraries once, and then fork a process for each launcher that calls.

It has opened no database and started no thread. It ends when its parent closes the pipe.
"""

import atexit
import gc
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

# Not `prefect.main`, and so no flow. That module sets up logging from the environment, which each
# fork has to do for itself.
MODULES = (
    "alembic.command",
    "diffgen.methods.release",
    "flows.cli.main",
    "flows.run.jobs.discovery",
    "flows.run.jobs.query",
    "flows.run.jobs.tree",
    "flows.run.stages",
    "flows.steward",
    "graphviz",
    "prefect.blocks.notifications",
    "prefect.flows",
    "prefect.server.api.server",
    "prefect.task_engine",
    "scipy.optimize",
    "sklearn.ensemble",
    "tests.support",
    "uvicorn.protocols.http.auto",
    "uvicorn.protocols.websockets.auto",
    "warehouse.sources.code_blocks",
)


def preload():
    gc.disable()
    for name in MODULES:
        import_module(name)
    import_module("expectations.library").library()
    import_module("tests.verdict_cache").install()
    assert "prefect.main" not in sys.modules
    assert threading.active_count() == 1
    # A fork that searched these objects for garbage would copy every page that holds one.
    gc.freeze()
    gc.enable()


def next_caller(folder):
    """Returns in a new process for each launcher, with the connection to it."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(str(folder / "socket"), family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            connection, _ = listener.accept()
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return connection
            connection.close()
    os._exit(0)


def watch(pid, connection):
    """Tell the launcher how the fork ends. If the launcher is killed first, so is the fork."""

    def kill_with_launcher():
        with suppress(OSError):
            connection.recv(1)
        os.kill(pid, signal.SIGKILL)

    try:
        threading.Thread(target=kill_with_launcher).start()
        connection.sendall(b"%d\n" % pid)
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def inherit(streams, folder, environment, umask):
    from prefect.context import refresh_global_settings_context

    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    time.tzset()
    tempfile.tempdir = None
    refresh_global_settings_context()


def interpret(arguments):
    is_safe_path = arguments[0] == "-P"
    first, *rest = arguments[is_safe_path:]
    if not is_safe_path:
        sys.path.insert(
            0, str(Path.cwd() if first in ("-m", "-c") else Path(first).resolve().parent)
        )
    if first == "-m":
        sys.argv[:] = rest
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        sys.argv[:] = ["-c", *rest[1:]]
        exec(rest[0], {"__name__": "__main__"})
    else:
        sys.argv[:] = [first, *rest]
        runpy.run_path(first, run_name="__main__")


def end_at_once(ending):
    """Python would go on to take every module apart, which costs more than most commands do."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(ending.code)


def main(folder):
    ending = SimpleNamespace(code=1)
    # As the first to be registered, it is the last to run.
    atexit.register(end_at_once, ending)
    preload()
    with next_caller(folder) as connection:
        streams = socket.recv_fds(connection, 1, 3)[1]
        with connection.makefile("rb") as request:
            launcher, arguments, *surroundings = marshal.load(request)
        if pid := os.fork():
            for stream in streams:
                os.close(stream)
            watch(pid, connection)
    (folder / f"{launcher}.pid").write_text(str(os.getpid()))
    sys.executable = str(folder / "python")
    inherit(streams, *surroundings)
    try:
        interpret(arguments)
    except SystemExit as stop:
        ending.code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        raise
    ending.code = 0


if __name__ == "__main__":
    main(Path(sys.argv[1]))
