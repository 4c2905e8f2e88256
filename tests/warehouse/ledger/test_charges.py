"""What a charge is held to, at the edges: the cap, the unit, the period and the history."""

from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pytest

from diffgen.errors import BudgetError, SpecError, UsageError
from diffgen.privacy.budget import Cost
from flows.run.jobs import release_job
from flows.run.periods import choose_span
from tests.support import MONTHLY, Site, make_spec, people
from warehouse.ledger import charges, readiness
from warehouse.ledger.charges import DateInterpretation
from warehouse.releases.publish import publish

PERSON = {"column": "person", "max_rows": 2}
DAYS = DateInterpretation()


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    site = Site.create(tmp_path_factory.mktemp("site"), people(10))
    site.sql("CREATE TABLE copy AS FROM people")
    return site


@pytest.fixture
def warehouse(site):
    with site.opened() as opened:
        yield opened


def claim_of(warehouse, source="people", on=None, **keys):
    spec = make_spec(name=source, source=source, period=on and MONTHLY, **keys)
    return release_job(spec).claim(warehouse, None, on, datetime.now(UTC))


def charge(warehouse, *arguments, **keys):
    return charges.charge(warehouse, claim_of(warehouse, *arguments, **keys), DAYS).charge_id


def test_the_cap_has_no_slack(warehouse):
    charge(warehouse, epsilon=9)
    with pytest.raises(BudgetError, match="left 1,"):
        charge(warehouse, epsilon="1.000000000000000001")
    assert charge(warehouse, epsilon=1) == 2


def test_a_claim_that_was_affordable_when_planned_is_checked_again(warehouse):
    claim = claim_of(warehouse, epsilon=6)
    charges.check_affordable(warehouse, claim)
    charge(warehouse, epsilon=5)
    with pytest.raises(BudgetError, match="asked 6, left 5"):
        charges.charge(warehouse, claim, DAYS)
    with pytest.raises(BudgetError, match="asked 6, left 5"):
        charges.charge_test(warehouse, claim, DAYS, Cost(Fraction("0.3")))
    assert len(warehouse.rows("FROM audit.ledger")) == 1


def test_periods_of_sources_that_share_a_budget_add_up(warehouse):
    """Nothing shows that a copy dates its rows as the original does."""
    charges.share(warehouse, "copy", "people")
    charge(warehouse, on="2024-01", epsilon=6)
    with pytest.raises(BudgetError, match="asked 6, left 4"):
        charge(warehouse, "copy", on="2024-02", epsilon=6)


def test_the_unit_is_one_column_for_every_source_of_a_budget(warehouse):
    charges.share(warehouse, "copy", "people")
    charge(warehouse, unit=PERSON)
    for source, unit in (("people", PERSON | {"column": "household"}), ("copy", "row")):
        with pytest.raises(SpecError, match="fixed its privacy unit as a person in person"):
            charge(warehouse, source, unit=unit)


def test_sources_that_were_charged_for_different_units_cannot_share(warehouse):
    charges.set_cap(warehouse, "copy", Fraction(5))
    charge(warehouse, unit=PERSON)
    charge(warehouse, "copy", unit="row")
    with pytest.raises(UsageError, match="different privacy units"):
        charges.share(warehouse, "copy", "people")


def test_the_period_that_is_under_way_is_refused():
    """Its label is from a minute ahead, in case the month ends during the test."""
    period, now = make_spec(period=MONTHLY).period, datetime.now(UTC)
    with pytest.raises(UsageError, match="not over yet"):
        choose_span("people", period, f"{now + timedelta(minutes=1):%Y-%m}", now)


def test_a_threshold_that_a_later_test_replaced_is_not_used_again(warehouse):
    """A backup from before a pass still holds its threshold, and `recover` brings back the rest."""
    claim = claim_of(warehouse, on="2024-01")
    used, _ = (charges.charge_test(warehouse, claim, DAYS, Cost(Fraction(1, 20))) for _ in range(2))
    readiness.keep_threshold(warehouse, readiness.Threshold(used, noise=7, tries=1))
    tests = readiness.open_tests(warehouse, claim)
    assert [test.charge_id for test in tests] == [1, 2]
    assert readiness.take_threshold(warehouse, Cost(Fraction(1)), tests) is None


def test_a_warehouse_with_another_history_as_long_as_the_public_one_spends_nothing(site):
    backup = site.path.read_bytes()
    with site.opened() as warehouse:
        charge(warehouse, epsilon=1)
    other = site.path.read_bytes()
    site.path.write_bytes(backup)
    with site.opened() as warehouse:
        charge(warehouse, epsilon=10)
        publish(warehouse)
    site.path.write_bytes(other)
    with site.opened() as warehouse, pytest.raises(BudgetError, match="different histories"):
        charge(warehouse)
