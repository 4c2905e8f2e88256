"""Build the report's map of which two columns were found close to the source's, together."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from diffgen.arrays import Ints
from diffgen.schema.domain import Domain
from diffgen.schema.tables import Unit
from diffgen.synthesis.links import Link
from flows.report.display_names import shortened
from warehouse.releases.versions import StoredRelease
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.excerpt import read_excerpt

VERDICTS = ("kept", "coarse", "unknown")
# In the picture's own units, of which a cell has one: a letter's width, and the longest name.
LETTER_WIDTH, NAME_LENGTH = 0.4, 18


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
    names = shortened(domain.names, NAME_LENGTH)
    margin = round(LETTER_WIDTH * max(map(len, names)) + 1, 1)
    return {"paths": paths, "counts": counts_by_verdict, "names": names, "margin": margin}
