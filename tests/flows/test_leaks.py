"""Plant a marker in the source, force each kind of failure, and look for it everywhere."""

import base64
import os
import re
import subprocess

import pytest

from tests import forking, verdict_cache
from tests.support import COLUMNS, STAGES, Site, people, until

MARKER = "ZQXJ-marker-4471"
# An engineer's project, with all that can store or log switched on. It meets bad data, a fault in
# each stage that quotes the marker, and then success, through the flows and through the tasks.
PROJECT = """
import os, traceback
from unittest import mock
from prefect import flow
from diffgen import Spec
from diffgen.errors import DiffgenError
from flows import query, release, tasks, tree
from diffgen.methods import release as release_method
from expectations import claim
from flows.run import stages
from flows.run.jobs import job

MARKER = os.environ["MARKER"]
LOUD = {"persist_result": True, "log_prints": True}
FAULTS = [
    (job, "request_digest"),
    (claim, "check_claim"),
    (stages.charges, "charge"),
    (release_method, "draw_release"),
    (stages.output_checks, "check_output"),
    (stages.storing, "store"),
    (stages, "receipt_of"),
]

def fail(*_, **__):
    try:
        raise KeyError(MARKER)
    except KeyError as error:
        raise RuntimeError(MARKER) from error

@flow(**LOUD)
def failing(spec):
    try:
        release.with_options(**LOUD)(Spec.from_file(spec))
    except DiffgenError as error:
        frames = traceback.TracebackException.from_exception(error, capture_locals=True)
        print("".join(frames.format()), vars(error), error.__context__)
        raise

@flow(**LOUD)
def by_tasks():
    with tasks.session(tasks.release_job(Spec.from_file("lenient.yaml")), key=MARKER) as result:
        for name in "plan validate charge draw check_output store publish".split():
            result = getattr(tasks, name).with_options(**LOUD)(result)
            print(result)
    return result

@flow(**LOUD)
def by_flows():
    receipts = [
        release.with_options(**LOUD)("lenient.yaml", key=MARKER + "2"),
        query("lenient.yaml", by="job", epsilon=1),
        tree("lenient.yaml", depth=1),
    ]
    print([receipt.to_dict() for receipt in receipts])
    return receipts

for spec in ("spec.yaml", "thrown.yaml", "suited.yaml", "draft.yaml"):
    failing(spec, return_state=True)
for owner, name in FAULTS:
    with mock.patch.object(owner, name, fail):
        print("ENDED", failing("lenient.yaml", return_state=True).message)
by_tasks()
by_flows()
"""


def spellings(text):
    """As text, and as it would stand in base64 at each of three offsets."""
    raw = text.encode()
    return [raw, raw.lower(), *(base64.b64encode(raw[shift:])[:16] for shift in range(3))]


def holds_marker(path):
    return path.is_file() and any(word in path.read_bytes() for word in spellings(MARKER))


@pytest.mark.slow
def test_the_marker_stays_in_the_warehouse(tmp_path, prefect_server, monkeypatch):
    frame = people().assign(note=MARKER)
    frame.loc[7, "job"] = MARKER
    site = Site.create(tmp_path, frame, cap=20)
    monkeypatch.delenv(verdict_cache.FOLDER_VARIABLE)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "client"))
    monkeypatch.setenv("PREFECT_API_URL", prefect_server.api)
    lenient = COLUMNS | {"job": COLUMNS["job"] | {"otherwise": "drop"}}
    site.write_spec("lenient.yaml", name="leaky", columns=lenient, method="paper")
    site.sql("CREATE VIEW throws AS SELECT * REPLACE (CAST(note AS INT) AS age) FROM people")
    site.cli("budget", "set", "throws", "--shares", "people")

    assert MARKER in site.cli("release", site.write_spec(name="leaky"), code=3)
    assert MARKER in site.cli(
        "release", site.write_spec("thrown.yaml", name="thrown", source="throws"), code=3
    )
    site.cli("release", "lenient.yaml", "--epsilon", 99, code=4)
    site.write_suite(("column_values_to_be_in_set", {"column": "note", "value_set": ["x"]}))
    site.write_spec("suited.yaml", name="leaky", columns=lenient, expectations="suite.json")
    assert MARKER in site.cli("release", "suited.yaml", code=3)
    # A draft's categories were read off the data. Nothing else stops this one.
    site.write_spec(
        "draft.yaml", reviewed=False, columns=lenient | {"note": {"values": [MARKER, "x"]}}
    )
    settings = {"MARKER": MARKER, "PREFECT_RESULTS_PERSIST_BY_DEFAULT": "true"}
    settings |= {"PREFECT_LOGGING_LOG_PRINTS": "true", "PREFECT_LOGGING_LEVEL": "DEBUG"}
    settings |= {"PREFECT_LOGGING_EXTRA_LOGGERS": "great_expectations"}
    project = subprocess.run(
        [forking.python(), "-c", PROJECT],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert project.returncode == 0, project.stderr[-3000:]
    assert len(re.findall("ENDED .*met a fault: RuntimeError", project.stdout)) == len(STAGES)
    assert MARKER not in project.stdout + project.stderr
    assert len(list((tmp_path / "client" / "storage").iterdir())) > len(STAGES)
    (tmp_path / "draft.yaml").unlink()
    last = site.cli("release", "lenient.yaml", "--key", MARKER + "3", "--json")["flow_run_id"]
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
