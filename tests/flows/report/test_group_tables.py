"""The report's counts, shares and means, in a browser, against what their SQL gives."""

import math

import numpy as np
import pytest

from diffgen import Release
from diffgen.schema import limits
from diffgen.synthesis.chunks import StoredChunk
from flows.report import group_tables
from tests.flows.report.reading import (
    PHONE,
    assert_as_asked,
    assert_as_queried,
    choose,
    open_report,
    shown_lines,
)
from tests.support import COLUMNS, Site, people

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("hasty_fits")]

TOWNS = [f"town's {i}" for i in range(30)]
DAYS = {"type": "date", "min": "2024-01-01", "max": "2024-06-30"}
MORE = {
    "town": {"values": TOWNS, "missing": ["n/a"]},
    "seen_on": DAYS,
    "order": {"values": [1, 2, 3]},
}
ADAPTIVE = {"method": "adaptive", "columns": COLUMNS | MORE, "epsilon": 10, "replicates": 5}
VIEWS = [
    ("Counts", "town"),
    ("Shares", "town"),
    ("Counts", "town", "age"),
    ("Shares", "town", "job"),
    ("Shares", "order", "gain"),
    ("Counts", "seen_on", "town"),
    ("Mean of gain", "town"),
    ("Mean of age", "gain"),
]


@pytest.fixture
def towns(tmp_path):
    """Most towns have just a few rows. The column `order` has the name of a keyword."""
    rng, shares = np.random.default_rng(2), 1 / np.arange(1, 32) ** 1.5
    frame = people().assign(
        town=rng.choice([None, *TOWNS], 3000, p=shares / shares.sum()),
        order=rng.integers(1, 4, 3000),
        w=rng.integers(1, 60, 3000),
    )
    return Site.create(tmp_path, frame, cap=100)


def asked(page, site, views=VIEWS):
    figures = []
    for view in views:
        choose(page, *view)
        figures += assert_as_asked(page, site)
    assert page.errors == []
    return figures


def test_each_figure_and_margin_is_what_ask_gives(towns, browser):
    towns.release(**ADAPTIVE)
    page = open_report(browser, towns)
    (release,) = towns.public("FROM audit.releases")
    assert page.inner_text("#verdict") == release["verdict"].replace("`", "")
    assert page.locator("#verdict").bounding_box()["y"] < 250
    figures = asked(page, towns)
    assert (0, release["empty_margin"]) in figures
    assert any(0 < margin < value / 2 for value, margin in figures if value)

    choose(page, "Counts", "town", "age")
    drowned = page.locator("#cross-tab td:has(.drowned)").first
    looks = """(cell) => [getComputedStyle(cell).backgroundImage,
        getComputedStyle(cell.querySelector(".drowned span"), "::before").content]"""
    hatching, bracket = drowned.evaluate(looks)
    assert ("gradient" in hatching, bracket) == (True, '"("')
    assert "noise drowns" in page.inner_text("#legend")
    choose(page, "Counts", "rich")
    assert page.locator("#cross-tab .drowned").count() == 0
    assert page.locator("#legend:visible, [data-doubt]:visible").count() == 0
    assert "no margin" not in page.text_content("main")


def test_a_pair_that_was_never_measured_is_marked(towns, browser):
    towns.release(method="paper", columns=COLUMNS | MORE, specializations=1, replicates=5)
    page = open_report(browser, towns)
    doubts = page.evaluate("data.doubts")
    names = page.locator("#down option").all_inner_texts()
    pair = next(key for key, doubt in doubts.items() if doubt == "unmeasured")
    choose(page, "Counts", *(names[int(place)] for place in reversed(pair.split(","))))
    assert "never measured" in page.inner_text("[data-doubt]:visible")


def test_a_group_that_a_replicate_lacks(towns, browser, monkeypatch):
    stored_chunks = Release.stored_chunks

    def without_cooks_in_the_first(release):
        for ((rows, copies, heaped),) in stored_chunks(release):
            is_lost = np.outer(rows["job"] == "cook", np.arange(copies.shape[1]) == 0)
            yield [StoredChunk(rows, copies * ~is_lost, heaped)]

    monkeypatch.setattr(Release, "stored_chunks", without_cooks_in_the_first)
    columns = COLUMNS | {"job": {"values": ["clerk", "manager", "driver", "cook", "pilot"]}}
    towns.release(method="adaptive", columns=columns, rules=["job <> 'pilot'"], epsilon=10)
    page = open_report(browser, towns)
    views = [("Counts", "job"), ("Shares", "job"), ("Shares", "rich", "job")]
    assert not any(math.isinf(margin) for _, margin in asked(page, towns, views))
    figures = asked(page, towns, [("Shares", "job", "rich"), ("Mean of age", "job")])
    assert sum(math.isinf(margin) for _, margin in figures) == 3
    assert page.locator("#endless").is_visible()
    assert page.inner_text("#empty-groups").endswith("may have some. job: pilot.")


def test_people_in_order_with_survey_weights(towns, browser):
    columns = ADAPTIVE["columns"] | {
        "person": {"type": "key"},
        "w": {"type": "integer", "min": 1, "max": 60},
    }
    keys = {"columns": columns, "unit": {"column": "person"}, "order_by": "seen_on", "weight": "w"}
    towns.release(**ADAPTIVE | keys)
    page = open_report(browser, towns)
    asked(page, towns)
    choose(page, "Counts", "rich")
    assert page.inner_text("#table-title") == "Population by rich"
    assert sum(value for value, _ in assert_as_asked(page, towns)) > 10 * 3000


def test_a_huge_tables_sample_stands_for_all_of_it(towns, browser, monkeypatch):
    monkeypatch.setattr(limits, "STORED_ROWS", 1000)
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 450)
    towns.release(**ADAPTIVE)
    assert towns.public("SELECT count(*) < 500 AS few FROM released.people_v1_sample")[0]["few"]
    page = open_report(browser, towns)
    asked(page, towns, VIEWS[3:])
    choose(page, "Counts", "rich")
    assert sum(value for value, _ in assert_as_asked(page, towns)) == pytest.approx(3000, rel=0.1)


def test_a_table_that_the_page_has_no_room_for_still_has_its_sql(towns, browser, monkeypatch):
    monkeypatch.setattr(group_tables, "PAGE_FIGURES", 100)
    towns.release(**ADAPTIVE)
    page = open_report(browser, towns)
    asked(page, towns, VIEWS[:1])
    choose(page, "Shares", "seen_on", "order")
    assert (page.locator("#no-table").is_visible(), shown_lines(page)) == (True, {})
    for row in towns.public(page.inner_text("#pair-sql")):
        assert row["1"] + row["2"] + row["3"] == pytest.approx(100)


def test_in_a_release_that_is_all_noise_every_figure_is_drowned(towns, browser):
    towns.release(**ADAPTIVE | {"epsilon": 1e-6})
    page = open_report(browser, towns)
    choose(page, "Shares", "rich")
    assert all(drowned for cells in shown_lines(page).values() for _, drowned in cells)
    assert "In this release that is every one" in page.inner_text("#viewer")
    assert page.errors == []


@pytest.mark.parametrize("stored", [None, (1, "warehouse"), (2, "samples")])
def test_a_version_with_no_replicates_says_so_and_its_sql_gives_its_tables(
    tmp_path, browser, stored
):
    site = Site.of_format(tmp_path, *stored) if stored else Site.create(tmp_path)
    if not stored:
        site.release(method="adaptive", replicates=0, epsilon=5)
    page = open_report(browser, site)
    assert "no margin" in page.inner_text("#verdict")
    names = page.locator("#down option").all_inner_texts()
    means = page.locator("#measure option").all_inner_texts()[2:]
    views = [("Counts", a, b) for a, b in zip(names, [*names[1:], None], strict=True)]
    views += [("Shares", names[-1], names[0]), ("Shares", names[0])]
    views += [(mean, next(n for n in names if mean != f"Mean of {n}")) for mean in means]
    for view in views:
        choose(page, *view)
        assert_as_queried(page, site)
        assert "±" not in page.inner_text("#cross-tab")
        assert page.locator("[data-verdict]:visible").count() == len(list(filter(None, view[2:])))
    assert "diffgen ask" not in page.inner_text("main")
    assert (page.errors, page.evaluate("document.documentElement.scrollWidth")) == ([], PHONE)
