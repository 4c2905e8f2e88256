"""Write a discovery's findings as a spec. It sees the brief and noisy results alone."""

import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any

from diffgen.domain import limits
from diffgen.domain.markers import is_marker
from diffgen.domain.matching import PLAIN_NUMBER, fold
from diffgen.domain.sql_types import decimal_places
from diffgen.errors import SpecError
from diffgen.methods.discovery.records import (
    NEEDS_LIST,
    TOO_FEW,
    Bounds,
    Categories,
    Discovered,
    LeftOut,
    Wish,
)
from diffgen.spec import Spec
from diffgen.spec.document import ColumnKeys
from diffgen.spec.yaml_text import parse_yaml
from warehouse.drafting import writing
from warehouse.drafting.brief import Brief
from warehouse.drafting.domains import Entry, natural_order
from warehouse.drafting.published_types import add_sql_type
from warehouse.ledger.charges import today
from warehouse.sources.cell_sql import SourceColumn
from warehouse.storage.names import fold_name

# `clamp` would count these as `min`, and they are too rare to be found in most columns.
USUAL_MARKERS = ("?", "NA", "N/A", "NULL")
YEARS_AHEAD = 10
MOST_KEPT = 3
PREFACE = """\
# Found by `diffgen discover`, at {cost}. It is safe to publish as it stands.
# Delete the columns that analysts do not need, since each one takes accuracy from the others.
# Add values, or change bounds, from public knowledge alone."""
UNIT = "# Whom the guarantee protects. The discovery fixed this for good."
MAX_ROWS = "# Counts and sums leave out a person's rows past max_rows. Noise grows with it."
PAST_STATED = "its values lie past the stated bound, so all would count as that"
COLUMNS = """\
# Bounds are round, and a value past one counts as that bound. Rare values are never named, and
# their rows count as missing.
columns:"""


@dataclass(frozen=True)
class Written:
    """`outcomes` has a row for each column of the source."""

    text: str
    outcomes: list[dict[str, Any]]
    advice: list[str]


def write_spec(brief: Brief, discovered: Discovered, cost: str) -> Written:
    entries, left_out, outcomes = list[Entry](), dict[str, LeftOut](), []
    for name in brief.tasks:
        outcome, result = _settle(brief, discovered, name)
        row = {"column_name": name, "outcome": outcome}
        if isinstance(result, LeftOut):
            left_out[name] = result
            outcomes.append(row | {"domain": None, "remark": result.reason})
        else:
            entries.append(result)
            domain, remark = json.dumps(result.keys, ensure_ascii=False), "; ".join(result.remarks)
            outcomes.append(row | {"domain": domain, "remark": remark or None})
    lines = [PREFACE.format(cost=cost), *_heading(brief, discovered, entries), "", COLUMNS]
    lines += [line for entry in entries for line in writing.entry_lines(entry)]
    lines += writing.left_out_lines({name: why.reason for name, why in left_out.items()})
    text = "\n".join(lines) + "\n"
    advice = [f"In {e.name!r}, {PAST_STATED}." for e in entries if PAST_STATED in e.remarks]
    if (label := brief.partial.keys.get("label")) in left_out:
        advice.append(
            f"The spec has no label, as {label!r} was left out: {left_out[label].reason}."
        )
    return Written(text, outcomes, advice + _advice(text, left_out, is_empty=not entries))


def _settle(brief: Brief, discovered: Discovered, name: str) -> tuple[str, Entry | LeftOut]:
    task, stated = brief.tasks[name], brief.partial.columns.get(name, {})
    found = discovered.findings[name] if isinstance(task, Wish) else task
    declared = brief.declared.get(name)
    if found is None:
        return "stated", Entry(name, stated)
    if isinstance(found, LeftOut):
        return "left out", found
    if isinstance(found, tuple):
        labels = [label for label in found if label.strip()]
        outcome, entry = "declared", Entry(name, {"values": labels, "missing": []})
    elif isinstance(found, Categories):
        outcome, entry = "found", _categories(name, found)
        is_respelled = isinstance(task, Wish) and not (task.is_text or declared or found.stems)
        if is_respelled and any(number and number % 1 for number in map(_number, found.values)):
            entry.remarks.append("1.10 counts as 1.1, unless the table is loaded with --text")
    else:
        outcome, entry = "found", _bounds(name, found, stated, declared)
        period = brief.partial.outline.period
        if found.kind == "date" and period and fold_name(period.column) == fold_name(name):
            last = max(int(found.high), today().year + YEARS_AHEAD)
            entry.keys |= {"max": f"{last:04}-12-31", "timezone": period.timezone}
    markers = [*(ColumnKeys.model_validate(stated).missing or ()), *entry.keys.get("missing", ())]
    entry.keys |= {key: value for key, value in stated.items() if key != "values"}
    if "missing" in entry.keys:
        entry.keys["missing"] = list({fold(m): m for m in reversed(markers)}.values())[::-1]
    if "values" in entry.keys:
        entry.keys["values"] = [value for value in entry.keys["values"] if value not in markers]
        if not entry.keys["values"]:
            return "left out", LeftOut("its only common values mean missing")
    if declared and "sql_type" not in stated:
        add_sql_type(entry, declared.type_name, declared=True, stated=True)
    return outcome, entry


def _number(text: str) -> float | None:
    return float(text) if PLAIN_NUMBER.fullmatch(text) else None


def _categories(name: str, found: Categories) -> Entry:
    values = sorted(found.values, key=lambda text: natural_order(text, _number(text)))
    # NA may be a country, and N an answer. As stems they would take in other codes.
    markers = [text for text in values if is_marker(text, beside_figures=False)]
    markers = [text for text in markers if not (text.isalpha() and len(text) <= 3)]
    markers = list(filter(is_marker, values)) if found.stems else markers
    entry = Entry(name, {"values": [text for text in values if text not in markers]})
    entry.keys |= {"stems": "true"} if found.stems else {}
    entry.keys |= {"missing": markers} if markers else {}
    entry.keys["otherwise"] = "missing"
    if found.share_named < 0.9:
        entry.remarks.append(f"about {round(1 - found.share_named, 1):.0%} too rare to name")
    return entry


def _bounds(
    name: str, found: Bounds, stated: dict[str, Any], declared: SourceColumn | None
) -> Entry:
    low, high = found.low, found.high
    if found.kind == "date":
        # A decade that has only begun may have too few dates to show.
        if high - low >= 39 and 0 < today().year - high <= 10:
            high = Decimal(today().year)
        ends = [date(int(low), 1, 1).isoformat(), date(int(high), 12, 31).isoformat()]
        is_past = stated.get("min", "") > ends[1] or stated.get("max", ends[0]) < ends[0]
        ends = [min(ends[0], stated.get("max", ends[0])), max(ends[1], stated.get("min", ""))]
    else:
        least, most = Decimal(stated.get("min", low)), Decimal(stated.get("max", high))
        is_past, low, high = least >= high or most <= low, min(low, most), max(high, least)
        ends = [f"{end.normalize() + 0:f}" for end in (low, high)]
    entry = Entry(name, {"type": found.kind, "min": ends[0], "max": ends[1]})
    if is_past:
        entry.remarks.append(PAST_STATED)
    decimals = found.decimals
    if declared and declared.family == "decimal":
        decimals = decimal_places(declared.type_name)
    fits = decimals and all(Fraction(end) * 10**decimals % 1 == 0 for end in (low, high))
    if found.kind == "real" and decimals and fits and decimals <= limits.DECIMALS and not stated:
        entry.keys["decimals"] = str(decimals)
    usual: tuple[str, ...] = USUAL_MARKERS
    if declared and declared.family != "text":
        usual = ("NaN",) if declared.family in ("double", "single") else ()
    entry.keys["missing"] = [*usual, *found.markers]
    entry.keys["otherwise"] = "missing" if found.has_words else "clamp"
    if guessed := [marker for marker in found.markers if not is_marker(marker)]:
        entry.remarks.append(f"{' and '.join(guessed)} taken for missing")
    if found.has_words:
        entry.remarks.append("it holds other text too, which counts as missing")
    if declared and declared.family == "instant" and "timezone" not in stated:
        entry.keys["timezone"] = "UTC"
        entry.remarks.append("name the zone whose days you mean")
    return entry


def _heading(brief: Brief, discovered: Discovered, entries: list[Entry]) -> list[str]:
    keys = {key: value for key, value in brief.partial.keys.items() if key != "columns"}
    unit = keys.pop("unit", "row")
    if discovered.max_rows:
        unit = unit | {"max_rows": str(discovered.max_rows)}
    if keys.get("label") not in [entry.name for entry in entries]:
        keys.pop("label", None)
    lines = [writing.key_line(key, keys.pop(key)) for key in ("name", "source")]
    lines.append(f"{writing.key_line('epsilon', keys.pop('epsilon'))}  {writing.EPSILON}")
    lines += [] if "label" in keys else [writing.NO_LABEL]
    lines += [writing.key_line(key, value) for key, value in keys.items()]
    stems = [entry.name for entry in entries if entry.keys.get("stems") == "true"][:MOST_KEPT]
    if stems and "keep" not in keys:
        lines.append(f"{writing.key_line('keep', stems)}  # Long lists need counts of their own.")
    return [*lines, "", UNIT, *[MAX_ROWS] * (unit != "row"), writing.key_line("unit", unit)]


def _advice(text: str, left_out: dict[str, LeftOut], *, is_empty: bool) -> list[str]:
    def names(reason: LeftOut) -> str:
        return ", ".join(repr(name) for name, why in left_out.items() if why == reason)

    advice = []
    if unlisted := names(NEEDS_LIST):
        advice.append(
            f"With no δ no category can be found. These need a list of `values`: {unlisted}. "
            "Write those from public knowledge, or discover them with --delta."
        )
    if drowned := names(TOO_FEW):
        advice.append(
            f"Too little stood out from the noise in {drowned}. Write their domains from public "
            "knowledge, perhaps from a draft of `diffgen init`. Or discover again, with more ε or "
            "with only those under `columns` in --from."
        )
    if is_empty:
        return [*advice, "No column was found, so this spec cannot be released."]
    try:
        Spec.from_dict(parse_yaml(text, "The spec")[0])
    except SpecError as error:
        advice.append(f"The spec needs mending before a release. {error}".replace("\n", " "))
    return advice
