import pandas as pd
import pytest

from flows import steward
from tests.flows.report.reading import assert_as_asked, assert_as_queried, choose, unfold
from tests.support import COLUMNS, STAGES, Site, local_page, people

pytestmark = pytest.mark.slow

HOSTILE = ["<script>window.hacked = 1</script>", '"><img src=x onerror=window.hacked=1>', "x" * 90]


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_the_report_in_a_browser(tmp_path, browser, method):
    frame = people().assign(**{"<b>": pd.Series(HOSTILE * 1000)})
    frame.loc[frame["<b>"] == HOSTILE[0], "rich"] = "yes"
    site = Site.create(tmp_path, frame, cap=10**6)
    for each in ("paper", method):
        site.release(
            method=each,
            columns=COLUMNS | {"<b>": {"values": HOSTILE}},
            epsilon=1000,
            totals=[{"of": "gain", "by": ["<b>"]}],
            rules=[f"age > 1 OR \"<b>\" = '{HOSTILE[0]}'"],
        )
    site.path.unlink()
    site.cli("report", "people")

    page = local_page(browser, viewport={"width": 360, "height": 740})
    page.goto((tmp_path / "people.html").as_uri())
    assert page.locator("h2").all_inner_texts() == [
        "Figures by group",
        "Sums",
        "SQL to copy",
        "What this is",
        "What was left out",
        "The guarantee",
        "How it was made",
    ]
    unfold(page)
    assert HOSTILE[0] in page.inner_text("main")
    assert page.evaluate("window.hacked") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".error").count() > 4
    assert page.locator(".wide .fill").count() == 2
    assert page.outside == []

    has_margins = site.public("FROM audit.releases ORDER BY version")[-1]["margin_factor"]
    for view in (("Counts", "<b>", "rich"), ("Shares", "rich", "<b>")):
        choose(page, *view)
        (assert_as_asked if has_margins else assert_as_queried)(page, site)
    page.locator("#map").click()
    assert page.input_value("#across") != "4"
    assert page.evaluate("window.hacked") is None
    page.get_by_role("link", name="SQL").click()
    assert page.locator("#sql").bounding_box()["y"] < 100
    page.locator("button").first.click()
    assert page.evaluate("getSelection().toString()").startswith("SELECT")
    for query in page.locator("pre:not(#ask-command)").all_inner_texts():
        assert site.public(query)


def test_the_budget_under_periods_and_an_abandoned_charge(site):
    def page():
        return steward.report("people", site.folder / "page.html", warehouse=site.path).read_text()

    site.release()
    assert "<b>abandoned</b>" not in page()
    assert "each period has the cap to itself" not in page()
    keys = {"period": {"column": "seen_on", "every": "month", "dates_never_change": True}}
    keys |= {
        "columns": COLUMNS | {"seen_on": {"type": "date", "min": "2024-01-01", "max": "2024-06-30"}}
    }
    site.release(STAGES[:3], on="2024-01", **keys)
    site.release(on="2024-02", **keys)
    assert page().count("<b>abandoned</b>") == 1
    for words in (
        "each period has the cap to itself",
        "low_date",
        "people_periods_rows",
        "Dates from 2024-01-01 to 2024-06-30",
    ):
        assert words in page()
