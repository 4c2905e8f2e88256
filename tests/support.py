"""Real parts for tests: a warehouse on disk, the command, a Prefect server and a browser."""

import json
import lzma
import os
import pickle
import shutil
import signal
import socket
import sqlite3
import ssl
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import duckdb
import httpx
import numpy as np
import pandas as pd
import pytest
import yaml
from filelock import FileLock

from benchmarks.common import WORK
from diffgen import Spec
from diffgen.errors import DiffgenError
from flows.run.callbacks import using_callbacks
from flows.run.jobs import release_job
from flows.run.receipt import Receipt
from flows.run.session import Attempt, open_session
from tests import forking
from warehouse.ledger import charges
from warehouse.ledger.audit import audit_warehouse
from warehouse.ledger.budgets import read_budgets
from warehouse.loading import Options, load_file
from warehouse.storage.connection import fetch
from warehouse.storage.database import open_warehouse
from warehouse.storage.public_file import attached, public_path

ROOT = Path(__file__).resolve().parent.parent
COMMAND = ["-m", "flows.cli"]
# The starts of the names of variables that an interpreter reads only as it starts.
READ_AT_START = ("PYTHON", "LANG", "LC_")
SHARED_VARIABLE = "TESTS_SHARED_FOLDER"
# Left to itself, a server would hold events and tasks' states back for up to five seconds. It
# rounds the second of these down, and at 0 never rests.
PROMPT_SERVER = {
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.5",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}
STAGES = ("plan", "validate", "charge", "draw", "check_output", "store", "publish")
FORMATS = ROOT / "tests" / "warehouse" / "storage" / "formats"
# Left to itself, httpx would load every root certificate for each call.
CALLING = {"trust_env": False, "timeout": 60, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}
MONTHLY = {"column": "seen_on", "every": "month", "dates_never_change": True}
COLUMNS = {
    "age": {"type": "integer", "min": 18, "max": 90},
    "job": {"taxonomy": {"Office": ["clerk", "manager"], "Manual": ["driver", "cook"]}},
    "gain": {"type": "real", "min": 0, "max": 10_000, "missing": ["?"]},
    "rich": {"values": ["no", "yes"]},
}


def document(**keys):
    plain = {"name": "people", "source": "people", "epsilon": 1, "unit": "row", "label": "rich"}
    return without_readiness_test(plain | {"columns": COLUMNS} | keys)


def without_readiness_test(keys):
    """A recurring spec with no `min_rows` gets exact checks, so no noise stops a small table."""
    if "min_rows" in keys or not (keys.get("period") or keys.get("schedule")):
        return keys
    columns = {name: {"otherwise": "fail"} | entry for name, entry in keys["columns"].items()}
    return keys | {"min_rows": 0, "columns": columns}


def make_spec(**keys):
    return Spec.from_dict(document(**keys))


def people(rows=3000):
    rng = np.random.default_rng(1)
    age, job = rng.integers(18, 91, rows), rng.choice(["clerk", "manager", "driver", "cook"], rows)
    gain = np.where(rng.random(rows) < 0.8, 0, rng.uniform(500, 9000, rows).round(2))
    return pd.DataFrame(
        {
            "person": np.arange(rows) // 3,
            "seen_on": np.datetime64("2024-01-01") + rng.integers(0, 182, rows),
            "age": age,
            "job": job,
            "gain": np.where(rng.random(rows) < 0.1, np.nan, gain),
            "rich": np.where((age > 50) & (job != "cook") | (rng.random(rows) < 0.05), "yes", "no"),
        }
    )


def run_stages(session, names=STAGES):
    """A run without Prefect, through the same stages as the flow. It fails with its details."""
    from flows.run import stages

    result, failures = session, []
    with using_callbacks(on_failure=failures.append):
        try:
            for name in names:
                if name in ("plan", "publish") or not isinstance(result, stages.Stored):
                    result = session.guard(name, partial(getattr(stages, name), result))
                    result = getattr(result, "stored", None) or result
        except DiffgenError:
            raise failures[-1] from None
    return result.to_dict() if "publish" in names else result


def as_receipt(result):
    return Receipt(
        **{"cut": None, "charges": []} | result | {"public_file": Path(result["public_file"])}
    )


def start_call(function, *arguments):
    """Call a module's function in a process of its own."""
    call = "import pickle, sys; pickle.loads(bytes.fromhex(sys.argv[1]))()"
    pickled = pickle.dumps(partial(function, *arguments)).hex()
    return subprocess.Popen([forking.python(), "-c", call, pickled])


def exit_code(function, *arguments):
    return start_call(function, *arguments).wait()


@dataclass
class Site:
    folder: Path

    @classmethod
    def create(cls, folder, frame=None, cap=10, delta=0):
        site = cls(folder)
        with site.opened() as warehouse:
            warehouse.connection.register("frame", people() if frame is None else frame)
            warehouse.connection.execute("CREATE TABLE people AS FROM frame")
            charges.set_cap(warehouse, "people", Fraction(cap), Fraction(delta))
        return site

    @classmethod
    def of_format(cls, folder, version, name="warehouse"):
        """The files that the diffgen of that format wrote."""
        site = cls(folder)
        for file, kind in ((site.path, "duckdb"), (site.public_file, "public.duckdb")):
            packed = FORMATS / str(version) / f"{name}.{kind}.xz"
            file.write_bytes(lzma.decompress(packed.read_bytes()))
        return site

    @property
    def path(self):
        return self.folder / "warehouse.duckdb"

    @property
    def public_file(self):
        return public_path(self.path)

    def opened(self):
        return open_warehouse(self.path, create=True)

    def sql(self, query):
        with duckdb.connect(self.path) as connection:
            return fetch(connection, query)

    def public(self, query):
        """On a connection to DuckDB's default database, as a new database costs 20 ms."""
        with duckdb.cursor() as connection, attached(connection, self.public_file, "public_file"):
            connection.execute("USE public_file")
            try:
                return fetch(connection, query)
            finally:
                connection.execute("USE memory")

    def load(self, content, table="t", mode="replace", **options):
        """Load text or a frame, the frame as a Parquet file, and give a new table a cap."""
        file = self.folder / "loaded"
        if isinstance(content, str):
            file.write_text(content, "utf-8")
        else:
            content.to_parquet(file)
        with self.opened() as warehouse:
            load_file(warehouse, file, table, mode, Options(**options))
            if table not in read_budgets(warehouse.connection):
                charges.set_cap(warehouse, table, Fraction(1000))

    def problems(self):
        with self.opened() as warehouse:
            return audit_warehouse(warehouse).problems

    def charges(self):
        return [row["epsilon_exact"] for row in self.sql("FROM audit.ledger ORDER BY charge_id")]

    def run(self, job, stages=STAGES, key=None, period=None, **attempt):
        with open_session(job, self.path, key, period, Attempt(**attempt)) as session:
            return run_stages(session, stages)

    def release(self, stages=STAGES, key=None, on=None, **keys):
        """The paper's method unless told otherwise, as it is the quicker."""
        spec = make_spec(**{"method": "paper"} | keys)
        return self.run(release_job(spec), stages, key=key, period=on)

    def write_spec(self, file="spec.yaml", **keys):
        (self.folder / file).write_text(yaml.safe_dump(document(**keys), sort_keys=False))
        return file

    def write_suite(self, *expectations, file="suite.json"):
        """Each expectation is its type without `expect_`, and its arguments."""
        listed = [{"type": f"expect_{kind}", "kwargs": keys} for kind, keys in expectations]
        (self.folder / file).write_text(json.dumps({"name": "mine", "expectations": listed}))
        return str(self.folder / file)

    def start(self, *words, server=None, env=None, fresh=False):
        """Start the command in a fork, unless `fresh` pays seconds more for a new interpreter."""
        fresh = fresh or any(name.startswith(READ_AT_START) for name in env or ())
        return subprocess.Popen(
            [sys.executable if fresh else forking.python(), *COMMAND, *map(str, words)],
            cwd=self.folder,
            env=environment(server, env),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def cli(self, *words, code=0, **how):
        """Run the command as `start` does, check its exit code, and return all that it printed."""
        with self.start(*words, **how) as process:
            try:
                out, err = process.communicate(timeout=600)
            finally:
                process.kill()
        assert process.returncode == code, out + err
        assert code == 1 or "Traceback" not in out + err
        return json.loads(out) if "--json" in words and out else out + err


def environment(server, env):
    return os.environ | ({"PREFECT_API_URL": server.api} if server else {}) | (env or {})


def python_files():
    """The project's own, without the peers' environments that a benchmark installs."""
    folders = ("diffgen", "warehouse", "expectations", "flows", "benchmarks", "tests")
    found = (file for name in folders for file in (ROOT / name).rglob("*.py"))
    return [file for file in found if not file.is_relative_to(WORK)]


def shared_folder(name):
    """A folder that all workers see, until this run of the tests ends."""
    folder = Path(os.environ[SHARED_VARIABLE], name)
    folder.mkdir(exist_ok=True)
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=240, pause=0.2):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if found := condition():
                return found
        except httpx.TransportError:
            pass
        time.sleep(pause)
    raise AssertionError(f"Still not true after {seconds} s")


@dataclass
class PrefectServer:
    port: int
    home: Path
    pid: int | None = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def api(self):
        return f"{self.url}/api"

    def call(self, method, path, **options):
        """The server answers 503 while its database is locked. Prefect's client also asks again."""
        for _ in range(20):
            answer = httpx.request(method, self.api + path, **CALLING, **options)
            if answer.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                break
            time.sleep(0.5)
        return answer

    def post(self, path, **body):
        return self.call("POST", path, json=body).raise_for_status().json()

    def get(self, path):
        return self.call("GET", path).raise_for_status().json()

    def tasks(self, flow_run_id):
        found = self.post("/task_runs/filter", flow_runs={"id": {"any_": [flow_run_id]}})
        return {task["name"]: task["state_name"] for task in found}

    def logs(self, flow_run_id):
        found = self.post("/logs/filter", logs={"flow_run_id": {"any_": [flow_run_id]}})
        return "\n".join(entry["message"] for entry in found)

    def artifacts(self, flow_run_id):
        """The latest under each key."""
        wanted = {"flow_run_id": {"any_": [flow_run_id]}}
        found = self.post("/artifacts/filter", artifacts=wanted, sort="CREATED_DESC")
        return {artifact["key"]: artifact["data"] for artifact in reversed(found)}

    def events(self, name, what):
        """Their payloads, oldest first."""
        wanted = {"event": {"name": [f"diffgen.release.{what}"]}, "order": "ASC"}
        wanted["resource"] = {"id": [f"diffgen.release.{name}"]}
        return [event["payload"] for event in self.post("/events/filter", filter=wanted)["events"]]

    def deployment(self, name):
        return f"/deployments/{self.get(f'/deployments/name/diffgen-release/{name}')['id']}"

    def start(self, name, **run):
        return self.post(f"{self.deployment(name)}/create_flow_run", **run)

    def runs(self, name):
        """Those whose names hold this text, oldest first."""
        wanted = {"name": {"like_": name}}
        return self.post("/flow_runs/filter", flow_runs=wanted, sort="EXPECTED_START_TIME_ASC")

    def finished(self, run, count=1):
        def done():
            found = self.get(f"/flow_runs/{run['id']}")
            is_over = found["state_type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
            return is_over and found["run_count"] >= count and found

        return until(done)

    def mark_as_schedulers(self, run, day):
        """No call makes a run that the scheduler queued days ago."""
        with closing(sqlite3.connect(self.home / "prefect.db", timeout=60)) as database, database:
            database.execute(
                "UPDATE flow_run SET auto_scheduled = 1, expected_start_time = ? WHERE id = ?",
                [f"{day} 00:00:00.000000", run["id"]],
            )


def _migrated_database():
    """Prefect's database as a first start leaves it. Its migrations take most of that start."""
    home = shared_folder("migrated")
    with FileLock(home / "lock"):
        if not (home / "done").exists():
            with _running_server(home):
                pass
            with closing(sqlite3.connect(home / "prefect.db")) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            (home / "done").touch()
    return (home / "prefect.db").read_bytes()


def prefect_home(folder):
    """Give the folder an empty database that needs no migration, unless it has a database."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder / "prefect.db").exists():
        (folder / "prefect.db").write_bytes(_migrated_database())
    return folder


def prefect_server(home, **settings):
    """It records tasks' states in batches, which is less work, so wait for them with `until`."""
    return _running_server(
        prefect_home(home),
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE="100",
        **settings,
    )


@contextmanager
def _running_server(home, module="flows.server.process", **settings):
    settings |= PROMPT_SERVER | {"PREFECT_HOME": str(home), "PREFECT_SERVER_UI_ENABLED": "false"}
    server = PrefectServer(free_port(), home)
    process = subprocess.Popen(
        [forking.python(), "-m", module, "127.0.0.1", str(server.port), "False"],
        cwd=ROOT,
        env=os.environ | settings,
        stdin=subprocess.PIPE,
    )
    try:
        until(lambda: server.get("/health"))
        server.pid = forking.pid_of_fork(process)
        yield server
    finally:
        process.stdin.close()
        process.wait(timeout=30)


@contextmanager
def serving(site, *words, command=None, port=None, **settings):
    """`diffgen serve`, as a fork unless `command` starts it in another way."""
    server = PrefectServer(port or free_port(), prefect_home(site.folder / "prefect"))
    settings |= {"PREFECT_HOME": str(server.home), "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    settings |= PROMPT_SERVER
    is_fork, command = command is None, command or [forking.python(), *COMMAND]
    with (site.folder / "serve.log").open("w") as log:
        process = subprocess.Popen(
            [*command, "serve", *words, "--port", str(server.port)],
            cwd=site.folder,
            env=os.environ | settings,
            stdout=log,
            stderr=log,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        until(
            lambda: (
                "Ctrl-C" in (site.folder / "serve.log").read_text() or process.poll() is not None
            )
        )
        server.pid = forking.pid_of_fork(process) if is_fork else process.pid
        yield server
    finally:
        process.send_signal(signal.SIGINT)
        code = process.wait(timeout=120)
    assert code == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", server.port))


@contextmanager
def browser():
    program = os.environ.get("DIFFGEN_CHROMIUM") or shutil.which("chromium")
    program = program or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not on PATH, and DIFFGEN_CHROMIUM is not set")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield opened
        opened.close()


def local_page(opened, **options):
    """A page that can reach loopback and files alone. `page.outside` lists what else it tried."""
    page = opened.new_page(**options)
    page.outside = []

    def route(request):
        if request.request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            request.continue_()
        else:
            page.outside.append(request.request.url)
            request.abort()

    page.route("**/*", route)
    return page
