"""Approval and withdrawal, as the public file, the audit and a restore see them."""

import shutil
from datetime import UTC, datetime

import pytest

from diffgen.errors import BudgetError, DiffgenError, UsageError
from diffgen.methods.trees.settings import TreeSettings
from flows import steward
from flows.run.jobs import query_job, tree_job
from tests.support import COLUMNS, MONTHLY, STAGES, Site, make_spec
from warehouse.ledger import decisions
from warehouse.releases import publish
from warehouse.releases.versions import find_version
from warehouse.storage.public_file import generations_folder

PLAIN, HOLD = {}, {"approval": "required"}
# A category that no file of ours has but through this spec.
TELLING = {"columns": COLUMNS | {"rich": {"values": ["no", "yes", "Zq7xKw"]}}, "keep": ["rich"]}


@pytest.fixture(autouse=True)
def _in_the_site(site, monkeypatch):
    monkeypatch.chdir(site.folder)


def public_tables(site):
    found = site.public("FROM information_schema.tables WHERE table_schema = 'released'")
    return {row["table_name"] for row in found}


def statuses(site):
    """The warehouse and the public file agree, and both pass their audit."""
    own, theirs = steward.audit(), steward.audit(warehouse=site.public_file)
    assert (own.problems, own.charges, own.decisions) == ([], theirs.charges, theirs.decisions)
    assert theirs.problems == []
    return [charge["status"] for charge in own.charges]


def tells(site):
    files = generations_folder(site.public_file).rglob("*.duckdb")
    said = site.public("SELECT r::VARCHAR FROM audit.releases r")
    return "Zq7xKw" in str(said) or any(b"Zq7xKw" in file.read_bytes() for file in files)


def test_a_held_release_publishes_its_charge_and_nothing_of_its_source(site):
    receipt = site.release(**HOLD, **TELLING)
    assert (receipt["status"], receipt["tables"], receipt["steps"]) == ("held", [], [])
    assert "Zq7xKw" not in str(receipt)
    assert (statuses(site), public_tables(site), tells(site)) == (["held"], set(), False)
    assert site.public("FROM audit.steps") == site.public("FROM audit.tables") == []
    assert site.public("SELECT epsilon FROM audit.ledger") == [{"epsilon": 1}]
    steward.publish()
    assert (public_tables(site), tells(site)) == (set(), False)

    stored = site.sql("FROM released.people_v1")
    steward.approve("People", by="The officer", reason="It's fine")
    assert (statuses(site), tells(site)) == (["published"], True)
    assert site.public("FROM released.people") == stored
    (row,) = site.public("SELECT * EXCLUDE (decision_id, release_id) FROM audit.decisions")
    today = datetime.now(UTC).date()
    assert tuple(row.values()) == ("people", 1, "approved", "The officer", "It's fine", today)


def test_views_show_only_what_is_published(site):
    def shown():
        queries = (
            "SELECT DISTINCT _period, _version FROM released.people_periods ORDER BY 1",
            "FROM released.people",
            "SELECT released.margin('people', 1) AS m",
        )
        periods, latest, margin = answers = [site.public(query) for query in queries]
        assert answers == [site.sql(query) for query in queries]
        (version,) = (n for n in (1, 2, 3) if site.sql(f"FROM released.people_v{n}") == latest)
        assert margin == site.public(f"SELECT released.margin('people_v{version}', 1) AS m")
        return [row["_version"] for row in periods], version

    site.release(period=MONTHLY, on="2024-01")
    site.release(period=MONTHLY, on="2024-01", epsilon=3, **HOLD)
    site.release(period=MONTHLY, on="2024-02", epsilon=5, **HOLD)
    assert shown() == ([1], 1)
    assert steward.approve("people", version=3, by="o")["held"] == [2]
    assert shown() == ([1, 3], 3)
    steward.approve("people", version=2, by="o")
    assert shown() == ([2, 3], 3)
    steward.withdraw("people", by="o")
    assert shown() == ([2], 2)
    steward.withdraw("people", version=2, by="o")
    assert shown() == ([1], 1)
    assert steward.withdraw("people", version=1, by="o")["latest"] is None
    assert (public_tables(site), statuses(site)) == (set(), ["withdrawn"] * 3)
    assert steward.budgets()[0]["spent"] == 5


def test_a_withdrawn_version_leaves_no_byte_behind(site, start_with):
    start_with(PLAIN, TELLING)
    links = site.public("FROM audit.chain ORDER BY position")
    assert tells(site)
    said = site.cli("withdraw", "people", "--by", "The officer")
    assert "Copies already handed out remain" in said
    assert "released.people shows v1" in said
    assert not tells(site)
    assert site.public("FROM audit.chain ORDER BY position")[:-1] == links
    assert site.release()["version"] == 3
    steward.publish()
    assert (tells(site), statuses(site)) == (False, ["published", "withdrawn", "published"])


@pytest.mark.parametrize(
    ("keys", "decide", "status"),
    [(HOLD, None, "held"), (HOLD, "reject", "rejected"), ({}, "withdraw", "withdrawn")],
)
def test_no_replay_or_export_brings_it_out(site, keys, decide, status):
    site.release(key="k", period=MONTHLY, on="2024-01", **keys)
    if decide:
        getattr(steward, decide)("people", by="o")
    for again in ({"key": "k"}, {"key": "k", **HOLD}):
        receipt = site.release(period=MONTHLY, on="2024-01", **again)
        assert (receipt["status"], receipt["charged"], receipt["tables"]) == (status, False, [])
    for name, options in (
        ("people", {}),
        ("people_rows", {"version": 1}),
        ("people_v1_rows", {}),
        ("people_periods", {}),
        ("people", {"rows": 5}),
    ):
        with pytest.raises(UsageError, match=r"people v1 .* is not published"):
            steward.export(name, "out.csv", **options)
    with pytest.raises(UsageError, match="is not published"):
        steward.export_all("people", "out")
    with pytest.raises(UsageError, match="is not published"):
        steward.report("people", warehouse=site.public_file)
    assert (statuses(site), public_tables(site)) == ([status], set())


def test_a_query_and_a_tree_are_held_too(site):
    site.run(query_job(make_spec(**HOLD), "job"))
    site.run(tree_job(make_spec(**HOLD), TreeSettings("diffp-c45", 1)))
    assert site.run(query_job(make_spec(), "job"))["status"] == "held"
    assert public_tables(site) == set()
    steward.approve("people_query", by="o")
    assert statuses(site) == ["published", "held"]


def test_the_officers_report_cannot_be_taken_for_the_analysts(site, start_with):
    start_with(PLAIN, HOLD)
    held = steward.report("people")
    assert (held.name, held.stat().st_mode & 0o777) == ("people-v2-held.html", 0o600)
    assert "diffgen approve people --version 2" in held.read_text()
    for page in (
        steward.report("people", warehouse=site.public_file),
        steward.report("people", version=1),
    ):
        assert "version 1" in page.read_text()
        assert "Awaiting approval" not in page.read_text()
    assert steward.evaluate("people")["version"] == 2


def test_decisions_are_final_and_fit_their_version(site, start_with):
    start_with(PLAIN, HOLD)
    for decide, options, words in (
        (steward.withdraw, {}, "is held.*pass --version 1"),
        (steward.approve, {"version": 1}, "published already.*pass --version 2"),
        (steward.approve, {"version": 3}, "no version 3"),
        (steward.approve, {"by": " \u200d"}, "Say who"),
        (steward.approve, {"by": "A\udcff"}, "not printable"),
        (steward.approve, {"reason": "\x1b[2J"}, "not printable"),
        (steward.reject, {"reason": "x" * 2001}, "at most 2,000"),
    ):
        with pytest.raises(UsageError, match=words):
            decide("people", **{"by": "o"} | options)
    steward.reject("people", by="o")
    for decide in (steward.approve, steward.reject, steward.withdraw):
        with pytest.raises(UsageError, match="was rejected, and that is final"):
            decide("people", by="o")
    assert len(site.public("FROM audit.decisions")) == 1


@pytest.fixture(scope="module")
def rejected_and_held(site_after, copy_site, tmp_path_factory):
    site = copy_site(site_after(HOLD), tmp_path_factory.mktemp("rejected"))
    steward.reject("people", by="o", warehouse=site.path)
    site.release(**HOLD)
    return site


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("DELETE FROM audit.decisions", "decision 1 was removed"),
        ("UPDATE audit.decisions SET decision = 'approved'", "decision 1 was edited"),
        ("UPDATE audit.releases SET approval = NULL", "release 2 was edited"),
        (
            "INSERT INTO audit.decisions (decision_id, release_id, decision) "
            "VALUES (2, 2, 'approved')",
            "decision 2 is not in the chain",
        ),
    ],
)
def test_an_edit_is_seen_and_publishes_nothing(site, rejected_and_held, copy_site, edit, words):
    copy_site(rejected_and_held, site.folder)
    site.sql(edit)
    assert words in "; ".join(site.problems())
    for attempt in (steward.publish, lambda: steward.set_budget("people", 11)):
        with pytest.raises(DiffgenError, match=words.replace("2", "[12]")):
            attempt()
    assert public_tables(site) == set()


@pytest.mark.parametrize(
    "edit", ["UPDATE released.people_v1 SET _count = _count + 1", "DELETE FROM audit.steps"]
)
def test_an_edited_version_cannot_be_approved(site, start_with, edit):
    start_with(HOLD)
    site.sql(edit)
    with pytest.raises(UsageError, match=r"cannot be approved: .* was edited"):
        steward.approve("people", by="o")
    steward.recover()
    steward.reject("people", by="o")
    assert statuses(site) == ["rejected"]


def test_a_restore_respects_later_decisions(site, start_with, tmp_path):
    start_with(PLAIN, HOLD, HOLD, HOLD)
    backup = shutil.copy(site.path, tmp_path / "backup")
    steward.withdraw("people", version=1, by="o")
    steward.reject("people", version=2, by="o")
    steward.approve("people", version=3, by="o")
    site.release(**HOLD)
    shutil.copy(backup, site.path)
    for attempt in (steward.publish, lambda: steward.approve("people", version=2, by="o")):
        with pytest.raises(BudgetError, match="diffgen recover"):
            attempt()
    assert steward.recover().recovered == 5
    steward.publish()
    assert "people v5 was held, so the public file has no copy" in site.cli("recover")
    assert steward.audit().charges[-1]["status"] == "lost"
    assert site.sql("FROM released.people") == site.public("FROM released.people_v3")
    with pytest.raises(UsageError, match="lost its tables"):
        steward.approve("people", version=5, by="o")
    with pytest.raises(UsageError, match="lost in a restore"):
        steward.report("people")
    steward.reject("people", version=5, by="o")
    assert statuses(site) == ["withdrawn", "rejected", "published", "held", "rejected"]
    steward.approve("people", version=4, by="o")
    assert site.release()["version"] == 6


def test_a_lost_warehouse_comes_back_with_its_decisions(site, start_with):
    start_with(PLAIN, PLAIN)
    steward.withdraw("people", by="o")
    site.path.unlink()
    steward.recover()
    steward.publish()
    assert statuses(site) == ["published", "withdrawn"]
    assert site.sql("FROM released.people") == site.public("FROM released.people_v1")


def test_a_withdrawal_that_a_crash_cut_short_is_finished(site, start_with):
    start_with(TELLING)
    with site.opened() as warehouse:
        version = find_version(warehouse.connection, "people")
        decisions.decide(warehouse, version, "withdrawn", "o", None)
    assert "still has it" in site.problems()[0]
    site.release(STAGES[:1])
    assert (tells(site), statuses(site)) == (False, ["withdrawn"])


def test_a_withdrawal_that_cannot_be_published_says_so(site, start_with, monkeypatch):
    start_with(PLAIN)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(publish, "seal_folder", full)
    with pytest.raises(DiffgenError, match="recorded, but the public file is as it was"):
        steward.withdraw("people", by="o")


def test_a_withdrawal_that_damage_held_up_goes_through_after_recover(site, start_with):
    start_with(PLAIN, {"name": "other"})
    site.sql("UPDATE released.other_v1 SET _count = _count + 1")
    with pytest.raises(DiffgenError, match="other_v1 was edited"):
        steward.withdraw("people", by="o")
    steward.recover()
    steward.publish()
    assert statuses(site) == ["withdrawn", "published"]


def test_a_name_that_was_given_up_returns_with_a_withdrawal(site, start_with):
    start_with(PLAIN)
    links = site.public("FROM released.people_links")
    site.release(name="people_links", **HOLD)
    assert site.sql("FROM released.people_links") == links
    steward.approve("people_links", by="o")
    assert site.public("FROM released.people_links") != links
    steward.withdraw("people_links", by="o")
    assert (
        site.public("FROM released.people_links") == site.sql("FROM released.people_links") == links
    )


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_release_can_be_withdrawn(tmp_path, monkeypatch, version):
    (tmp_path / "old").mkdir()
    monkeypatch.chdir(tmp_path / "old")
    old = Site.of_format(tmp_path / "old", version)
    steward.withdraw("monthly", by="o")
    assert not any(name.startswith("monthly") for name in public_tables(old))
    old.path.unlink()
    steward.recover()
    steward.publish()
    assert statuses(old) == ["published", "withdrawn", "published", "published"]
    with pytest.raises(UsageError, match="was withdrawn"):
        steward.export("monthly", "out.csv", version=1)
