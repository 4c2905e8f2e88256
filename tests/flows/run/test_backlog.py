"""Periods that a schedule owes, `min_rows`, and runs that were missed."""

from datetime import UTC, datetime, timedelta

import pytest

from diffgen.errors import BudgetError, DataError, DiffgenError, SpecError
from flows import steward
from flows.run.backlog import find_backlog, work_through
from flows.run.cron import check_schedule, last_due
from flows.run.jobs import query_job, release_job
from flows.run.messages import budget_left
from flows.run.stored_versions import take_unannounced
from tests.support import COLUMNS, MONTHLY, STAGES, Site, as_receipt, make_spec


def on(day):
    return datetime.fromisoformat(day).replace(tzinfo=UTC)


def monthly(**keys):
    return make_spec(**{"method": "paper", "period": MONTHLY} | keys)


def owed(site, spec, day):
    return [each.span.label for each in find_backlog(spec, on(day), on(day), site.path)]


def scheduled(site, spec, day):
    return work_through(
        find_backlog(spec, on(day), on(day), site.path),
        lambda period: as_receipt(
            site.run(release_job(spec), period=period, once=True, scheduled_for=on(day))
        ),
    )


def test_every_period_since_the_first_run_is_released_oldest_first_and_once(site):
    spec = monthly()
    assert [r.period for r in scheduled(site, spec, "2024-03-02").receipts] == ["2024-02"]
    site.release(period=MONTHLY, on="2024-04", approval="required")
    steward.reject("people", by="o", warehouse=site.path)
    site.run(query_job(spec, "job"), period="2024-05")
    made = scheduled(site, spec, "2024-07-02").receipts
    assert [(r.period, r.version) for r in made] == [("2024-03", 3), ("2024-05", 4), ("2024-06", 5)]
    (again,) = scheduled(site, spec, "2024-07-03").receipts
    assert (again.period, again.charged) == ("2024-06", False)


def test_a_late_load_holds_up_nothing_and_is_picked_up(site):
    spec = monthly(min_rows=200, epsilon=100)
    steward.set_budget("people", 100, warehouse=site.path)
    site.sql(
        "CREATE TABLE late AS FROM people WHERE seen_on BETWEEN '2024-02-03' AND '2024-02-29';"
        "DELETE FROM people WHERE seen_on IN (SELECT seen_on FROM late)"
    )
    error = scheduled(site, spec, "2024-03-02").error()
    assert (type(error), site.charges()) == (DataError, ["5"])
    assert "too few rows for 2024-02" in str(error)
    tally = scheduled(site, spec, "2024-04-02")
    assert ([r.period for r in tally.receipts], list(tally.failures)) == (["2024-03"], ["2024-02"])
    assert "2024-02 is not released" in str(tally.error())
    site.sql("INSERT INTO people FROM late")
    tally = scheduled(site, spec, "2024-05-02")
    assert ([r.period for r in tally.receipts], tally.error()) == (["2024-02", "2024-04"], None)


def test_min_rows_is_exact_and_stays_private(site):
    with pytest.raises(DataError) as stop:
        site.release(min_rows=3001)
    assert "It holds 3,000" in stop.value.details
    assert "3,00" not in str(stop.value)
    assert "300" not in str(stop.value)
    site.release(min_rows=3000, key="k")
    assert "min_rows" not in site.public("FROM audit.releases")[0]["spec"]
    assert not site.release(min_rows=10, key="k")["charged"]


@pytest.mark.parametrize(
    ("min_rows", "words"), [(0, "charged for pure noise"), (None, "with a chance of 99.99%")]
)
def test_check_names_an_empty_period_and_what_a_run_would_do(site, min_rows, words):
    passed = steward.check(monthly(min_rows=min_rows), period="2023-05", warehouse=site.path)
    assert (passed.period, passed.rows) == ("2023-05", 0)
    assert words in passed.notes[0]


def test_a_period_outside_the_specs_dates_is_refused_for_free(site):
    dated = COLUMNS | {"seen_on": {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}}
    error = scheduled(site, monthly(columns=dated), "2026-12-02").error()
    assert (type(error), site.charges()) == (SpecError, [])


def test_a_fault_stops_the_run_and_is_paid_for_twice_at_most(site, monkeypatch):
    spec = monthly()
    owed(site, spec, "2024-02-02")
    with monkeypatch.context() as patch:
        patch.setattr("flows.run.jobs.release.ReleaseJob.draw", lambda *_: 1 / 0)
        for _ in range(2):
            assert type(scheduled(site, spec, "2024-04-02").error()) is DiffgenError
    assert len(site.charges()) == 2
    tally = scheduled(site, spec, "2024-04-02")
    assert [r.period for r in tally.receipts] == ["2024-02", "2024-03"]
    assert type(tally.failures["2024-01"]) is BudgetError


def test_since_or_another_length_of_period_lets_old_ones_go(site):
    assert owed(site, monthly(), "2024-02-02") == ["2024-01"]
    later = monthly(period=MONTHLY | {"since": "2024-03-10"})
    assert owed(site, later, "2024-05-02") == ["2024-03", "2024-04"]
    assert owed(site, monthly(period=MONTHLY | {"every": "week"}), "2024-05-02") == ["2024-W17"]


def test_a_run_of_long_ago_does_not_move_the_schedules_start(site):
    assert owed(site, monthly(), "2024-05-02") == ["2024-04"]
    assert owed(site, monthly(), "2024-02-02") == []
    assert owed(site, monthly(), "2024-06-02") == ["2024-04", "2024-05"]


def test_missed_runs_pay_once_for_a_fault(site):
    job, due = release_job(make_spec(method="paper")), datetime.now(UTC) - timedelta(1)
    site.run(job, STAGES[:3], once=True, flow_run_id="first", scheduled_for=due)
    with pytest.raises(BudgetError, match="left charge 1 abandoned"):
        site.run(job, once=True, flow_run_id="second", scheduled_for=due)
    assert site.run(job, once=True, flow_run_id="first", scheduled_for=due)["charged"]


def test_without_a_period_missed_runs_become_one(site):
    job, now = release_job(make_spec(method="paper")), datetime.now(UTC)
    for days in (3, 2, 1):
        site.run(job, once=True, flow_run_id=str(days), scheduled_for=now - timedelta(days))
    assert site.charges() == ["1"]
    assert site.run(job, once=True, flow_run_id="next")["charged"]


def test_a_retry_gets_its_own_versions_though_later_ones_exist(site):
    spec = make_spec(method="paper", period=MONTHLY)
    for month, run in ((1, "early"), (2, "ours"), (3, "ours"), (2, "correction")):
        site.run(release_job(spec), period=f"2024-0{month}", flow_run_id=run)
    backlog = find_backlog(spec, on("2024-02-02 06:00"), on("2024-04-02 06:00"), site.path, "ours")
    assert [(own.span.label, own.abandoned) for own in backlog] == [("2024-02", 0), ("2024-03", 0)]
    for run, version in (("ours", 2), ("another", 4)):
        served = site.run(release_job(spec), period="2024-02", once=True, flow_run_id=run)
        assert (served["version"], served["charged"]) == (version, False)


def test_the_budget_left_says_which_period_it_is_for(tmp_path):
    site = Site.create(tmp_path, cap=1)
    budget = site.release(period=MONTHLY, on="2024-02")["budget"]
    assert budget_left(budget) == "Budget left: 0 for 2024-02, and 1 for 2024-03."
    (tmp_path / "b").mkdir()
    person = {"column": "person", "max_rows": 1}
    budget = Site.create(tmp_path / "b").release(period=MONTHLY, on="2024-02", unit=person)[
        "budget"
    ]
    assert budget_left(budget) == "Budget left: 9, for all periods together."


def test_each_change_of_status_is_news_once(site):
    def news():
        with site.opened() as warehouse:
            return [(r.version, r.status) for r in take_unannounced(warehouse)]

    site.release(STAGES[:-1], key="k")
    site.release(key="k")
    assert news() == [(1, "published")]
    site.release(key="k")
    site.release(approval="required")
    assert news() == [(2, "held")]
    steward.approve("people", by="o", warehouse=site.path)
    assert (news(), news()) == ([(2, "published")], [])


@pytest.mark.parametrize(
    "line", ["0 0 6 * * *", "0 6 LW * *", "0 6 * * 5L", "0 0 30 2 *", "@never"]
)
def test_check_refuses_a_cron_line_that_prefect_would_not_run_as_meant(site, line):
    with pytest.raises(SpecError, match="schedule"):
        steward.check(make_spec(schedule=line), warehouse=site.path)


@pytest.mark.parametrize(
    ("line", "last"), [("@monthly", "2024-05-31 22:00"), ("0 6 2 * *", "2024-05-02 04:00")]
)
def test_when_the_last_run_fell_due(line, last):
    spec = make_spec(schedule={"cron": line, "timezone": "Europe/Paris"})
    check_schedule(spec.name, spec.schedule)
    assert last_due(spec.schedule, on("2024-06-01 12:00")) == on(last)
