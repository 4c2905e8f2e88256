"""Score related tables against the whole source. The measures are those of `related.py`.

There a person's rows stand for a parent's children. Here, in addition:

    broken     also counts repeated keys and orphans
    sizes      is of the worst table, and so is `children`
    across     pairs a column with each of its ancestors' columns, and with each number of children
               of its own row or of an ancestor
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from benchmarks.scorers.related import SIZE_CLASSES, coded, distance, in_order, shares, strength

Frames = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class TableLayout:
    """A table's `key`, its `link` to its `parent`, and as `spec` its order and other columns."""

    key: str | None
    link: str | None
    parent: str | None
    spec: dict


def layouts(spec: dict) -> dict[str, TableLayout]:
    """By each table's name. The spec must list parents first."""
    found = {}
    for name, table in {spec["source"]: spec, **spec["tables"]}.items():
        columns = table["columns"]
        key = next((c for c, keys in columns.items() if keys.get("type") == "key"), None)
        link = next((c for c, keys in columns.items() if keys.get("references") in found), None)
        others = {c: keys for c, keys in columns.items() if c not in (key, link)}
        own = {"columns": others, "order_by": table.get("order_by")}
        found[name] = TableLayout(key, link, link and columns[link]["references"], own)
    return found


def distributions(rows: Frames, real: Frames, spec: dict) -> dict[str, list[pd.Series]]:
    """Those that each measure compares."""
    tables, handed_down = layouts(spec), {}
    found = {measure: [] for measure in ("children", "within", "across", "siblings")}
    for name, table in tables.items():
        ordered = in_order(rows[name], table.spec)
        own, related = coded(ordered, real[name], table.spec), pd.DataFrame(index=ordered.index)
        for child, below in tables.items():
            if below.parent == name:
                counts = rows[child][below.link].astype(str).value_counts()
                each = ordered[table.key].astype(str).map(counts).fillna(0)
                related[f"number of {child}"] = np.digitize(each, SIZE_CLASSES)
        found["children"] += [shares(related[counted]) for counted in related]
        if table.parent:
            parents = ordered[table.link].astype(str)
            related = related.join(handed_down[table.parent].reindex(parents).set_axis(own.index))
            following = own.groupby(parents).shift(-1)
            found["siblings"] += [shares(own[column], following[column]) for column in own]
        found["within"] += [shares(own[a], own[b]) for a, b in combinations(own, 2)]
        found["across"] += [shares(own[a], related[b]) for b in related for a in own]
        if table.key:
            lineage = own.add_prefix(f"{name}.").join(related)
            handed_down[name] = lineage.set_axis(ordered[table.key].astype(str))
    return found


def broken(rows: Frames, spec: dict) -> int:
    tables, faults = layouts(spec), 0
    for name, table in tables.items():
        if table.key:
            faults += rows[name][table.key].duplicated().sum()
        if table.parent:
            keys = rows[table.parent][tables[table.parent].key]
            faults += (~rows[name][table.link].isin(keys)).sum()
    return int(faults)


def compare(rows: Frames, real: Frames, spec: dict) -> dict[str, float]:
    sizes = max(abs(len(rows[name]) / len(real[name]) - 1) for name in layouts(spec))
    figures, ours = {"broken": broken(rows, spec), "sizes": sizes}, distributions(rows, real, spec)
    for measure, truths in distributions(real, real, spec).items():
        judged = list(zip(truths, ours[measure], strict=True))
        if measure in ("across", "siblings"):
            judged.sort(key=lambda both: -strength(both[0]))
            judged = judged[: max(2, len(judged) // 4)]
        distances = [distance(*both) for both in judged]
        figures[measure] = max(distances) if measure == "children" else float(np.mean(distances))
    return figures


def shuffled(real: Frames, spec: dict) -> Frames:
    """The real rows under random parents: exact tables, with no links between them."""
    rng, rows = np.random.default_rng(0), dict(real)
    for name, table in layouts(spec).items():
        if table.link:
            rows[name] = real[name].assign(**{table.link: rng.permutation(real[name][table.link])})
    return rows
