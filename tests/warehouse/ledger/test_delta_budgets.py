"""δ is capped, charged and audited under the rules that ε is."""

import shutil
from fractions import Fraction

import pytest

from diffgen.errors import BudgetError, SpecError, UsageError
from diffgen.methods.trees.settings import TreeSettings
from flows import steward
from flows.run.jobs import query_job, tree_job
from tests.support import MONTHLY, Site, make_spec
from warehouse.ledger import charges
from warehouse.ledger.budgets import read_budgets

CHARGE = ("plan", "validate", "charge")


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    return Site.create(tmp_path_factory.mktemp("site"), delta="3e-9")


@pytest.fixture
def site(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    return site


def charge(site, delta="1e-9", **keys):
    site.release(CHARGE, method="adaptive", delta=delta, **keys)


def delta_of(source="people"):
    (row,) = (row for row in steward.budgets() if row["source"] == source)
    return [row[f"delta_{key}_exact"] for key in ("cap", "spent", "left")]


def test_delta_adds_up_exactly_and_pure_runs_go_on(site):
    for delta in ("1e-9", "1.1e-9", "0.7e-9"):
        charge(site, delta)
    shortfall = r"asked δ=1e-9, left 2e-10, shortfall 8e-10, under a cap of 3e-9.*people 10 --delta"
    with pytest.raises(BudgetError, match=shortfall):
        charge(site)
    charge(site, "2e-10")
    charge(site, 0)
    assert (delta_of(), len(site.charges())) == (["3e-9", "3e-9", "0"], 5)


def test_setting_a_cap_without_delta_takes_delta_away_and_says_so(site):
    charge(site)
    with pytest.raises(BudgetError, match="budget set people EPSILON --delta 3e-9"):
        charge(site, epsilon=11)
    assert "`--delta 3e-9`" in steward.set_budget("people", 20)["notes"][0]
    assert delta_of() == ["0", "1e-9", "0"]
    with pytest.raises(BudgetError, match=r"allows no δ.*budget set people 20 --delta D"):
        charge(site)
    assert steward.set_budget("people", 20, delta=2e-9)["notes"] == []
    assert (delta_of(), site.problems()) == (["2e-9", "1e-9", "1e-9"], [])
    with pytest.raises(SpecError, match="delta must be"):
        steward.set_budget("people", 20, delta=1)


def test_periods_compose_in_parallel_and_each_part_has_its_own_worst_day(site):
    charge(site, "2e-9", on="2024-01", period=MONTHLY)
    charge(site, "1e-9", on="2024-02", period=MONTHLY, epsilon=5)
    charge(site, "1e-9")
    assert (delta_of(), steward.budgets()[0]["spent"]) == (["3e-9", "3e-9", "0"], 6)
    with pytest.raises(BudgetError, match="2024-01: asked δ=1e-9, left 0"):
        charge(site, on="2024-01", period=MONTHLY)
    charge(site, on="2024-02", period=MONTHLY)
    assert site.problems() == []


def test_periods_add_up_for_a_person(site):
    for month in ("2024-01", "2024-02"):
        charge(site, on=month, period=MONTHLY, unit={"column": "person", "max_rows": 2})
    assert delta_of() == ["3e-9", "2e-9", "1e-9"]


def test_a_source_brings_its_delta_to_a_shared_budget(site):
    site.sql("CREATE TABLE copy AS FROM people")
    steward.set_budget("copy", 5, delta="1e-6")
    charge(site, "2e-9", name="c", source="copy")
    steward.share_budget("copy", "people")
    charge(site)
    assert delta_of("copy") == delta_of() == ["3e-9", "3e-9", "0"]
    with pytest.raises(BudgetError, match="budget of people refused: asked δ"):
        charge(site, name="c", source="copy")
    assert site.problems() == []


def test_queries_and_trees_are_charged_no_delta(tmp_path):
    site, spec = Site.create(tmp_path), make_spec(delta="1e-9")
    assert site.run(query_job(spec, "job"))["delta"] == 0
    assert site.run(tree_job(spec, TreeSettings("diffp-c45", 1)))["delta"] == 0
    assert not site.run(query_job(make_spec(), "job"))["charged"]
    assert site.public("SELECT delta FROM audit.ledger") == [{"delta": 0}] * 2
    assert site.public("FROM audit.releases WHERE spec LIKE '%delta%'") == []


@pytest.mark.slow
@pytest.mark.usefixtures("hasty_fits")
def test_a_key_holds_its_delta_and_a_restore_hands_none_back(site):
    site.release()
    backup = shutil.copy(site.path, site.folder / "backup")
    site.release(method="adaptive", delta="3e-9", key="k")
    again = site.release(method="adaptive", delta="0.000000003", key="k")
    assert (again["charged"], again["delta"]) == (False, 3e-9)
    for delta in ("1e-9", 0):
        with pytest.raises(UsageError, match="different spec"):
            site.release(method="adaptive", delta=delta, key="k")
    shutil.copy(backup, site.path)
    assert steward.recover().recovered == 2
    assert (delta_of(), site.problems()) == (["3e-9", "3e-9", "0"], [])


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("UPDATE audit.ledger SET delta = NULL, delta_exact = NULL", "charge 1 was edited"),
        ("UPDATE audit.budgets SET delta_exact = '1e-3'", "budget 1 was edited"),
    ],
)
def test_an_edited_delta_spends_nothing(site, edit, words):
    charge(site, "3e-9")
    site.sql(edit)
    with pytest.raises(BudgetError, match=words):
        charge(site)


@pytest.mark.parametrize(("symbol", "keys"), [("δ", {"delta": "4e-9"}), ("ε", {"epsilon": 11})])
def test_the_audit_sees_a_charge_past_the_cap_of_its_time(site, monkeypatch, symbol, keys):
    with monkeypatch.context() as patch:
        patch.setattr(
            charges,
            "check_affordable",
            lambda held, claim: read_budgets(held.connection)[claim.source],
        )
        charge(site, **keys)
    steward.set_budget("people", 100, delta="1e-6")
    assert site.problems() == [f"people was charged past its cap on {symbol}"]


def test_a_cap_lowered_below_the_spend_is_no_fault(site):
    charge(site, "3e-9", on="2024-01", period=MONTHLY, epsilon=5)
    steward.set_budget("people", 1, delta="1e-9")
    charge(site, on="2024-02", period=MONTHLY)
    assert site.problems() == []


@pytest.mark.slow
@pytest.mark.usefixtures("hasty_fits")
def test_a_warehouse_of_format_1_has_no_delta_until_it_is_given_some(tmp_path):
    site = Site.of_format(tmp_path, 1)
    assert {c["delta"] for c in steward.audit(warehouse=site.public_file).charges} == {0}
    with pytest.raises(BudgetError, match="allows no δ"):
        charge(site)
    with site.opened() as warehouse:
        charges.set_cap(warehouse, "people", Fraction(10), Fraction("1e-9"))
    site.release(method="adaptive", delta="1e-9")
    deltas = [row["delta"] for row in site.public("FROM audit.ledger ORDER BY charge_id")]
    assert (deltas, site.problems()) == ([None] * 4 + [1e-9], [])


@pytest.mark.slow
def test_the_commands(tmp_path, prefect_server):
    site = Site.create(tmp_path)
    spec = site.write_spec(delta="1e-9")
    assert "δ" not in site.cli("budget", "show")
    assert "allows no δ" in site.cli("release", spec, code=4, server=prefect_server)
    assert site.charges() == []
    site.cli("budget", "set", "people", "--shares", "other", "--delta", "1e-9", code=2)
    assert "δ cap" in site.cli("budget", "set", "people", 10, "--delta", "1e-8")
    assert "at ε=1, δ=1e-9." in site.cli("release", spec, server=prefect_server)
    assert site.cli("budget", "show", "--json")[0]["delta_left_exact"] == "9e-9"
    assert "1  1e-9  release people" in site.cli("audit", "--warehouse", site.public_file.name)
