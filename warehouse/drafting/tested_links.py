"""Find the tree below a table for a draft, testing each link by name against the rows.

These are true figures, so they serve only `init`, whose draft the steward must review.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from warehouse.drafting.draft_sources import DraftSource, open_sources
from warehouse.drafting.links import Basis, NamedLinks, TableLink, declared_links, original_of
from warehouse.drafting.table_tree import TableTree, grow_tree
from warehouse.sources.declared_keys import ListedTable, Listing
from warehouse.storage.database import Warehouse

# A link by name is proposed if more than this share of its references find a parent. Lower would
# join tables whose ids merely overlap, and higher would miss those with many orphans.
MIN_SHARE_FOUND = 0.5


def find_tree(
    warehouse: Warehouse, listing: Listing, postgres: str | None, key: str | None
) -> tuple[TableTree, list[str]]:
    """The tree below the table that was asked for, and a sentence on each link that it lacks."""
    declared, named = declared_links(listing), NamedLinks(listing)
    rejected = dict[ListedTable, str]()

    def links_to(parent: ListedTable) -> Iterator[TableLink]:
        yield from (link for link in declared if link.parent == parent)
        proposed = []
        for link in named.to(parent):
            if not (original := original_of(link, listing)):
                proposed.append(link)
            elif original != parent:
                rejected[link.child] = f"it looks like a copy of {original.name}"
        for link, outcome in _tested(warehouse, postgres, proposed):
            if isinstance(outcome, TableLink):
                yield outcome
            elif link.basis == Basis.TABLE_NAME:
                rejected.setdefault(link.child, outcome)

    tree = grow_tree(listing.asked[0], links_to, key)
    notes = [f"{t.name} is left out: {why}." for t, why in rejected.items() if t not in tree.tables]
    return tree, [*tree.left_out(listing), *notes]


def _tested(
    warehouse: Warehouse, postgres: str | None, links: list[TableLink]
) -> list[tuple[TableLink, TableLink | str]]:
    if not links:
        return []
    ids = defaultdict[str, list[str]](list)
    for link in links:
        ids[link.child.source].append(link.column)
        ids[link.parent.source].append(link.key)
    with open_sources(warehouse, postgres, ids, only_ids=True) as opened:
        found = dict(zip(ids, opened, strict=True))
        return [
            (link, _test(warehouse, link, found[link.child.source], found[link.parent.source]))
            for link in links
        ]


def _test(
    warehouse: Warehouse, link: TableLink, child: DraftSource, parent: DraftSource
) -> TableLink | str:
    """The link as the rows bear it out, or why they do not."""
    (row,) = warehouse.rows(
        f"""
        WITH keys AS (
            SELECT {parent.key(link.key)} AS k, count(*) AS holders FROM {parent.sql} GROUP BY 1
        ), refs AS (SELECT {child.key(link.column)} AS k, count(*) AS n FROM {child.sql} GROUP BY 1)
        SELECT (SELECT bool_and(holders = 1 OR k IS NULL) FROM keys) AS is_unique,
            coalesce(sum(n), 0) AS rows, coalesce(sum(n) FILTER (k IS NOT NULL), 0) AS filled,
            coalesce(sum(n) FILTER (holders > 0), 0) AS found,
            count(*) FILTER (holders > 0 AND n > 1) > 0 AS repeats
        FROM refs LEFT JOIN keys USING (k)
        """
    )
    named = f"its {link.column} is named after {link.parent.name}"
    if not row["is_unique"]:
        return f"{named}, but {link.key} is not unique there"
    if row["found"] <= MIN_SHARE_FOUND * row["filled"]:
        return f"{named}, but most of its rows find no parent there"
    if link.basis == Basis.SHARED_NAME and not row["repeats"]:
        return "either table could be the parent"
    return replace(link, is_required=row["found"] == row["rows"])
