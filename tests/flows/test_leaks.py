"""Plant a marker in the source, force each kind of failure, and look for it everywhere."""

import base64
import subprocess
import sys

from tests.support import COLUMNS, STAGES, Site, people, until

MARKER = "ZQXJ-marker-4471"
# Runs the flow once for each stage, with that stage raising an error that quotes the marker.
FAULTY = f"""
import sys
from pathlib import Path
from unittest import mock
from diffgen import Spec
from diffgen.errors import DiffgenError
from flows.run.jobs import release_job
from flows.release import run_flow
from flows.run import Run

def fail(run):
    try:
        raise KeyError(sys.argv[1])
    except KeyError as error:
        raise RuntimeError(sys.argv[1]) from error

for stage in {STAGES}:
    with mock.patch.object(Run, stage, fail):
        try:
            run_flow(Run(release_job(Spec.from_file("lenient.yaml")), Path("warehouse.duckdb")))
        except DiffgenError as error:
            assert sys.argv[1] in error.details
            print(error)
"""


def spellings(text):
    """As text, and as it would stand in base64 at each of three offsets."""
    raw = text.encode()
    return [raw, raw.lower(), *(base64.b64encode(raw[shift:])[:16] for shift in range(3))]


def holds_marker(path):
    return path.is_file() and any(word in path.read_bytes() for word in spellings(MARKER))


def test_the_marker_stays_in_the_warehouse(tmp_path, prefect_server, monkeypatch):
    frame = people().assign(note=MARKER)
    frame.loc[7, "job"] = MARKER
    site = Site.create(tmp_path, frame)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "client"))
    monkeypatch.setenv("PREFECT_API_URL", prefect_server.api)
    lenient = COLUMNS | {"job": COLUMNS["job"] | {"otherwise": "drop"}}
    site.write_spec("lenient.yaml", name="leaky", columns=lenient, method="paper")
    site.sql("CREATE VIEW throws AS SELECT * REPLACE (CAST(note AS INT) AS age) FROM people")
    site.cli("budget", "set", "throws", "--shares", "people")

    assert MARKER in site.cli("release", site.write_spec(name="leaky"), code=3)
    assert MARKER in site.cli("release", site.write_spec(name="thrown", source="throws"), code=3)
    site.cli("release", "lenient.yaml", "--epsilon", 99, code=4)
    faults = subprocess.run(
        [sys.executable, "-c", FAULTY, MARKER],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert faults.stdout.count("met a fault: RuntimeError") == len(STAGES)
    assert MARKER not in faults.stdout + faults.stderr
    last = site.cli("release", "lenient.yaml", "--key", MARKER, "--json")["flow_run_id"]
    site.cli("report", "leaky")

    until(lambda: prefect_server.tasks(last).get("publish") == "Completed")
    events = {
        "filter": {
            "event": {"prefix": ["diffgen.release."]},
            "resource": {"id_prefix": ["diffgen.release.leaky"]},
        }
    }
    outcomes = {
        f"diffgen.release.{end}" for end in ("checks-failed", "refused", "failed", "published")
    }
    until(
        lambda: (
            {e["event"] for e in prefect_server.post("/events/filter", **events)["events"]}
            == outcomes
        )
    )

    searched = [*tmp_path.rglob("*"), *prefect_server.home.rglob("*")]
    assert {"prefect.db", "leaky.html", "warehouse.public.duckdb"} <= {
        path.name for path in searched
    }
    assert [path for path in searched if holds_marker(path)] == [site.path]
    # Text in a DuckDB file may be compressed, so read the public file's tables too.
    for table in site.public(
        "SELECT table_schema AS s, table_name AS t FROM information_schema.tables"
    ):
        assert MARKER not in str(site.public(f"FROM {table['s']}.{table['t']}"))
    assert MARKER in str(site.sql("FROM private.findings"))
