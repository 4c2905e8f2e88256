"""Warn of a figure that relates two columns whose link the rows may have lost."""

from collections import defaultdict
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


# A column of a release: the `Spec.prefix` of its table, and its folded name.
_Column = tuple[str, str]


def link_notes(tables: PublishedTables, terms: Iterable[FigureTerm]) -> list[str]:
    related: dict[int, set[frozenset[_Column]]] = defaultdict(set)
    for origins in (origins for term in terms for origins in term.relates):
        for a, b in combinations(origins, 2):
            ours, theirs = tables.shown[a.table], tables.shown[b.table]
            pair = frozenset([(ours.prefix, a.column), (theirs.prefix, b.column)])
            for version in ours.versions if ours.stem == theirs.stem else ():
                if version.get("layout"):
                    related[version["release_id"]].add(pair)
    found: dict[str, dict[str, None]] = {doubt: {} for doubt in _NOTES}
    for release_id, pairs in sorted(related.items()):
        for a_name, b_name, doubt in _doubtful_pairs(tables, release_id, pairs):
            found[doubt][f"`{a_name}` with `{b_name}`"] = None
    return [_NOTES[doubt].format(_listed(list(pairs))) for doubt, pairs in found.items() if pairs]


def _listed(pairs: list[str]) -> str:
    more = len(pairs) - NAMED_PAIRS
    return ", ".join(pairs[:NAMED_PAIRS]) + f", and {more:,} more" * (more > 0)


def _doubtful_pairs(
    tables: PublishedTables, release_id: int, pairs: set[frozenset[_Column]]
) -> Iterator[tuple[str, str, str]]:
    """Those of these pairs that are doubtful in one version, by their columns' names.

    Two tables of which neither lies above the other are never measured together.
    """
    # This imports the model, which a figure of one column need not wait for.
    from warehouse.releases.versions import release_by_id

    stored = release_by_id(tables.connection, release_id)
    columns = {
        f"{own.spec.table.name}.{name}" if stored.spec.has_tables else name: (
            own.prefix,
            fold_name(name),
        )
        for own in stored.tables
        for name in own.spec.column_names
    }
    doubts = {frozenset(pair): "unmeasured" for pair in combinations(columns, 2)}
    for own in stored.tables:
        view, doubtful = own.spec.domain.view, own.layout.doubtful_pairs(own.spec.domain)
        ours = (name for name, (prefix, _) in columns.items() if prefix == own.prefix)
        names = dict(enumerate(ours)) | {i: view.names[i] for i in view.inherited_places}
        for a, b in combinations(names, 2):
            if a in view.own_places:
                doubts[frozenset([names[a], names[b]])] = doubtful.get((a, b), "")
    for first, second in combinations(columns, 2):
        doubt = doubts[frozenset([first, second])]
        if doubt and frozenset([columns[first], columns[second]]) in pairs:
            yield first, second, doubt
