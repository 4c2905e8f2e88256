"""A series is charged once, and nothing gives it more than its parts."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pytest
from click.testing import CliRunner

from diffgen import Spec
from diffgen.errors import BudgetError, DataError, DiffgenError, UsageError
from flows import steward
from flows.cli.main import cli
from flows.run.backlog import find_backlog
from flows.run.callbacks import using_callbacks
from flows.run.jobs import query_job, release_job
from tests import families
from tests.support import COLUMNS, MONTHLY, STAGES, Site, make_spec
from warehouse.ledger import chain

pytestmark = pytest.mark.usefixtures("hasty_fits")

PERSON = {"unit": {"column": "person"}}
THREE = {"epsilon": 3, "series": 3}
GAUSSIAN = THREE | {"delta": "1e-7", "method": "adaptive", "replicates": 0, "label": None}
GAUSSIAN["columns"] = {name: COLUMNS[name] for name in ("job", "rich")}
# At this ε the readiness test passes every month that has rows, and stops every other.
TESTED = GAUSSIAN | PERSON | {"epsilon": 3000, "period": MONTHLY, "min_rows": 10}


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    return Site.create(tmp_path_factory.mktemp("site"), cap=10_000, delta="1e-6")


def budget(site, warehouse=None):
    (described,) = steward.budgets(warehouse=warehouse or site.path)
    return described


def left(site):
    return [series["parts_left"] for series in budget(site)["series"]]


def printed(site, *words):
    return CliRunner().invoke(cli, [*words, "--warehouse", str(site.path)]).output


@pytest.mark.parametrize("terms", [THREE, GAUSSIAN], ids=["pure", "zCDP"])
def test_one_charge_pays_for_equal_parts_and_no_more(site, terms):
    steward.set_budget("people", 3, delta="1e-7", warehouse=site.path)
    parts = [site.release(**terms)["series"] for _ in range(3)]
    assert [(own["part"], own["parts_left"]) for own in parts] == [(1, 2), (2, 1), (3, 0)]
    assert (site.charges(), site.problems()) == (["3"], [])
    spent = "SELECT sum(epsilon) AS e, coalesce(sum(rho), 0) AS rho FROM audit.steps"
    each = {"e": 1, "rho": (parts[0]["rho"] or 0) / 3}
    assert site.public(f"{spent} GROUP BY release_id") == [pytest.approx(each)] * 3
    with pytest.raises(
        BudgetError, match=r"no part left.*budget renew people.*budget set people 6"
    ):
        site.release(**terms)
    assert budget(site, site.public_file)["series"] == budget(site)["series"]


def test_the_commands_and_the_report_show_what_is_left(site):
    site.release(**GAUSSIAN)
    assert "has 2 of its 3 parts left" in printed(site, "budget", "show")
    assert "part 1 of 3" in printed(site, "audit")
    page = steward.report("people", site.folder / "r.html", warehouse=site.path).read_text()
    assert "for a series of 3. This is part 1, and 2 are left" in page
    steward.export_all("people", site.folder / "all", warehouse=site.path)
    package = json.loads((site.folder / "all" / "datapackage.json").read_text())
    assert "for all 3 releases of its series" in package["privacy"]["guarantee"]


@pytest.mark.parametrize("edit", [{"series": 30}, {"series": 2}, {"epsilon": 9}, {"delta": None}])
def test_an_edited_spec_is_refused_until_it_is_put_back(site, edit):
    site.release(**GAUSSIAN)
    with pytest.raises(BudgetError, match="To use the 2 left, put"):
        site.release(**GAUSSIAN | edit)
    assert site.release(**GAUSSIAN | {"columns": COLUMNS})["series"]["part"] == 2


def test_a_renewal_ahead_of_time_loses_no_part_and_allows_one_series(site):
    two = {"epsilon": 3, "series": 2}
    with pytest.raises(UsageError, match="No series of 'people' has begun"):
        steward.renew_series("people", warehouse=site.path)
    site.release(**two)
    for _ in range(2):
        assert "It is renewed" in printed(site, "budget", "renew", "People")
    paid = [site.release(**two)["series"] for _ in range(3)]
    assert [(own["charge_id"], own["part"]) for own in paid] == [(1, 2), (2, 1), (2, 2)]
    with pytest.raises(BudgetError, match="no part left"):
        site.release(**two)
    assert (site.charges(), site.problems()) == (["3", "3"], [])
    assert (budget(site)["cap"], budget(site)["delta_cap"]) == (10_000, 1e-6)


def test_a_renewed_series_is_still_held_to_the_cap_and_ends_the_old_one(site):
    steward.set_budget("people", 4, warehouse=site.path)
    site.release(**THREE)
    assert "budget set people 6" in steward.renew_series("people", warehouse=site.path)["notes"][0]
    with pytest.raises(BudgetError, match="refused a new series: asked 2, left 1"):
        site.release(epsilon=2, series=5)
    planned = steward.plan(make_spec(epsilon=1, series=5), warehouse=site.path)
    with using_callbacks(on_message=(said := []).append):
        site.release(epsilon=1, series=5)
    assert "gives up the last one's parts: 2 unused" in planned["notes"][-1] in said[0]
    assert left(site) == [0, 4]
    with pytest.raises(BudgetError, match="To use the 4 left"):
        site.release(**THREE)


def test_a_retry_and_a_key_take_no_part_but_a_crash_keeps_its_own(site):
    job = release_job(make_spec(method="paper", **THREE))
    site.run(job, STAGES[:3], key="k")
    second = site.run(job, key="k")
    third = site.run(job, flow_run_id="run")
    again = site.run(job, key="k"), site.run(job, flow_run_id="run")
    assert [own["series"]["part"] for own in (second, third, *again)] == [2, 3, 2, 3]
    (charge,) = steward.audit(warehouse=site.path).charges
    assert [own["status"] for own in charge["parts"]] == ["abandoned", "published", "published"]
    assert len({row["request_tag"] for row in site.public("FROM audit.releases")}) == 2


def test_a_missed_run_is_not_served_an_older_part_than_the_one_that_stood_in(site):
    job, due = release_job(make_spec(method="paper", **THREE)), datetime.now(UTC) - timedelta(1)
    site.run(job)
    site.run(job, STAGES[:3], once=True, flow_run_id="first", scheduled_for=due)
    with pytest.raises(BudgetError, match="left part 2 of charge 1 abandoned"):
        site.run(job, once=True, flow_run_id="second", scheduled_for=due)


def test_a_restored_backup_gets_no_part_back(site):
    site.release(**THREE)
    backup = shutil.copy(site.path, site.folder / "backup")
    site.release(STAGES[:3], **THREE)
    site.release(**THREE, approval="required")
    shutil.copy(backup, site.path)
    with pytest.raises(BudgetError, match="cannot be trusted"):
        site.release(**THREE)
    steward.recover(warehouse=site.path)
    with pytest.raises(BudgetError, match="no part left"):
        site.release(**THREE)


def test_a_deleted_part_stops_all_spending(site):
    site.release(**THREE)
    site.sql("DELETE FROM audit.parts")
    with pytest.raises(BudgetError, match="part 1 was removed"):
        site.release(**THREE)
    steward.recover(warehouse=site.path)
    assert site.release(**THREE)["series"]["part"] == 2


FORGERIES = {
    "UPDATE audit.parts SET part = 4 WHERE part = 2": "none of the parts that were charged",
    "UPDATE audit.parts SET part = 1": "drawn on more than once",
    "UPDATE audit.parts SET rho_exact = '0.1' WHERE part = 2": "more than an equal part",
    "UPDATE audit.ledger SET series = 4": "more than an equal part",
    "UPDATE audit.ledger SET rho_exact = '1'": "more to divide than was charged",
    "UPDATE audit.ledger SET period_start = '2024-01-01', period_end = '2024-02-01'": "all time",
    "UPDATE audit.releases SET part = 1": "no part of its own",
    "UPDATE audit.releases SET part = NULL WHERE part = 2": "no part of its own",
    "UPDATE audit.parts SET is_test = true WHERE part = 2": "no part of its own",
    "UPDATE audit.steps SET rho_exact = '0.01'": "spend more than its part",
    "UPDATE audit.steps SET rho_exact = NULL WHERE step = 1": "spend more than its part",
    "UPDATE audit.steps SET delta_exact = '1e-9' WHERE step = 1": "spends a δ",
}


def test_the_audit_needs_no_chain_to_see_too_much_taken(site, monkeypatch):
    """As if whoever forged the tables had chained them anew."""
    for _ in range(2):
        site.release(**GAUSSIAN)
    monkeypatch.setattr(chain, "breaks", lambda *_: [])
    sound = site.path.read_bytes()
    assert site.problems() == []
    for forgery, problem in FORGERIES.items():
        site.sql(forgery)
        assert any(problem in found for found in site.problems()), forgery
        site.path.write_bytes(sound)


def test_a_late_month_takes_no_part_and_its_tries_share_one_test(site):
    for month in ("2024-07", "2024-07", "2024-08"):
        with pytest.raises(DataError, match="further tries are free"):
            site.release(on=month, **TESTED)
    assert (site.charges(), left(site)) == (["3000"], [3])
    for month in (1, 2, 3):
        site.release(on=f"2024-0{month}", **TESTED)
    uses = site.public(
        "SELECT list(is_test ORDER BY entry) AS t, sum(rho) AS rho FROM audit.parts GROUP BY part"
    )
    assert (
        uses
        == [{"t": [True, False], "rho": pytest.approx(budget(site)["series"][0]["rho"] / 3)}] * 3
    )
    assert (site.sql("FROM private.thresholds"), site.problems()) == ([], [])


def test_lost_thresholds_are_paid_from_what_is_left_of_the_part(site):
    for _ in range(3):
        with pytest.raises(DataError, match="still there to release"):
            site.release(on="2024-07", **TESTED)
        site.sql("DELETE FROM private.thresholds")
    assert site.release(on="2024-01", **TESTED)["series"]["part"] == 1
    (drawn,) = site.public("FROM audit.parts WHERE NOT is_test")
    assert (Fraction(drawn["epsilon_exact"]), site.problems()) == (1000 * Fraction("0.95") ** 4, [])


@pytest.mark.parametrize("stages", [STAGES[:3], STAGES[:-1]], ids=["charged", "stored"])
def test_a_part_is_anchored_before_its_draw_even_in_a_first_run(site, stages):
    backup = shutil.copy(site.path, site.folder / "backup")
    site.release(stages, **THREE)
    shutil.copy(backup, site.path)
    with pytest.raises(BudgetError, match="cannot be trusted"):
        site.release(**THREE)
    steward.recover(warehouse=site.path)
    assert site.release(**THREE)["series"]["part"] == 2


def test_no_part_is_taken_while_the_public_file_cannot_be_written(site):
    (obstacle := site.folder / "warehouse.public.d").touch()
    with pytest.raises(DiffgenError, match="No ε was spent"):
        site.release(**THREE)
    obstacle.unlink()
    assert site.release(**THREE)["series"]["part"] == 1


def test_no_generation_stays_whose_age_would_time_the_draw(site):
    site.release(**THREE)
    assert len(list(site.folder.glob("warehouse.public.d/*/"))) == 1


def test_a_spec_that_lost_its_series_is_not_charged_whole(site):
    site.release(**THREE)
    steward.renew_series("people", warehouse=site.path)
    with pytest.raises(BudgetError, match="Put `series` back"):
        site.release(epsilon=3)
    assert site.charges() == ["3"]


def test_a_schedule_knows_the_periods_that_parts_released(site):
    keys = THREE | PERSON | {"period": MONTHLY}
    site.release(on="2024-01", **keys)
    site.release(STAGES[:3], on="2024-02", **keys)
    first, last = (datetime(2024, month, 2, tzinfo=UTC) for month in (2, 4))
    owed = find_backlog(make_spec(**keys), first, last, site.path)
    assert [(own.span.label, own.abandoned) for own in owed] == [("2024-02", 1), ("2024-03", 0)]


def test_with_rows_as_units_a_series_covers_every_period(site):
    steward.set_budget("people", 3, warehouse=site.path)
    site.release(on="2024-01", period=MONTHLY, **THREE)
    with pytest.raises(BudgetError, match="left 0"):
        site.release(on="2024-05", period=MONTHLY, name="other")


def test_a_query_on_the_spec_has_a_charge_of_its_own(site):
    site.release(**GAUSSIAN)
    receipt = site.run(query_job(make_spec(**GAUSSIAN).with_epsilon("0.5"), "job", []))
    assert ("series" in receipt, site.charges(), left(site)) == (False, ["3", "0.5"], [2])


def test_a_version_of_a_series_can_be_evaluated(site):
    for _ in range(2):
        site.release(**THREE)
    assert steward.evaluate("people", version=1, warehouse=site.path)["version"] == 1


def test_the_plan_gives_the_gain_or_says_that_there_is_none(site):
    def planned(**keys):
        return steward.plan(make_spec(epsilon=3, series=12, **keys), warehouse=site.path)

    with_delta, pure = planned(delta="1e-7"), planned()
    assert with_delta["series"]["gain"] > 2
    assert "times narrower than under an even split" in with_delta["notes"][0]
    assert sum(step["rho"] for step in with_delta["steps"]) == pytest.approx(
        with_delta["series"]["rho"] / 12
    )
    assert (pure["series"]["gain"], "gains nothing" in pure["notes"][0]) == (1, True)
    assert Fraction(pure["budget"]["left_after"]) == 9997
    site.release(epsilon=3, series=12)
    after = planned()["budget"]
    assert (after["left_after"], after["next_part"], after["runs_that_fit"]) == ("9997", 2, 11)
    assert "would be refused" in planned(delta="1e-7")["notes"][-1]
    assert "take part 2 of 12" in printed(
        site, "plan", str(site.folder / site.write_spec(epsilon=3, series=12))
    )


@pytest.mark.slow
def test_related_tables_in_a_series(tmp_path):
    site = families.site_with(tmp_path, families.tables(600))
    steward.set_budget("homes", 100, delta="1e-7", warehouse=site.path)
    keys = families.document(epsilon=40, delta="1e-7", series=3)
    for _ in range(2):
        receipt = site.run(release_job(Spec.from_dict(keys)))
    assert sum(step["rho"] for step in receipt["steps"]) == pytest.approx(
        receipt["series"]["rho"] / 3
    )
    assert (site.charges(), site.problems()) == (["40"], [])
    alone = Spec.from_dict(keys).root_alone()
    with pytest.raises(BudgetError, match="other related tables"):
        site.run(release_job(alone))
