"""Awkward names and values in the report, at a phone's width and at a desktop's."""

import shlex

import numpy as np
import pandas as pd
import pytest

from flows.report.display_names import shortened
from tests.conftest import hasten_fits
from tests.flows.report.reading import (
    DESKTOP,
    PHONE,
    assert_as_asked,
    choose,
    open_report,
    shown_lines,
    unfold,
)
from tests.support import Site

DEPARTMENTS = [f"Department number {i}" for i in range(40)]
CODES = ["W" * 71 + "a", "W" * 71 + "b", "short"]
TAX, RENT = "household_income_before_tax", "household_income_before_rent"
AMOUNT = {"type": "real", "min": 0, "max": 100_000}

# Whether the middle of each of a table's first figures shows that figure, and nothing over it.
ON_TOP = """(table) => [...table.querySelectorAll("tr td:first-of-type .figure")].map((figure) => {
  figure.scrollIntoView({ block: "center" });
  const box = figure.getBoundingClientRect();
  const found = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  return figure.parentElement.contains(found);
})"""


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "department": rng.choice(DEPARTMENTS, 4000),
            "code": rng.choice(CODES, 4000),
            "status": rng.choice(["missing", "found", None], 4000),
            TAX: rng.uniform(0, 90_000, 4000),
            RENT: rng.uniform(0, 90_000, 4000),
        }
    )
    columns = {
        "department": {"values": DEPARTMENTS},
        "code": {"values": CODES},
        "status": {"values": ["missing", "found"], "missing": ["n/a"]},
        TAX: AMOUNT,
        RENT: AMOUNT,
    }
    site = Site.create(tmp_path_factory.mktemp("awkward"), frame, cap=100)
    with pytest.MonkeyPatch.context() as patch:
        hasten_fits(patch)
        totals = [{"of": TAX, "by": ["code"]}, {"of": RENT, "by": ["status"]}]
        site.release(method="adaptive", label=None, columns=columns, totals=totals, epsilon=100)
    return site


@pytest.mark.slow
@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_many_values_and_long_ones_leave_the_figures_in_sight(awkward, browser, width):
    page = open_report(browser, awkward, width=width)
    choose(page, "Counts", "code", "department")
    assert page.locator("#cross-tab tr:has(.corner)").bounding_box()["height"] < 100
    assert page.locator("#cross-tab [scope=col]").nth(24).inner_text() == "16 other values"
    for table in (page.locator("#cross-tab"), page.locator(".sums table").first):
        assert table.evaluate(ON_TOP) == [True] * 3
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.slow
def test_a_table_says_that_it_scrolls_only_if_it_does(awkward, browser):
    page = open_report(browser, awkward)
    hint = page.locator("#viewer .scroll-hint")
    choose(page, "Counts", "status", "department")
    hint.wait_for(state="visible")
    choose(page, "Counts", "status")
    hint.wait_for(state="hidden")


@pytest.mark.slow
def test_the_copied_sql_gives_the_table_of_ranges_and_the_button_recovers(awkward, browser):
    page = open_report(browser, awkward)
    choose(page, "Counts", TAX, "status")
    unfold(page)
    button = page.locator("#table-sql button")
    button.click()
    assert button.inner_text() == "Copied"
    rows = awkward.public(page.evaluate("getSelection().toString()"))
    assert [row[TAX] for row in rows] == list(shown_lines(page))
    assert len(assert_as_asked(page, awkward)) == 3 * len(rows)
    page.wait_for_selector("#table-sql button:text-is('Copy')")

    _, *words = shlex.split(page.inner_text("#ask-command"))
    assert "±" in awkward.cli(*words)


@pytest.mark.slow
def test_names_that_are_nearly_alike_are_told_apart(awkward, browser):
    page = open_report(browser, awkward)
    unfold(page)
    assert len(set(page.locator("#map text").all_text_contents())) == 5
    for column, table in (("code", 0), ("status", 1)):
        choose(page, "Counts", column)
        for names in (
            page.locator("#cross-tab th[scope=row]"),
            page.locator(".sums table").nth(table).locator("th[title]"),
            page.locator(f"#counts .card:has(h3:text-is('{column}')) span[title]"),
        ):
            assert len(set(names.all_inner_texts())) == 3


@pytest.mark.parametrize(
    "names",
    [
        [TAX, RENT, "age"],
        ["x" * 30 + "a" + "y" * 30, "x" * 30 + "b" + "y" * 30],
        ["x" * 30, "x" * 31, "x" * 32],
        ["x" * 30 + "a" + "y" * 30 + end for end in "12"] + ["x" * 30 + "b"],
    ],
)
def test_shortened_names_differ(names):
    short = shortened(names, 18)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= 18 + len(" #1")
