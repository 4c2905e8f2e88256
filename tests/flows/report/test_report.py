import pandas as pd
import pytest

from flows import steward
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
        "What this is",
        "What was left out",
        "What it can answer",
        "SQL to copy",
        "Sums",
        "Distributions",
        "The guarantee",
        "The cut",
        "What the ε bought",
        "The budget over time",
    ]
    assert HOSTILE[0] in page.inner_text("main")
    assert page.evaluate("window.hacked") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".error").count() > 4
    assert page.locator(".wide .fill").count() == 2
    assert page.outside == []

    page.select_option("#down", "<b>")
    page.select_option("#across", "rich")
    verdict = site.public("FROM released.people_links WHERE column_a = 'rich'")[0]["verdict"]
    assert page.locator("[data-verdict]:visible b").inner_text() == f"{verdict}."
    if verdict == "kept":
        shown = [
            int(n.replace(",", "")) for n in page.locator("#cross-tab td.number").all_inner_texts()
        ]
        assert sorted(filter(None, shown)) == sorted(
            r["n"] for r in site.public(page.inner_text("#pair-sql"))
        )
    assert verdict == "kept" or method == "paper"
    page.locator("#map").click()
    assert page.input_value("#down") != "<b>"
    assert page.evaluate("window.hacked") is None
    page.get_by_role("link", name="SQL").click()
    assert page.locator("#sql").bounding_box()["y"] < 100
    page.locator("button").first.click()
    assert page.evaluate("getSelection().toString()").startswith("SELECT")
    for query in page.locator("pre").all_inner_texts():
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
        "Dates from 2024-01-01 to 2024-06-30",
    ):
        assert words in page()
