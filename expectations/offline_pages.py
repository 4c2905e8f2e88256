"""Make Data Docs safe to open: as written, they run other sites' scripts beside true values.

The scripts go, a policy forbids any request, and one stylesheet stands in for the fetched ones. The
first page is drawn by those scripts, so ours replaces it.
"""

import re
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

INDEX = "index.html"
NOTICE = "These pages show true values, and are for the steward alone. Do not publish them."
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'none'; base-uri 'none'"
_FETCHED = re.compile(r"<script\b.*?</script>|<style\b.*?</style>|<(link|img)\b[^>]*>", re.S)


def take_offline(
    folder: Path, title: str, outcomes: Mapping[str, Any], gaps: Sequence[str]
) -> Path:
    """Rewrite the pages in `folder` to fetch nothing, and return the first.

    `outcomes` has each suite's validation result, by the suite's name.
    """
    (folder / INDEX).write_text(_index(folder, title, outcomes, gaps), "utf-8")
    style = files(__package__).joinpath("data_docs.css").read_text("utf-8")
    head = (
        f'<head><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="referrer" content="no-referrer"><style>{style}</style>'
    )
    for page in folder.rglob("*.html"):
        text = _FETCHED.sub("", page.read_text("utf-8")).replace("<head>", head, 1)
        page.write_text(text.replace("<body>", f'<body><p class="notice">{NOTICE}</p>', 1), "utf-8")
    return folder / INDEX


def _index(folder: Path, title: str, outcomes: Mapping[str, Any], gaps: Sequence[str]) -> str:
    rows = ""
    for name, outcome in outcomes.items():
        (page,) = (folder / "validations" / name).rglob("*.html")
        link, counts = quote(page.relative_to(folder).as_posix()), outcome.statistics
        rows += (
            f'<tr><td><a href="{link}">{escape(name)}</a></td>'
            f"<td>{'passed' if outcome.success else '<b class=text-danger>failed</b>'}</td>"
            f"<td>{counts['successful_expectations']} of {counts['evaluated_expectations']}</td>"
            "</tr>"
        )
    return (
        f'<!DOCTYPE html><html lang="en"><head><meta charset="UTF-8"><title>Data Docs</title>'
        f"</head><body><h4>Data Docs of {escape(title)}</h4><table><tr><th>Suite</th>"
        f"<th>Verdict</th><th>Expectations met</th></tr>{rows}</table>"
        + "".join(f"<p>{escape(gap)} <code>diffgen check</code> does.</p>" for gap in gaps)
        + "</body></html>"
    )
