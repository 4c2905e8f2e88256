"""Write a discovery's findings as a spec. It sees only the plan and the noisy results."""

import json
from dataclasses import dataclass
from typing import Any

from diffgen.errors import SpecError
from diffgen.methods.discovery.records import NEEDS_LIST, TOO_FEW, Discovered, LeftOut
from diffgen.spec import Spec
from diffgen.spec.yaml_text import parse_yaml
from warehouse.drafting import yaml_writer
from warehouse.drafting.column_drafts import ColumnDraft
from warehouse.drafting.discovered_columns import PAST_STATED, discovered_column
from warehouse.drafting.discovery_plan import DiscoveryPlan

# How many columns with long lists of stems are put under `keep`. Each takes ε from the others.
MAX_KEPT = 3
PREFACE = """\
# Found by `diffgen discover`, at {cost}. It is safe to publish as it stands.
# Delete the columns that analysts do not need, since each one takes accuracy from the others.
# Add values, or change bounds, from public knowledge alone."""
UNIT = "# Whom the guarantee protects. The discovery fixed this for good."
PEOPLE = """\
# A made-up person's rows may differ in any column. Add `constant: true` to each that you know a
# person has one value of, and `order_by: COLUMN` if their rows follow one another in time."""
COLUMNS = """\
# Bounds are round. A number past one counts as that bound, and a date past one is a stray.
# Rare values are never named, and their rows count as missing.
columns:"""


# The one row of a result that has no column.
NOTHING = {"column_name": None, "outcome": "left out", "domain": None, "remark": "none was found"}
NONE_FOUND = (
    "No column was found, so this spec cannot be released. Discover again with more ε, or list a "
    "few columns in --from. `diffgen init` drafts a spec for a small table, free."
)
WHICH = "The steward was told which, and has them in `private.findings`."


@dataclass(frozen=True)
class DiscoveredSpec:
    """A discovery's result: the spec as YAML `text`, and what to say of it.

    `outcomes` has a row for each column of the spec. All but `left_out` is published, and so must
    not name or count the columns in that.
    """

    text: str
    outcomes: list[dict[str, Any]]
    advice: list[str]
    left_out: dict[str, LeftOut]


def write_spec(plan: DiscoveryPlan, discovered: Discovered, cost: str) -> DiscoveredSpec:
    entries, left_out, outcomes = list[ColumnDraft](), dict[str, LeftOut](), list[dict[str, Any]]()
    for name in plan.actions:
        outcome, result = discovered_column(plan, discovered, name)
        if isinstance(result, LeftOut):
            left_out[name] = result
        else:
            entries.append(result)
            domain, remark = json.dumps(result.keys, ensure_ascii=False), "; ".join(result.remarks)
            row = {"column_name": name, "outcome": outcome, "domain": domain}
            outcomes.append(row | {"remark": remark or None})
    lines = [PREFACE.format(cost=cost), *_heading(plan, entries), "", COLUMNS]
    lines += [line for entry in entries for line in yaml_writer.entry_lines(entry)]
    text = "\n".join(lines) + "\n"
    advice = [f"In {e.name!r}, {PAST_STATED}." for e in entries if PAST_STATED in e.remarks]
    if (label := plan.partial.keys.get("label")) in left_out:
        advice.append(
            f"The spec has no label, as that column was left out: {left_out[label].reason}."
        )
    is_empty = all(entry.is_key for entry in entries)
    advice += _advice(text, list(left_out.values()), is_empty=is_empty)
    return DiscoveredSpec(text, [NOTHING] if is_empty else outcomes, advice, left_out)


def _heading(plan: DiscoveryPlan, entries: list[ColumnDraft]) -> list[str]:
    keys = {key: value for key, value in plan.partial.keys.items() if key != "columns"}
    unit = keys.pop("unit", "row")
    if keys.get("label") not in [entry.name for entry in entries]:
        keys.pop("label", None)
    lines = [yaml_writer.key_line(key, keys.pop(key)) for key in ("name", "source")]
    lines.append(f"{yaml_writer.key_line('epsilon', keys.pop('epsilon'))}  {yaml_writer.EPSILON}")
    lines += [] if "label" in keys else [yaml_writer.NO_LABEL]
    lines += [yaml_writer.key_line(key, value) for key, value in keys.items()]
    stems = [entry.name for entry in entries if entry.keys.get("stems") == "true"][:MAX_KEPT]
    if stems and "keep" not in keys:
        lines.append(
            f"{yaml_writer.key_line('keep', stems)}  # Long lists need counts of their own."
        )
    lines += ["", UNIT, yaml_writer.key_line("unit", unit)]
    has_people = unit != "row" and keys.get("method") != "paper"
    is_described = "order_by" in keys or any("constant" in entry.keys for entry in entries)
    return lines + [PEOPLE] * (has_people and not is_described)


def _advice(text: str, reasons: list[LeftOut], *, is_empty: bool) -> list[str]:
    """What the steward should do next. It names only reasons that a paid step gave."""
    advice = []
    if NEEDS_LIST in reasons:
        advice.append(
            f"With no δ no category can be found, so some columns need a list of `values`. {WHICH} "
            "Write those from public knowledge, or discover them with --delta."
        )
    if TOO_FEW in reasons:
        advice.append(
            f"Too little stood out from the noise in some columns. {WHICH} Write their domains "
            "from public knowledge, perhaps from a draft of `diffgen init`. Or discover again, "
            "with more ε or with only those under `columns` in --from."
        )
    if is_empty:
        return [*advice, NONE_FOUND]
    try:
        Spec.from_dict(parse_yaml(text, "The spec")[0])
    except SpecError as error:
        advice.append(f"The spec needs mending before a release. {error}".replace("\n", " "))
    return advice
