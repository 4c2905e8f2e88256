"""Nothing public confirms a guess at a spec that is not published, and a withdrawal leaves none."""

import os
import shutil
import signal

import duckdb
import pytest

from diffgen.errors import DiffgenError, UsageError
from flows import steward
from flows.run.jobs import discovery_job, query_job, release_job
from tests.support import MONTHLY, STAGES, Site, exit_code, make_spec, people
from warehouse.ledger import chain
from warehouse.ledger.requests import request_digest
from warehouse.releases import publish
from warehouse.storage.audit_schema import AUDIT_TABLES, DETAILS
from warehouse.storage.public_file import generations_folder

RARE = "Zq7xKw"
SHORT = {"columns": {"rich": {"values": ["no", "yes"]}}, "method": "paper"}
LONG = SHORT | {"columns": {"rich": {"values": ["no", "yes", RARE]}}}
HOLD = {"approval": "required"}


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    return Site.create(tmp_path_factory.mktemp("site"), people(200), cap=100)


@pytest.fixture
def site(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    return site


def public_audit(site):
    return str([site.public(f"FROM audit.{table}") for table in AUDIT_TABLES])


def digest_of(job):
    return request_digest(job.spec, "people", None, job.request, job.identity)


def holds(site, word):
    files = generations_folder(site.public_file).rglob("*.duckdb")
    return any(word.encode() in file.read_bytes() for file in files)


@pytest.mark.parametrize("fate", ["held", "rejected", "withdrawn", "abandoned", "published"])
def test_a_request_is_public_only_with_its_answer(site, fate):
    spec = make_spec(**LONG, **(HOLD if fate in ("held", "rejected") else {}))
    for job in (release_job(spec), query_job(spec, "rich", [f"rich={RARE}"])):
        receipt = site.run(job, STAGES[:3] if fate == "abandoned" else STAGES)
        if decide := {"rejected": steward.reject, "withdrawn": steward.withdraw}.get(fate):
            decide(job.name, by="o")
        steward.publish()
        if fate in ("withdrawn", "abandoned"):
            receipt = steward.audit().charges
        assert (digest_of(job) in public_audit(site)) == (fate == "published")
        assert (RARE in public_audit(site) + str(receipt)) == (fate == "published")
    assert site.problems() == []
    assert (RARE in steward.audit().charges[-1]["purpose"]) == (fate == "published")


def test_two_versions_of_one_spec_do_not_look_alike(site):
    for _ in range(2):
        site.release(**LONG, **HOLD)
    first, second = site.public("FROM audit.releases")
    assert first["request_tag"] != second["request_tag"]
    assert first["method"] is first["unit"] is first["request_digest"] is None


def test_a_discovery_has_no_public_digest_and_its_retry_is_free(site):
    job = discovery_job("people", 8, unit="row", partial={"columns": ["age"]})
    assert site.run(job, flow_run_id="a")["status"] == "published"
    assert digest_of(job) not in public_audit(site)
    assert not site.run(job, flow_run_id="b", earlier=["a"])["charged"]
    site.path.unlink()
    steward.recover()
    site.sql("CREATE TABLE people (age INTEGER)")
    assert not site.run(job, flow_run_id="b", earlier=["a"])["charged"]
    assert site.run(job, STAGES[:1], flow_run_id="c").stored is None


def test_queries_are_known_again_after_recover(site, tmp_path):
    backup = shutil.copy(site.path, tmp_path / "backup")
    held, shown = query_job(make_spec(**HOLD), "job"), query_job(make_spec(), "rich")
    site.run(held)
    site.run(shown)
    shutil.copy(backup, site.path)
    steward.recover()
    served = [site.run(job) for job in (held, shown)]
    assert [(r["version"], r["charged"]) for r in served] == [(1, False), (2, False)]
    assert site.run(query_job(make_spec(**HOLD), "age"), STAGES[:1]).stored is None
    site.path.unlink()
    steward.recover()
    site.sql("CREATE TABLE people (rich VARCHAR)")
    assert not site.run(shown)["charged"]


def confirms(site, job):
    """Whether a public row, with a guess at its digest, gives a link of the chain."""
    (row,) = site.public(f"FROM audit.releases WHERE name = '{job.name}'")
    row |= {"request_digest": digest_of(job), "method": job.method, "unit": "row"}
    links = [link["content"] for link in site.public("FROM audit.chain")]
    return chain.digest({k: v for k, v in row.items() if v is not None}) in links


def test_the_chained_digests_of_format_2_stop_confirming(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = Site.of_format(tmp_path, 2, "faults")
    backup, links = shutil.copy(old.path, tmp_path / "backup"), old.public("FROM audit.chain")
    job = release_job(make_spec(name="listed", **LONG, **HOLD))
    asked = query_job(make_spec(name="asked", **HOLD), "job")
    assert confirms(old, job)
    steward.set_budget("people", 101)
    assert not confirms(old, job)
    assert not holds(old, digest_of(job))
    assert digest_of(job) not in public_audit(old)
    assert old.public("FROM audit.chain")[: len(links)] == links
    shutil.copy(backup, old.path)
    steward.recover()
    assert not old.run(job, key="first")["charged"]
    assert not old.run(asked)["charged"]
    steward.approve("asked_query", by="o")
    assert old.public("SELECT request FROM audit.releases")[-1] == {"request": "counts of job"}
    old.path.unlink()
    steward.recover()
    steward.publish()
    assert old.problems() == []
    copy = shutil.copyfile(old.public_file, tmp_path / "copy.public.duckdb")
    with duckdb.connect(copy) as connection:
        connection.execute("UPDATE audit.releases SET period = '2020' WHERE name = 'listed'")
    assert "release 6 was edited" in steward.audit(warehouse=copy).problems


@pytest.mark.parametrize("version", [2, 3])
def test_a_redaction_cannot_hide_an_edit(tmp_path, version):
    site = Site.of_format(tmp_path, 2) if version == 2 else Site.create(tmp_path, people(50))
    site.release(name="later")
    with site.opened() as warehouse:
        cleared = ", ".join(f"{name} = NULL" for name in (*DETAILS, "seal"))
        warehouse.connection.execute(
            f"UPDATE audit.releases SET {cleared}, approval = 'required' WHERE release_id = 1;"
            "DELETE FROM audit.steps WHERE release_id = 1;"
            "DELETE FROM audit.tables WHERE release_id = 1"
        )
        chain.redact(warehouse, 1)
        assert chain.breaks(warehouse.connection) == [
            "release 1 has a redaction that no upgrade explains",
            "release 1 was edited",
        ]


def die_withdrawing(folder, function):
    def die(*_, **__):
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(publish, function, die)
    steward.withdraw("people", by="o", warehouse=Site(folder).path)


@pytest.mark.parametrize(
    "function", ["copy_public_data", "seal_folder", "swap_link", "remove_generations"]
)
def test_any_command_finishes_a_withdrawal_that_was_killed(site, function):
    site.release(**LONG)
    assert exit_code(die_withdrawing, site.folder, function) == -signal.SIGKILL
    for _ in range(2):
        assert "withdrawn" in steward.audit().problems[0]
    assert holds(site, RARE)
    steward.set_budget("people", 101)
    assert (holds(site, RARE), site.problems()) == (False, [])


def test_a_generation_that_cannot_be_removed_is_reported_until_it_is(site, monkeypatch):
    site.release(**LONG)
    remove = shutil.rmtree
    with monkeypatch.context() as patch:
        patch.setattr(
            shutil, "rmtree", lambda path, **keys: ".public.d" in str(path) or remove(path, **keys)
        )
        with pytest.raises(DiffgenError, match=r"withdrawn from .*000001 .* could not be removed"):
            steward.withdraw("people", by="o")
        site.release(**SHORT)
    for file in (site.path, site.public_file):
        (problem,) = steward.audit(warehouse=file).problems
        assert "000001 may still hold what was withdrawn" in problem
    steward.set_budget("people", 101)
    assert (holds(site, RARE), site.problems()) == (False, [])


def test_of_two_held_versions_one_must_be_named(site):
    for month in ("2024-01", "2024-02"):
        site.release(**SHORT, **HOLD, period=MONTHLY, on=month)
    for decide in (steward.approve, steward.reject):
        with pytest.raises(UsageError, match=r"v1 for 2024-01, v2 for 2024-02\. .*--version"):
            decide("People", by="o")
    assert steward.audit().decisions == []
    steward.reject("people", version=1, by="o")
    assert steward.approve("people", by="o")["version"] == 2


def test_prefect_is_shown_no_filter():
    from flows import query

    shown = query.serialize_parameters({"by": "job", "where": [f"rich={RARE}"]})
    assert shown == {"by": "job", "where": "<hidden>"}
