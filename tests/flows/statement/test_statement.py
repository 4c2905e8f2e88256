"""The statement says what the ledger does, and marks what nobody gave."""

import json
import re
import shutil
from functools import partial

import pytest
from click.testing import CliRunner

from diffgen import Spec
from diffgen.errors import DiffgenError, SpecError, UsageError
from diffgen.spec.document import StatementKeys
from flows import steward
from flows.cli.main import cli
from flows.run.jobs import discovery_job, release_job
from flows.statement.page import GIVEN_HEADINGS
from tests.support import MONTHLY, ROOT, STAGES, Site, local_page, make_spec

PERSON = {"unit": {"column": "person"}}
MARKUP = "<script>document.title = 'run'</script>"
GIVEN = {"data_curator": "The office", "justification": f"The board chose it.\n{MARKUP}"}


def stated(site, *words, **options):
    options = {"file": site.folder / "s.html", "warehouse": site.path} | options
    return steward.statement(*words, **options)


def test_a_year_with_decisions(site, browser):
    keys = PERSON | {"epsilon": 3, "series": 4, "period": MONTHLY, "approval": "required"}
    site.release(name="once", epsilon="0.5", **PERSON)
    for month, decide in enumerate((steward.approve, steward.reject), 1):
        site.release(on=f"2024-0{month}", statement=GIVEN, **keys)
        decide("people", by="Privacy office", reason=MARKUP, warehouse=site.path)
    site.release(on="2024-03", statement={"data_curator": "Not yet public"}, **keys)
    written = stated(site)
    record = written["record"]
    assert json.loads(written["data"].read_text()) == record
    assert stated(site, "people", warehouse=site.public_file)["record"] == record
    deployment = record["deployment"]
    assert deployment["dp_variant"]["variant_name"] == "Pure DP"
    assert deployment["privacy_loss"]["privacy_parameters"] == {"epsilon": 3.5}
    assert deployment["privacy_loss"]["privacy_unit"] == "Person-level: one person, by person"
    assert "1 of its 4 parts left" in deployment["accounting"]["composition"]
    assert deployment["basic"]["data_curators"] == [{"data_curator_name": "The office"}]
    assert deployment["basic"]["intended_use"] == "Not given"
    assert [own["decision"] for own in record["ledger"]["decisions"]] == ["approved", "rejected"]
    assert "Not yet public" not in written["page"].read_text() + json.dumps(record)

    page = local_page(browser, viewport={"width": 380, "height": 800})
    page.goto(written["page"].as_uri())
    shown = page.inner_text("body")
    assert (page.title(), shown.count(MARKUP), page.outside) == (
        "Privacy statement for people",
        3,
        [],
    )
    assert shown.count("Not given") == len(record["ledger"]["not_given"]) == 7
    assert "1 published version needed no approval" in shown
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_periods_of_rows_count_once_and_a_crash_counts_too(site):
    for month in (1, 2):
        site.release(period=MONTHLY, on=f"2024-0{month}")
    site.release(STAGES[:3], period=MONTHLY, on="2024-02")
    deployment = stated(site)["record"]["deployment"]
    assert deployment["privacy_loss"]["privacy_parameters"] == {"epsilon": 2}
    for words in ("parallel composition", "1 run paid, and had stored nothing"):
        assert words in deployment["accounting"]["composition"]
    assert (
        "A row is protected, and not a person" in deployment["dp_variant"]["unprotected_quantities"]
    )


def test_a_series_alone_has_its_rho(tmp_path, hasty_fits):
    site = Site.create(tmp_path, delta="1e-7")
    receipt = site.release(method="adaptive", epsilon=3, delta="1e-7", series=2, replicates=0)
    deployment = stated(site)["record"]["deployment"]
    assert deployment["dp_variant"]["variant_name"] == "Approximate DP"
    assert deployment["privacy_loss"]["privacy_parameters"] == {
        "epsilon": 3,
        "delta": 1e-7,
        "rho": receipt["series"]["rho"],
    }
    assert "discrete Gaussian" in deployment["implementation"]["mechanisms"]


def test_newer_entries_need_no_release_and_keep_a_key(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    site.release(key="k")
    assert not site.release(key="k", statement=GIVEN)["charged"]
    said = CliRunner().invoke(cli, ["statement", "--spec", site.write_spec(statement=GIVEN)]).output
    assert "Wrote people-statement.html and people-statement.json" in said
    assert "Marked as not given: description, intended_use," in said
    assert "The office" in (site.folder / "people-statement.html").read_text()


def test_a_discovery_keeps_the_entries_and_the_series_for_its_release(tmp_path):
    site = Site.create(tmp_path, cap=100, delta="1e-6")
    keys = {"statement": GIVEN, "series": 12}
    receipt = site.run(discovery_job("people", 50, "1e-9", unit="row", partial=keys))
    (tmp_path / "found.yaml").write_text(receipt["spec"])
    found = Spec.from_file(tmp_path / "found.yaml")
    assert (found.series, found.to_dict()["statement"], "series" in receipt) == (12, GIVEN, False)
    assert "a discovery names a value" in stated(site)["page"].read_text()


def test_what_cannot_be_stated(site):
    with pytest.raises(UsageError, match="Nothing is published"):
        stated(site)
    site.release()
    site.sql("CREATE TABLE others AS FROM people")
    steward.set_budget("others", 1, warehouse=site.path)
    for source, cause in (("others", "Nothing has been charged"), ("peple", "Did you mean")):
        with pytest.raises(UsageError, match=cause):
            stated(site, source)
    site.run(release_job(make_spec(name="others", source="others", method="paper")))
    with pytest.raises(UsageError, match="Name the source to write of: people, others"):
        stated(site)
    with pytest.raises(UsageError, match=r"must end in \.html"):
        stated(site, "people", file=site.folder / "s.json")
    renamed = shutil.copy(site.public_file, site.folder / "january.duckdb")
    for mode, command in ((0o444, steward.audit), (0o644, partial(stated, site))):
        renamed.chmod(mode)
        with pytest.raises(UsageError, match="copy of a public file"):
            command(warehouse=renamed)
        assert renamed.stat().st_mode & 0o777 == mode
    forged = Site(site.folder / "forged")
    forged.folder.mkdir()
    forged.path.write_bytes(site.public_file.read_bytes())
    forged.sql("UPDATE audit.ledger SET epsilon_exact = '0.1'")
    forged.path.rename(forged.public_file)
    with pytest.raises(DiffgenError, match="fails its audit"):
        stated(site, "people", warehouse=forged.public_file)
    assert not (site.folder / "s.html").exists()


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_public_file_of_any_format(tmp_path, version):
    old = Site.of_format(tmp_path, version)
    record = stated(old, warehouse=old.public_file)["record"]
    assert record["ledger"]["spent"]["epsilon"] == "5.75"


@pytest.mark.slow
def test_related_tables(tmp_path):
    loss = stated(Site.of_format(tmp_path, 3, "related"))["record"]["deployment"]["privacy_loss"]
    assert "one row of homes, and every row of residents" in loss["privacy_unit_details"]


def test_a_misspelt_entry():
    with pytest.raises(SpecError, match=r"unknown key.*data_curator"):
        make_spec(statement={"curator": "The office"})


def test_earlier_caps_and_renewals_are_stated(site):
    site.release(series=2)
    steward.set_budget("people", 20, warehouse=site.path)
    steward.renew_series("people", warehouse=site.path)
    page = stated(site)["page"].read_text()
    assert re.search(r"caps were set to ε=10 on \S+ and ε=20 on \S+\.", page)
    assert "It is renewed" in page


def test_every_entry_is_on_the_page_and_in_the_manual():
    assert set(GIVEN_HEADINGS) == set(StatementKeys.model_fields)
    manual = (ROOT / "docs" / "operations.md").read_text()
    assert all(f"`{key}`" in manual for key in GIVEN_HEADINGS)
