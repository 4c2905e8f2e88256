"""No row is released in two periods, whatever becomes of the way in which its day is read."""

from datetime import UTC, datetime

import pytest

from diffgen.errors import DataError, UsageError
from flows import steward
from tests.folders import file
from tests.support import COLUMNS, Site
from warehouse.source_checks import period_days

pytestmark = pytest.mark.slow

NEW_YORK = {"column": "at", "every": "month", "timezone": "America/New_York"}
# This is 31 March in New York.
EDGE, ZONED_EDGE = "2025-04-01 01:30:00", "2025-04-01T01:30:00Z"


def rows(*cells):
    return "at,rich\n" + "".join(f"{cell},no\n" for cell in cells)


def count(site, month, source="t", read=None, **period):
    """At this ε the noise is zero but for a chance below 1e-100."""
    period = NEW_YORK | {"dates_never_change": True} | period
    keys = {"columns": {"rich": COLUMNS["rich"]}, "epsilon": 1000, "period": period, "read": read}
    site.release(name=source, source=source, on=month, **keys)
    return site.public(f"SELECT sum(_noisy_count) AS n FROM released.{source}")[0]["n"]


def refusal(site, *arguments, **keys):
    """It costs nothing."""
    before = site.sql("SELECT charge_id FROM audit.ledger")
    with pytest.raises(DataError, match="two periods") as raised:
        count(site, *arguments, **keys)
    assert site.sql("SELECT charge_id FROM audit.ledger") == before
    return f"{raised.value} {raised.value.details}"


def test_a_row_that_turns_the_column_into_text_moves_no_other_and_holds_no_period_back(site):
    site.load(rows(*[ZONED_EDGE] * 1000))
    assert count(site, "2025-03") == 1000
    site.load(rows(*[ZONED_EDGE] * 1000, "2025-04-10", "2025-04-11T12:00:00Z"))
    assert count(site, "2025-04") == 2
    site.load(rows(*[ZONED_EDGE] * 1000, "never", "2025-05-11T12:00:00Z"))
    assert count(site, "2025-05") == 1


def test_a_clock_that_many_rows_have_changed_to_is_refused(site):
    site.load(rows(*[ZONED_EDGE] * 1000))
    assert count(site, "2025-03") == 1000
    site.load(rows(*[ZONED_EDGE] * 980, *[EDGE] * 20, "2025-04-10", "2025-04-11T12:00:00Z"))
    assert "`since: 2025-04-03`" in refusal(site, "2025-04")
    assert count(site, "2025-04", since="2025-04-03") == 2


def test_a_rare_clock_is_refused_where_it_carries_rows_into_a_second_period(site):
    site.load(rows(*["2025-03-10 12:00:00"] * 3000, *[EDGE] * 6))
    assert count(site, "2025-04") == 6
    site.load(rows(*["2025-03-10 12:00:00"] * 3000, *[ZONED_EDGE] * 6))
    assert "gained or lost an offset" in refusal(site, "2025-03")
    assert count(site, "2025-02") == 0


def test_a_steady_share_of_another_clock_is_no_change(site):
    site.load(rows(*["2025-03-10 12:00:00"] * 3000, *["2025-04-01T12:00:00Z"] * 20))
    assert (count(site, "2025-03"), count(site, "2025-04")) == (3000, 20)
    site.load(rows(*["2025-03-10 12:00:00"] * 3000, "2025-05-10 12:00:00"))
    assert count(site, "2025-05") == 1


def test_a_rare_clock_does_not_hide_that_all_rows_change_to_it(site):
    strays = ["2025-03-15T12:00:00Z"] * 6
    site.load(rows(*[EDGE] * 3000, *strays))
    assert count(site, "2025-04") == 3000
    site.load(rows(*[ZONED_EDGE] * 3000, *strays, "2025-03-15"))
    assert "are now zoned" in refusal(site, "2025-03")


def test_instants_have_one_day_as_text_and_as_a_type(site):
    site.load(rows(ZONED_EDGE, ZONED_EDGE))
    assert count(site, "2025-03") == 2
    site.load(rows(ZONED_EDGE, ZONED_EDGE, "2025-04-01T04:00:00Z"), text=("at",))
    assert count(site, "2025-04") == 1


@pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "control"])
def test_times_that_lose_their_zone(site, monkeypatch, guarded):
    site.load(rows(ZONED_EDGE, ZONED_EDGE))
    assert count(site, "2025-03") == 2
    site.load(rows(EDGE, EDGE, "2025-04-03 00:00:00"))
    if not guarded:
        monkeypatch.setattr(period_days, "_is_another_clock", lambda *_: False)
        assert count(site, "2025-04") == 3
        return
    assert "were zoned, and are now written" in refusal(site, "2025-04")
    assert "2025-04-03" in refusal(site, "2025-04", since="2025-04-02")
    assert count(site, "2025-04", since="2025-04-03") == 1
    assert "2025-04-03" in site.public("FROM audit.releases WHERE version = 2")[0]["advice"]
    assert count(site, "2025-05", since="2025-04-03") == 0
    with pytest.raises(UsageError, match="lies before `since"):
        count(site, "2025-02", since="2025-04-03")


def test_a_column_that_mixes_clocks_goes_on_while_it_stays_so(site):
    site.load(rows(ZONED_EDGE, "2025-03-10", "2025-04-11T12:00:00Z"))
    assert (count(site, "2025-03"), count(site, "2025-04")) == (2, 1)


def test_dates_that_gain_a_time_of_day_go_on(site):
    site.load(rows("2025-03-31", "2025-04-01"))
    assert count(site, "2025-03") == 1
    site.load(rows(EDGE), mode="append")
    assert count(site, "2025-04") == 2


def test_another_date_order_is_refused_whatever_since_says(site):
    site.load(rows("04/03/2025", "04/03/2025"), date_order="dmy")
    assert count(site, "2025-03") == 2
    site.load(rows("04/03/2025", "04/03/2025", "04/14/2025"))
    assert "was dmy, and is now mdy" in refusal(site, "2025-04", since="2025-04-03")
    site.load(rows("2025-03-04", "2025-03-04", "2025-04-14"))
    assert count(site, "2025-04") == 1


def test_a_folder_that_is_written_again_with_zones(site):
    site.cli("budget", "set", "t", "1000", "--external")
    read, moment = {"parquet": site.folder / "t.parquet"}, datetime(2025, 4, 1, 1, 30)
    file(at=moment, rich="no")(read["parquet"])
    assert count(site, "2025-04", read=read) == 1
    file(at=moment.replace(tzinfo=UTC), rich="no")(read["parquet"])
    assert "were written, and are now zoned" in refusal(site, "2025-03", read=read)


@pytest.fixture
def old(tmp_path):
    """Format 1 released April 2025 of each source, and spent all of that month's budget."""
    return Site.of_format(tmp_path, 1, "periods")


@pytest.mark.parametrize("source", ["dates", "instants", "local"])
def test_an_upgrade_that_moves_no_row_asks_for_nothing(old, source):
    assert count(old, "2025-03", source) + old.public(
        f"SELECT sum(_noisy_count) AS n FROM released.{source}_v1"
    )[0]["n"] == len(old.sql(f"FROM {source}"))


@pytest.mark.parametrize("source", ["offsets", "reloaded", "lake"])
def test_an_upgrade_that_could_move_a_row_is_refused(old, source):
    read = {"parquet": old.folder / "lake.parquet"} if source == "lake" else None
    if read:
        file(at=datetime(2025, 4, 1, 1, 30), rich="no", int96=True)(read["parquet"])
    assert "`since: 2025-05-03`" in refusal(old, "2025-03", source, read)
    assert count(old, "2025-05", source, read, since="2025-05-03") == 0


def test_offsets_that_format_1_ignored_may_not_vanish(old):
    old.load(rows("2025-05-01 03:30:00", "2025-05-02"), "local")
    assert "`since: 2025-05-03`" in refusal(old, "2025-05", "local")


@pytest.fixture
def loads(tmp_path):
    """Format 1 loaded 04/03/2025 as dmy, and released March of a view and of a renamed table.

    It also loaded `amounts` from commas, with 1.234 beside "1.234,5".
    """
    return Site.of_format(tmp_path, 1, "loads")


@pytest.mark.parametrize(("source", "table"), [("viewed", "t"), ("renamed", "renamed")])
def test_the_date_order_of_format_1_is_remembered(loads, source, table):
    steward.share_budget("t", "viewed", warehouse=loads.path)
    assert count(loads, "2025-02", source) == 0
    loads.load(rows("04/03/2025", "04/03/2025", "04/14/2025"), table)
    assert "was dmy, and is now mdy" in refusal(loads, "2025-04", source)


def test_a_style_that_format_1_took_from_one_row_is_in_doubt(loads):
    columns = {"x": {"type": "real", "min": 0, "max": 2000}, "rich": COLUMNS["rich"]}
    with pytest.raises(DataError, match="--decimal"):
        loads.release(name="amounts", source="amounts", columns=columns)


def test_a_first_year_of_format_1_is_remembered_where_no_order_was_needed(loads):
    loads.sql(
        """UPDATE private.loads SET reading = replace(
            replace(reading, '"style": "dmy"', '"style": null'),
            '"first_year": null', '"first_year": 1920')"""
    )
    steward.share_budget("t", "viewed", warehouse=loads.path)
    loads.load(rows("04/03/25", "14/03/25"), first_year=1950, date_order="dmy")
    assert "was 1920, and is now 1950" in refusal(loads, "2025-04", "viewed")
