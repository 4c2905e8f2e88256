"""Choose the tables that a discovery covers, and their links. No cell is read.

Links come from the partial spec, from declared foreign keys, or from names. Outside Postgres a
column's name may itself be data, as one record can add a column. So the columns of every link by
name are `watched`, and a discovery is refused unless several units fill each.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from diffgen.errors import UsageError
from diffgen.schema import limits
from diffgen.spec.builder import check_keys
from diffgen.spec.partial import Partial
from diffgen.spec.tree import read_of, table_named
from warehouse.drafting import name_hints
from warehouse.drafting.links import (
    Basis,
    NamedLinks,
    TableLink,
    declared_links,
    original_of,
    possible_keys,
)
from warehouse.drafting.table_tree import TableTree, grow_tree
from warehouse.ledger.budgets import Budget
from warehouse.sources.declared_keys import ListedTable, Listing
from warehouse.sources.listing import list_tables
from warehouse.sources.request import Source
from warehouse.storage.database import Warehouse
from warehouse.storage.names import canonical_name, fold_name

ADVICE_TO_CHOOSE = (
    "To choose the tables, list them under `tables` in a partial spec for --from. For this table "
    "alone, pass --single."
)


@dataclass(frozen=True)
class Linked:
    """A `partial` spec in which every table has its links, and what else is known of those.

    By each table's name, `watched` has the columns whose names suggested a link, and `unread` the
    reason for each reference that the spec cannot hold. `notes` are for the steward alone. It
    `is_proposed` if the steward did not list the tables.
    """

    partial: Partial
    watched: Mapping[str, list[str]] = field(default_factory=dict)
    unread: Mapping[str, dict[str, str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    is_proposed: bool = False


def link_tables(warehouse: Warehouse, partial: Partial, budget: Budget | None) -> Linked:
    """Complete the links of the stated `tables`, or else look for tables below the source."""
    if "tables" in partial.related:
        return _complete(warehouse, partial)
    sources = [Source.of(partial.outline)]
    listing = list_tables(warehouse, sources) if _may_be_a_root(partial) else None
    return _propose(listing, partial, budget) if listing else Linked(partial)


def lacks_links(partial: Partial) -> bool:
    """Whether a stated table has no `references`, or refers to a table with no key."""
    stated = _Stated.of(partial)
    parents = {parent for _, parent in stated.references.values()}
    return bool(set(stated.below) - set(stated.references) or parents - set(stated.keys))


def _may_be_a_root(partial: Partial) -> bool:
    """A spec that lists what to discover gets no more. The other keys are not for a root."""
    keys = partial.keys
    has_rows = "order_by" in keys or any("constant" in entry for entry in partial.columns.values())
    has_rows = has_rows or (partial.outline.table.max_rows or 1) > 1
    return not (partial.open_names or has_rows or keys.get("method") == "paper")


def _propose(listing: Listing, partial: Partial, budget: Budget | None) -> Linked:
    root, declared, named = listing.asked[0], declared_links(listing), NamedLinks(listing)
    members, charges = (budget.members, budget.charges) if budget else ((), ())
    public = {
        canonical_name(keys.get("source", name))
        for name, keys in partial.related.get("public_tables", {}).items()
    }

    def links_to(parent: ListedTable) -> Iterator[TableLink]:
        by_name = (link for link in named.to(parent) if link.basis == Basis.TABLE_NAME)
        for link in (*(link for link in declared if link.parent == parent), *by_name):
            if canonical_name(link.child.source) in public:
                continue
            if link.child == root or not (original := original_of(link, listing)):
                yield link
            elif canonical_name(link.child.source) in members:
                # One more column can make a table look like a copy, so it is not just passed over.
                raise UsageError(
                    f"{link.child.name} shares the budget of {root.name}, and may be a table below "
                    f"it or a copy of {original.name}. {ADVICE_TO_CHOOSE}"
                )

    key, fixed = partial.outline.unit.person, charges[0]["unit_column"] if charges else None
    if "unit" not in partial.keys and fixed in [*map(fold_name, root.columns)]:
        key = fixed
    tree = grow_tree(root, links_to, key)
    is_shared = any(canonical_name(table.source) in members for table in tree.links)
    if not tree.links or (charges and not is_shared):
        return Linked(partial, notes=(*tree.left_out(listing), *_unshared(tree)))
    if len(tree.links) > limits.TABLES:
        raise UsageError(f"Over {limits.TABLES} tables lie below {root.name}. {ADVICE_TO_CHOOSE}")
    if "unit" not in partial.keys and not charges:
        above = [link for link in declared if link.child == root]
        _refuse_unsure_unit(tree, [*above, *named.tables_named_by(root)])
    names = tree.names(partial.outline.source)
    tables = {
        names[table]: {"source": table.source} if table.source != names[table] else {}
        for table in tree.links
    }
    linked = _with_links(partial, tree, names, tables)
    return replace(linked, notes=tuple(tree.left_out(listing)), is_proposed=True)


def _unshared(tree: TableTree) -> list[str]:
    names = ", ".join(table.name for table in tree.links)
    said = (
        f"{tree.root.name} is discovered alone, as it was charged before and no table below it "
        f"shares its budget: {names}."
    )
    return [said] * bool(names)


def _refuse_unsure_unit(tree: TableTree, references: Iterable[TableLink]) -> None:
    """A root row is taken for the unit unasked, but not if it may belong to someone."""
    root, key = tree.root, str(tree.key(tree.root))
    owners = [link for link in references if link.parent not in tree.tables]
    has_owner = owners or any(name_hints.names_person(c) and c != key for c in root.columns)
    if has_owner and not name_hints.names_people(root.name):
        raise UsageError(
            f"Say whom the guarantee protects, as the first charge on {root.name} fixes that for "
            "good. Its rows may belong to people, whose table would be a better start. Otherwise "
            "pass `--unit row` for each of its rows with all that lies below it, or `--unit "
            "COLUMN` with the column that identifies a person, for this table alone."
        )


@dataclass(frozen=True)
class _Stated:
    """What a partial spec says of its private tables, by their names, with the root first.

    `references` has a table's column and its parent.
    """

    sources: dict[str, Source]
    references: dict[str, tuple[str, str]]
    keys: dict[str, str]

    @classmethod
    def of(cls, partial: Partial) -> "_Stated":
        related = deepcopy(partial.related)
        for name, table in related.get("tables", {}).items():
            table["read"] = partial.related_reads.get(name)
        written = {"unit": "row"} | partial.keys | partial.local | related
        written["columns"] = partial.columns | partial.joins
        root = check_keys(written, partial.origin, partial.lines)
        stated = cls({root.source: Source(root.source, root.read)}, {}, {})
        columns = {root.source: root.columns}
        for name, keys in (root.tables or {}).items():
            stated.sources[name] = Source(keys.source or name, read_of(root, name, keys))
            columns[name] = keys.columns
        for name, column, entry in ((t, *c) for t in columns for c in columns[t].items()):
            if entry.type == "key":
                stated.keys.setdefault(name, column)
            elif entry.references and (parent := table_named(root, entry.references)) in columns:
                stated.references[name] = column, parent
        stated.keys.update({root.source: root.unit.column} if root.unit else {})
        return stated

    @property
    def below(self) -> list[str]:
        return list(self.sources)[1:]


def _complete(warehouse: Warehouse, partial: Partial) -> Linked:
    if not lacks_links(partial):
        return Linked(partial)
    stated = _Stated.of(partial)
    if listing := list_tables(warehouse, list(stated.sources.values())):
        names = dict(zip(listing.asked, stated.sources, strict=True))
        tree = grow_tree(listing.asked[0], _links_among(listing, names, stated))
        if len(tree.links) == len(stated.below):
            return _with_links(partial, tree, names, partial.related["tables"])
    raise UsageError(
        f"{partial.origin} does not say how all its `tables` join, and no declared key or name "
        "does. Give each a column such as `order_id: {references: orders}`, and each parent one "
        "such as `id: {type: key}`."
    )


def _links_among(
    listing: Listing, names: Mapping[ListedTable, str], stated: _Stated
) -> Callable[[ListedTable], Iterator[TableLink]]:
    """The links between the stated tables that agree with all that is stated."""
    declared, named, root = declared_links(listing), NamedLinks(listing), listing.asked[0]

    def links_to(parent: ListedTable) -> Iterator[TableLink]:
        key, found = stated.keys.get(names[parent]), [*declared, *named.to(parent)]
        for child in (table for table in names if table != root):
            column, above = stated.references.get(names[child], (None, None))
            if column and key and above == names[parent]:
                yield TableLink(child, column, parent, key, Basis.STATED)
            elif column and above == names[parent]:
                yield from _to_any_key(child, column, parent, declared)
            elif not column:
                yield from (
                    link
                    for link in found
                    if (link.child, link.parent) == (child, parent)
                    if fold_name(link.key) == fold_name(key or link.key)
                    if parent == root or link.basis != Basis.SHARED_NAME
                )

    return links_to


def _to_any_key(
    child: ListedTable, column: str, parent: ListedTable, declared: Iterable[TableLink]
) -> list[TableLink]:
    """The links of a stated reference, whose parent's key is not stated."""
    ours = child, fold_name(column), parent
    found = [own for own in declared if (own.child, fold_name(own.column), own.parent) == ours]
    keys = possible_keys(parent, column)
    return found or [TableLink(child, column, parent, key, Basis.TABLE_NAME) for key in keys]


def _with_links(
    partial: Partial,
    tree: TableTree,
    names: Mapping[ListedTable, str],
    stated: Mapping[str, Mapping[str, Any]],
) -> Linked:
    tables = {}
    for table, link in tree.links.items():
        own = stated[names[table]]
        entries = {link.column: {"references": names[link.parent]}}
        entries |= {key: {"type": "key"}} if (key := tree.key(table)) else {}
        tables[names[table]] = {**own, "columns": _added(entries, own.get("columns", {}))}
    if partial.outline.unit.person is None:
        partial = partial.with_person(str(tree.key(tree.root)))
    watched = {name: list[str]() for name in names.values()}
    for link in (*tree.links.values(), *tree.spare):
        if link.is_by_name and link.child in tree.tables and not partial.outline.in_postgres:
            watched[names[link.child]].append(link.column)
            watched[names[link.parent]].append(link.key)
    unread = {names[table]: tree.other_references(table) for table in tree.tables}
    return Linked(replace(partial, related=partial.related | {"tables": tables}), watched, unread)


def _added(entries: Mapping[str, Any], stated: Mapping[str, Any]) -> dict[str, Any]:
    """The stated columns, after these. One that is merely listed takes its entry from these."""
    described = {fold_name(name) for name, entry in stated.items() if entry}
    added = {name: entry for name, entry in entries.items() if fold_name(name) not in described}
    return added | {c: e for c, e in stated.items() if fold_name(c) not in map(fold_name, added)}
