"""The lines that `diffgen release` ends with, for each way that it can end."""

import re
import shlex

import pytest
from click.testing import CliRunner

from flows import steward
from flows.cli.main import cli
from flows.cli.release_summary import show_release
from flows.run.stored_versions import receipt_of
from tests.support import COLUMNS, MONTHLY, Site, as_receipt


@pytest.fixture
def summary(site, capsys):
    """The headline, and the text under each heading. Any verdict must come before all else."""

    def show(result):
        show_release(as_receipt(result), site.path)
        before, _, printed = capsys.readouterr().out.rpartition("\n\n")
        assert before.partition("\n")[0] == result.get("verdict", "")
        headline, *parts = re.split(r"^  (\w+): +", printed, flags=re.M)
        return {"headline": headline.strip()} | dict(zip(parts[::2], parts[1::2], strict=True))

    return show


def run_next_commands(said):
    for command in re.findall(r"`diffgen (\w+ [^`]+)`", said["Next"]):
        done = CliRunner().invoke(cli, shlex.split(command))
        assert done.exit_code == 0, (command, done.output, done.exception)


def test_a_published_release(site, summary, monkeypatch, tmp_path_factory):
    result = site.release(epsilon=2)
    said = summary(result)
    assert [heading for heading in said if heading != "Note"][1:] == [
        "What",
        "Cost",
        "Trust",
        "Next",
    ]
    assert said["headline"] == "Published people v1, at ε=2."
    (rows,) = site.public("SELECT count(*) AS n FROM released.people_v1_rows")
    assert f"{rows['n']:,} synthetic rows in released.people_v1_rows" in said["What"]
    assert str(site.public_file) in said["What"]
    assert "cap 10, spent 2, left 8" in said["Cost"]
    assert f"within ±{result['error_margin']:,} of" in said["Trust"]
    verdicts = [row["verdict"] for row in site.public("FROM released.people_v1_links")]
    assert f"{verdicts.count('kept')} of {len(verdicts)} pairs" in said["Trust"]
    assert "person" not in said["Trust"]
    assert site.public("SELECT verdict FROM audit.releases") == [{"verdict": result["verdict"]}]
    assert ("diffgen ask" in said["Trust"], "diffgen ask" in said["Next"]) == (True, True)
    monkeypatch.chdir(elsewhere := tmp_path_factory.mktemp("elsewhere"))
    run_next_commands(said)
    assert (elsewhere / "people.html").exists()


def test_a_replay_costs_nothing_and_points_to_its_own_version(site, summary):
    first = summary(site.release(key="k"))
    site.release()
    said = summary(site.release(key="k"))
    assert "No ε was spent" in said["headline"]
    assert said["Cost"].startswith("Nothing now. An earlier run paid ε=1.")
    assert "spent 2, left 8" in said["Cost"]
    assert (said["What"], said["Trust"]) == (first["What"], first["Trust"])
    assert "people --version 1 " in said["Next"]


def test_a_held_release_tells_nothing_of_its_tables_and_leads_to_approval(
    site, summary, monkeypatch
):
    said = summary(result := site.release(approval="required"))
    assert not {"verdict", "margin_factor"} & result.keys()
    assert "awaiting approval" in said["headline"]
    assert said["What"].startswith("Nothing yet.")
    assert "stays spent" in said["Cost"]
    assert not re.search(r"\d", said["What"] + said["Trust"])
    monkeypatch.chdir(site.folder)
    run_next_commands(said)
    assert site.public("SELECT status FROM audit.versions") == [{"status": "published"}]


def test_a_withdrawn_release_is_not_described(site, summary):
    before = site.release(key="k")
    steward.withdraw("people", by="o", warehouse=site.path)
    for result in (site.release(key="k"), before):
        said = summary(result)
        assert said["What"].startswith("Nothing.")
        assert "Trust" not in said
    assert "a new --key" in summary(site.release(key="k"))["Next"]


def test_a_period_says_what_is_left_for_it_and_for_the_next(site, summary):
    said = summary(site.release(period=MONTHLY, on="2024-02"))
    assert said["headline"] == "Published people v1 for 2024-02, at ε=1."
    assert "9 for 2024-02, and 10 for 2024-03" in said["Cost"]


def test_a_delta_is_in_the_cost_and_in_what_is_left(site, summary):
    steward.set_budget("people", 10, delta="3e-9", warehouse=site.path)
    said = summary(site.release(method="adaptive", delta="1e-9", approval="required"))
    assert said["Cost"].startswith("ε=1, δ=1e-9.")
    assert "cap 3e-9, spent 1e-9, left 2e-9" in said["Cost"]
    assert "Gaussian" not in said["Cost"]


def test_the_advice_is_told_with_what_it_says_of_people(site, summary):
    result = site.release(unit={"column": "person", "max_rows": 2}, epsilon="0.001")
    said = summary(result)
    assert "at most 2" not in said["Trust"]
    assert re.search("too few people|extreme people, with more than", said["Note"])
    assert "groups of" not in result["verdict"]
    assert result["advice"]
    assert all(advice in said["Note"] for advice in result["advice"])


def test_rows_with_no_replicates_are_not_sent_to_ask(site, summary):
    said = summary(site.release(replicates=0))
    assert "has no margin" in said["Trust"]
    assert "diffgen ask" not in said["Trust"] + said["Next"]


def test_one_column_has_no_pairs(site, summary):
    assert "pairs" not in summary(site.release(columns={"rich": COLUMNS["rich"]}))["Trust"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_release_of_an_earlier_format_can_be_served(tmp_path, capsys, version):
    old = Site.of_format(tmp_path, version)
    with old.opened() as warehouse:
        stored = warehouse.rows("FROM audit.releases WHERE kind = 'release'")
        receipts = [
            receipt_of(warehouse.connection, row["release_id"], old.public_file) for row in stored
        ]
    for receipt in receipts:
        show_release(receipt, None)
    assert capsys.readouterr().out.count("synthetic rows in released.") == len(receipts) > 0
