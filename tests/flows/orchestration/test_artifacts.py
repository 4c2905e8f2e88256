"""Prefect's UI renders an artifact's Markdown, so a user's text must stay text in it."""

import html
import re

from diffgen.errors import DataError
from flows.orchestration import artifacts
from tests.support import as_receipt

AWKWARD = "<b>a</b> [b](c) ![d](e) *f* _g_ `h` | &amp; \\\n# i"


def test_a_columns_name_stays_text_in_a_message_and_in_a_table(monkeypatch):
    saved = []
    monkeypatch.setattr(artifacts, "_save", lambda _, made: saved.extend(made))
    artifacts.save_failed_checks("people", DataError(AWKWARD, checks=[{"failing": AWKWARD}]))
    ((_, _, markdown),) = saved
    message, *_, row = markdown.splitlines()
    for text in (message, row.removeprefix("| ").removesuffix(" |")):
        assert html.unescape(text) == AWKWARD
        assert not set(re.sub(r"&#\d+;", "", text)) & set("<>[]!*_`|&\\#")


def test_the_summary_opens_with_the_verdict_once_it_is_published(site, monkeypatch):
    saved = {}
    monkeypatch.setattr(
        artifacts, "_save", lambda _, made, version: saved.update({a[0]: a[2] for a in made})
    )
    artifacts.save_result(receipt := as_receipt(site.release()))
    assert html.unescape(saved["summary"]).startswith(receipt.verdict)
    assert saved["receipt"]["verdict"] == receipt.verdict
    artifacts.save_result(as_receipt(site.release(approval="required")))
    assert "good for" not in str(saved)
