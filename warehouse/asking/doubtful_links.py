"""Warn of a figure that relates two columns whose link the rows may have lost."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from warehouse.asking.tables import PublishedTables
from warehouse.asking.terms import FigureTerm
from warehouse.storage.names import fold_name

# How many pairs a note names.
NAMED_PAIRS = 3

# For each doubt that `Layout.doubtful_pairs` gives.
_NOTES = {
    "unmeasured": (
        "The release never measured {}. Its rows link them only through other columns, so a "
        "strong direct link would lie outside the margin."
    ),
    "in ranges": (
        "The release measured {} only in ranges or groups of values, and did not confirm the link. "
        "The rows may show it as weaker than it is, by more than the margin."
    ),
}


def link_notes(tables: PublishedTables, terms: Iterable[FigureTerm]) -> list[str]:
    related = {
        (a.table, a.column, b.column)
        for term in terms
        for origins in term.relates
        for a, b in combinations(sorted(origins), 2)
        if a.table == b.table
    }
    found: dict[str, dict[str, None]] = {doubt: {} for doubt in _NOTES}
    for table in sorted({table for table, _, _ in related}):
        for a, b, doubt in _doubtful_pairs(tables, table):
            if (table, *sorted(map(fold_name, (a, b)))) in related:
                found[doubt][f"`{a}` with `{b}`"] = None
    return [_NOTES[doubt].format(_listed(list(pairs))) for doubt, pairs in found.items() if pairs]


def _listed(pairs: list[str]) -> str:
    more = len(pairs) - NAMED_PAIRS
    return ", ".join(pairs[:NAMED_PAIRS]) + f", and {more:,} more" * (more > 0)


def _doubtful_pairs(tables: PublishedTables, table: str) -> Iterator[tuple[str, str, str]]:
    """Those of each version that a table of rows shows."""
    # This imports the model, which a figure of one column need not wait for.
    from warehouse.releases.versions import release_by_id

    for release_id in tables.releases_with_layout(table):
        stored = release_by_id(tables.connection, release_id)
        names = stored.spec.column_names
        for (a, b), doubt in stored.layout.doubtful_pairs(stored.spec.domain).items():
            yield names[a], names[b], doubt
