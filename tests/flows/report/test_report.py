import pandas as pd
import pytest

from tests.support import COLUMNS, Site, local_page, people

pytestmark = pytest.mark.slow

HOSTILE = ["<script>window.hacked = 1</script>", '"><img src=x onerror=window.hacked=1>', "x" * 90]


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_the_report_in_a_browser(tmp_path, browser, method):
    frame = people().assign(**{"<b>": pd.Series(HOSTILE * 1000)})
    frame.loc[frame["<b>"] == HOSTILE[0], "rich"] = "yes"
    site = Site.create(tmp_path, frame, cap=10**6)
    for _ in range(2):
        site.release(method=method, columns=COLUMNS | {"<b>": {"values": HOSTILE}}, epsilon=1000)
    site.path.unlink()
    site.cli("report", "people")

    page = local_page(browser, viewport={"width": 360, "height": 740})
    page.goto((tmp_path / "people.html").as_uri())
    assert page.locator("h2").all_inner_texts() == [
        "The guarantee",
        "The cut",
        "Distributions",
        "What the ε bought",
        "The budget over time",
        "SQL to copy",
    ]
    assert HOSTILE[0] in page.inner_text("main")
    assert page.evaluate("window.hacked") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".error").count() > 4
    assert page.locator(".wide .fill").count() == 2
    assert page.outside == []
    page.locator("button").first.click()
    assert page.evaluate("getSelection().toString()").startswith("SELECT")
    for query in page.locator("pre").all_inner_texts():
        assert site.public(query)
