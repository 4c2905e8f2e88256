"""Write a draft as commented YAML. No text from the table can break out of its place."""

import re
import sys
import textwrap

import yaml

from warehouse.drafting.domains import Entry
from warehouse.drafting.draft import Draft
from warehouse.drafting.unit import Unit

WIDTH = 100
BARE = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)\Z)[a-z_][\w-]*", re.I | re.ASCII)
PREFACE = """\
# A DRAFT, READ OFF PRIVATE DATA. Keep it as private as the table until you have reviewed it.
#
# A release publishes its spec, and the privacy guarantee does not cover what a spec gives away.
# Make every list and bound below one that you could have written without seeing the rows: from a
# codebook, a form or common knowledge. Delete the columns that analysts do not need, since each
# one takes accuracy from the others. Then change this line to `reviewed: true`.
reviewed: false
"""
NO_LABEL = (
    "# label: COLUMN  # Optional: the column whose links matter most, as analysts predict it."
)
COLUMNS = """\
# Bounds are rounded outwards. Under `missing` are guesses at what marks a missing value.
# Values that fewer than {least} {units} have are withheld: `otherwise: missing` covers them.
# Add those that are public knowledge, and drop that key to have a stray value stop the release.
columns:"""


def to_yaml(draft: Draft) -> str:
    lines = [
        PREFACE,
        f"name: {_quoted(draft.name)}",
        f"source: {_quoted(draft.source)}",
        "epsilon: 1  # What one release spends. `diffgen plan` says what that buys.",
        NO_LABEL if draft.label is None else f"label: {_quoted(draft.label)}",
        "",
        *_unit(draft.unit),
        "",
        COLUMNS.format(least=draft.min_count, units="people" if draft.unit.column else "rows"),
    ]
    for entry in draft.columns:
        lines += _entry(entry)
    if draft.left_out:
        lines += ["", "# Left out, and so never read or published:"]
        lines += [f"#   {_quoted(name[:100])}: {why}." for name, why in draft.left_out.items()]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """One line, which any YAML reader takes as this text."""
    if BARE.fullmatch(text):
        return text
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return yaml.safe_dump(text, default_style='"', width=sys.maxsize).strip()


def _unit(unit: Unit) -> list[str]:
    said = "Whom the guarantee protects. The source's first release fixes this for good."
    if unit.column and unit.guessed:
        said += f" {_quoted(unit.column)} looks like a person: check that it is."
    if unit.column:
        said += " At most max_rows of each person's rows are used, and noise grows with it."
    else:
        said += " `row` is right only if nobody has two rows. If somebody may, draft again with"
        said += " --unit COLUMN."
    if unit.others:
        said += f" Could {' or '.join(map(_quoted, unit.others[:5]))} be the person?"
    if unit.has_gaps:
        said += " Some rows have no person, which fails the checks: leave them out in a view."
    value = "row"
    if unit.column:
        value = f"{{column: {_quoted(unit.column)}, max_rows: {unit.max_rows}}}"
    comment = textwrap.wrap(said, WIDTH, initial_indent="# ", subsequent_indent="# ")
    return [*comment, f"unit: {value}"]


def _entry(entry: Entry) -> list[str]:
    remark = f"  # {'; '.join(entry.remarks)}" if entry.remarks else ""
    pairs = {
        key: value if isinstance(value, str) else f"[{', '.join(map(_quoted, value))}]"
        for key, value in entry.keys.items()
    }
    if "," in pairs.get("sql_type", ""):
        pairs["sql_type"] = _quoted(pairs["sql_type"])
    flat = ", ".join(f"{key}: {value}" for key, value in pairs.items())
    if len(line := f"  {_quoted(entry.name)}: {{{flat}}}{remark}") <= WIDTH:
        return [line]
    lines = [f"  {_quoted(entry.name)}:{remark}"]
    for key, value in entry.keys.items():
        if isinstance(value, str) or not value:
            lines.append(f"    {key}: {pairs[key]}")
            continue
        first, *rest = map(_quoted, value)
        lines.append(f"    {key}: [{first}")
        for item in rest:
            lines[-1] += ","
            if len(lines[-1]) + len(item) + 2 > WIDTH:
                lines.append("     ")
            lines[-1] += f" {item}"
        lines[-1] += "]"
    return lines
