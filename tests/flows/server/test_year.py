"""The hospital's year of docs/operations.md, by its own commands."""

import json
import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
from prefect.blocks.webhook import Webhook
from prefect.settings import PREFECT_API_URL, temporary_settings

from tests import forking
from tests.stand_ins import webhook
from tests.support import ROOT, Site, free_port, serving, until

pytestmark = pytest.mark.slow

# Due long after the test has ended, so that the scheduler starts no run of its own.
SELDOM = f"0 6 2 {(datetime.now(UTC).month + 5) % 12 + 1} *"


def steps():
    """Each block of the section, with its language."""
    manual = (ROOT / "docs" / "operations.md").read_text("utf-8")
    section = manual.partition("## A hospital's year")[2].partition("\n## ")[0]
    return re.findall(r"^```(\w+)\n(.*?)^```", section, re.S | re.M)


class WrongStopsError(AssertionError):
    """The readiness test stopped a whole month, or let the empty one through."""


def test_a_hospitals_year(tmp_path):
    # The real readiness test errs in under one year in 2,000, so in two in under one in a million.
    try:
        follow_the_year(tmp_path / "first")
    except WrongStopsError:
        follow_the_year(tmp_path / "second")


def check_stops(server, has_february_been_due):
    runs = server.runs("visits for")
    stopped = [run["name"] for run in runs if run["state_name"] == "ChecksFailed"]
    if stopped != ["visits for 2024-02"] * has_february_been_due:
        raise WrongStopsError(stopped)


def follow_the_year(clone):
    clone.mkdir()
    (clone / "examples").symlink_to(ROOT / "examples")
    site, port, printed = Site(clone / "hospital"), free_port(), ""
    has_february_been_due = False
    # Each block has a shell of its own, so it is given the programs and the earlier functions.
    functions = "".join(
        f'{name}() {{ {forking.python()} {module} "$@"; }}\n'
        for name, module in (("python", ""), ("diffgen", "-m flows.cli"), ("prefect", "-m prefect"))
    )
    with webhook() as (url, heard), ExitStack() as second_shell:
        for language, block in steps():
            if language == "yaml":
                (site.folder / "visits.yaml").write_text(block.replace("0 6 2 * *", SELDOM))
            elif block.startswith("diffgen serve"):
                second_shell.close()
                server = second_shell.enter_context(
                    serving(site, *shlex.split(block)[2:], port=port)
                )
                with temporary_settings({PREFECT_API_URL: server.api}):
                    Webhook(url=url).save("ops", overwrite=True)
            else:
                script = block.replace("4200", str(port))
                done = subprocess.run(
                    ["bash", "-ec", functions + script],
                    cwd=site.folder if site.folder.exists() else clone,
                    env=os.environ | {"PYTHONPATH": str(ROOT)},
                    capture_output=True,
                    text=True,
                    timeout=1200,
                    check=False,
                )
                has_february_been_due |= "February is still owed" in script
                if "run_as_of" in script:
                    check_stops(server, has_february_been_due)
                assert done.returncode == 0, done.stdout + done.stderr
                assert "not told" not in done.stderr
                printed += done.stdout
                functions += "".join(re.findall(r"^\w+\(\) \{.*?^\}\n", script, re.S | re.M))
        until(lambda: len(heard) >= 14)
        ended = [(run["name"], run["state_name"]) for run in server.runs("visits for")]
        assert {run["state_name"] for run in server.runs("approve visits")} == {"Approved"}

    assert ended == [
        ("visits for 2024-01", "Approved"),
        ("visits for 2024-02", "ChecksFailed"),
        ("visits for 2024-02 to 2024-12", "Approved"),
        ("visits for 2025-01", "Refused"),
    ]
    events = sorted(own.body["event"].rpartition(".")[2] for own in heard)
    assert events == ["awaiting-approval"] * 12 + ["checks-failed", "refused"]
    assert round(float(re.search(r"about ([\d.]+) times narrower", printed)[1])) == 3
    for words in ("February is still owed.", "no part left.", "part 12 of 12", "It is renewed"):
        assert words in printed
    assert (site.charges(), site.problems()) == (["3"], [])
    assert len(site.public("SELECT DISTINCT _period FROM released.visits_periods_rows")) == 12
    record = json.loads((site.folder / "visits-statement.json").read_text())
    assert record["deployment"]["implementation"]["justification"].startswith("The ethics board")
    assert len(record["ledger"]["decisions"]) == 12
