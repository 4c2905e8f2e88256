"""Build the report's map of which two columns to trust together, and its cross-tabs."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import chain, combinations
from typing import Any

import numpy as np

from diffgen.arrays import Ints
from diffgen.schema.axes import Axis, cells
from diffgen.schema.domain import Domain
from diffgen.schema.group_names import labels
from diffgen.schema.tables import Unit
from diffgen.schema.tabulation import CrossTabulator
from diffgen.synthesis.links import Link, fewer_groups, full_axes
from warehouse.releases.versions import StoredRelease
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.excerpt import read_excerpt
from warehouse.storage import sql

VERDICTS = ("kept", "coarse", "unknown")
# The groups along one side of a cross-tab, and the values that one group's label lists. More would
# show finer tables, which use up VIEWER_CELLS sooner.
GROUPS_SHOWN, NAMES_SHOWN = 25, 20
# The cells of all the viewer's tables, which set the page's size. Past this, a wide release shows
# the verdict alone for the remaining pairs.
VIEWER_CELLS = 300_000
# In the picture's own units, of which a cell has one: a letter's width, and the longest name.
LETTER_WIDTH, NAME_LENGTH = 0.4, 18
# The most columns of counts that fit a phone's width.
PHONE_COLUMNS = 4


def row_codes(stored: StoredRelease) -> Ints:
    """The leaves of the stored rows, or of the first few hundred thousand."""
    try:
        engine = DuckDBEngine(stored.connection, stored.first_rows)
        return read_excerpt(engine, stored.spec.table, Unit()).codes.astype(np.int64)
    finally:
        stored.connection.execute("RESET preserve_insertion_order")


def link_map(domain: Domain, links: Sequence[Link]) -> dict[str, Any]:
    """A square for each two columns. Each verdict's squares are one SVG path."""
    known = {link.pair: link.verdict for link in links}
    paths, counts_by_verdict = dict.fromkeys(VERDICTS, ""), Counter[str]()
    for a, b in combinations(domain.own_places, 2):
        verdict = known.get((a, b), "unknown")
        paths[verdict] += f"M{a} {b}h.9v.9h-.9zM{b} {a}h.9v.9h-.9z"
        counts_by_verdict[verdict] += 1
    names = [n if len(n) <= NAME_LENGTH else n[: NAME_LENGTH - 1] + "…" for n in domain.names]
    margin = round(LETTER_WIDTH * max(map(len, names)) + 1, 1)
    return {"paths": paths, "counts": counts_by_verdict, "names": names, "margin": margin}


def cross_tabs(domain: Domain, links: Sequence[Link], codes: Ints, total: int) -> dict[str, Any]:
    """Each table is in the groups at which its verdict holds, merged further if they are many."""
    full, rows, names = full_axes(domain, codes), CrossTabulator(codes), dict[Axis, int]()

    @cache
    def shown(axis: Axis) -> Axis:
        mass = rows.counts((axis,)).astype(float)
        keys = fewer_groups(domain.columns[axis.column], axis, mass, GROUPS_SHOWN)
        return Axis.of(axis.column, keys[axis.lookup].tolist())

    known, cells_left = {link.pair: link for link in links}, VIEWER_CELLS if len(codes) else 0
    pairs: dict[str, list[Any]] = {}
    for a, b in sorted(combinations(domain.own_places, 2), key=lambda pair: pair not in known):
        link = known.get((a, b))
        table = tuple(map(shown, link.axes if link else (full[a], full[b])))
        entry: list[Any] = [link.verdict if link else "unknown"]
        if (cells_left := cells_left - cells(table)) >= 0:
            counts = np.rint(rows.counts(table) * (total / len(codes))).astype(int).tolist()
            entry += [*(names.setdefault(axis, len(names)) for axis in table), counts]
        if link or entry[1:]:
            pairs[f"{a},{b}"] = entry
    return {
        "columns": [[name, sql.name(name)] for name in domain.names],
        "groups": [
            [v or "missing" for v in labels(domain.columns[a.column], a, NAMES_SHOWN)]
            for a in names
        ],
        "pairs": pairs,
    }


def first_pair(links: Sequence[Link]) -> tuple[int, int]:
    """What the viewer opens on: a kept table that fits a phone, if there is one."""
    fitting = (
        x for x in links if x.verdict == "kept" and x.axes[1].size <= PHONE_COLUMNS < x.axes[0].size
    )
    return next((link.pair for link in chain(fitting, links)), (0, 1))
