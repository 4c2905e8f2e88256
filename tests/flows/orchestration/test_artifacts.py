"""Prefect's UI renders an artifact's Markdown, so a user's text must stay text in it."""

import html
import re

from diffgen.errors import DataError
from flows.orchestration import artifacts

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
