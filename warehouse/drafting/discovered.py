"""Write a discovery's findings as a spec. It sees the brief and noisy results alone."""

import json
from dataclasses import dataclass
from typing import Any

from diffgen.errors import SpecError
from diffgen.methods.discovery.records import NEEDS_LIST, TOO_FEW, Discovered, LeftOut
from diffgen.spec import Spec
from diffgen.spec.yaml_text import parse_yaml
from warehouse.drafting import writing
from warehouse.drafting.brief import Brief
from warehouse.drafting.domains import Entry
from warehouse.drafting.found_entries import PAST_STATED, settle

MOST_KEPT = 3
PREFACE = """\
# Found by `diffgen discover`, at {cost}. It is safe to publish as it stands.
# Delete the columns that analysts do not need, since each one takes accuracy from the others.
# Add values, or change bounds, from public knowledge alone."""
UNIT = "# Whom the guarantee protects. The discovery fixed this for good."
MAX_ROWS = "# Counts and sums leave out a person's rows past max_rows. Noise grows with it."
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
        outcome, result = settle(brief, discovered, name)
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
