"""`check --docs`, in a browser."""

import stat

import pytest

from diffgen.errors import UsageError
from flows import steward
from tests.support import COLUMNS, local_page, make_spec

pytestmark = pytest.mark.slow

HOSTILE = "<img src=//other.example/x><script>document.title = 1</script><b>&amp;"


def test_the_pages_show_what_failed_as_text_and_fetch_nothing(site, browser):
    site.sql(f"UPDATE people SET job = '{HOSTILE}' WHERE rowid = 1")
    site.sql("UPDATE people SET job = ' CLERK' WHERE rowid = 2")
    site.sql('ALTER TABLE people RENAME gain TO "<u>gain"')
    site.write_suite(
        ("column_to_exist", {"column": "seen_on"}),
        ("column_distinct_values_to_be_in_set", {"column": "job", "value_set": ["clerk"]}),
    )
    columns = {name.replace("gain", "<u>gain"): keys for name, keys in COLUMNS.items()}
    spec = site.write_spec(expectations="suite.json", columns=columns)
    assert "for you alone" in site.cli("check", spec, "--docs", "docs", code=3)
    folder = site.folder / "docs"
    assert not any(path.stat().st_mode & stat.S_IRWXO for path in [folder, *folder.rglob("*.html")])

    page, texts = local_page(browser), {}
    for suite in ("people", "own suite"):
        page.goto((folder / "index.html").as_uri())
        assert page.get_by_text("failed").count() == 2
        page.get_by_role("link", name=suite).click()
        texts[suite] = page.inner_text("body")
        assert "for the steward alone" in texts[suite]
        assert HOSTILE in texts[suite]
        assert page.locator(".fa-times").count() == 2
        assert page.locator("script, img, u").count() == 0
    assert "CLERK" not in texts["people"]
    assert page.outside == []


def test_they_replace_earlier_docs_and_nothing_else(site):
    site.sql("UPDATE people SET job = 'astronaut' WHERE rowid = 1")

    def pages():
        steward.write_docs(make_spec(), site.folder / "docs", warehouse=site.path)
        return "".join(page.read_text() for page in (site.folder / "docs").rglob("*.html"))

    assert "astronaut" in pages()
    site.sql("DELETE FROM people WHERE job = 'astronaut'")
    assert "astronaut" not in pages()
    with pytest.raises(UsageError, match="holds other files"):
        steward.write_docs(make_spec(), site.folder, warehouse=site.path)
