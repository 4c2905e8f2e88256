"""Read a report in a browser, and hold its tables to what their SQL gives."""

import math

from flows import steward
from flows.report.rounding import is_drowned, rounded
from tests.support import local_page
from warehouse.asking.answering import answer
from warehouse.storage.public_file import open_public

PHONE, DESKTOP = 360, 1200

_LINES = """() => [...document.querySelectorAll("#cross-tab tr:has([scope=row])")].map((line) => [
  line.firstChild.matches(".no-value") ? null : line.firstChild.title,
  [...line.querySelectorAll("td.number")].map(
    (cell) => [cell.textContent, Boolean(cell.querySelector(".drowned"))]),
])"""


def open_report(browser, site, name="people", width=PHONE):
    """`page.errors` lists what its script threw."""
    file = steward.report(name, site.folder / "page.html", warehouse=site.path)
    page = local_page(browser, viewport={"width": width, "height": 740})
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(error))
    page.goto(file.as_uri())
    return page


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")


def choose(page, measure, down, across=None):
    page.select_option("#measure", label=measure)
    page.select_option("#down", label=down)
    if measure in ("Counts", "Shares"):
        page.select_option("#across", label=across or "(none)")


def shown_lines(page):
    """By each line's group, its cells: their text, and whether they look drowned."""
    return dict(page.evaluate(_LINES))


def _group(value):
    return None if value is None else str(value).lower().removesuffix(" 00:00:00")


def _by_group(page, rows):
    """Each of a query's rows, after the cells that the page shows for it."""
    lines = {_group(name): cells for name, cells in shown_lines(page).items()}
    groups = [_group(next(iter(row.values()))) for row in rows]
    assert sorted(groups, key=str) == sorted(lines, key=str)
    return [(lines[group], row) for group, row in zip(groups, rows, strict=True)]


def _is_near(text, value):
    """Whether it is the value, rounded to its last digit."""
    place = 10.0 ** -len(text.partition(".")[2])
    return abs(float(text.replace(",", "")) - float(value)) <= 0.501 * place


def assert_as_asked(page, site):
    """The table on show is what `ask` prints for its SQL. Returns its figures and margins."""
    with open_public(site.public_file) as public:
        found = answer(public, page.text_content("#pair-sql"), as_objects=True)
    figures = []
    for cells, row in _by_group(page, found.frame.to_dict("records")):
        for (text, looks_drowned), names in zip(cells, found.margins.items(), strict=True):
            value, margin = (row[name] for name in names)
            figures.append((value, margin))
            if value is None or math.isnan(value):
                assert text == "–"
                continue
            assert looks_drowned or not is_drowned(value, margin)
            shown, shown_margin = text.split(" ±")
            if math.isinf(margin):
                assert (_is_near(shown, value), shown_margin) == (True, "∞")
            else:
                # Two sums of floats may fall on either side of where rounding goes up.
                nudges = (1, 1 - 1e-9, 1 + 1e-9)
                values = [value] if isinstance(value, int) else [value * n for n in nudges]
                assert (shown, shown_margin) in {
                    rounded(each, margin * nudge) for each in values for nudge in nudges
                }
    return figures


def assert_as_queried(page, site):
    """The table on show, which has no margins, is what DuckDB gives for its SQL."""
    for cells, row in _by_group(page, site.public(page.text_content("#pair-sql"))):
        for (text, _), value in zip(cells, list(row.values())[1:], strict=True):
            assert text == "–" if value is None else _is_near(text, value)
