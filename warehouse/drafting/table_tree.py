"""Choose, from the links between tables, the tree that lies below a root."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from diffgen.errors import SpecError
from diffgen.spec.names import check_table_name
from warehouse.drafting.links import TableLink
from warehouse.sources.declared_keys import ListedTable, Listing
from warehouse.storage.names import fold_name


@dataclass(frozen=True)
class TableTree:
    """A `root`, and for each table below it the link to its parent, parents first.

    `spare` are the links to its tables that it does not use.
    """

    root: ListedTable
    links: dict[ListedTable, TableLink]
    spare: list[TableLink]

    @property
    def tables(self) -> list[ListedTable]:
        return [self.root, *self.links]

    def children(self, table: ListedTable) -> list[ListedTable]:
        return [child for child, link in self.links.items() if link.parent == table]

    def key(self, table: ListedTable) -> str | None:
        """The column that a table's children refer to."""
        return next((link.key for link in self.links.values() if link.parent == table), None)

    def lineage(self, table: ListedTable) -> list[ListedTable]:
        """A table, and then each one above it."""
        return [table, *self.lineage(self.links[table].parent)] if table in self.links else [table]

    def names(self, root: str) -> dict[ListedTable, str]:
        """What a spec calls each table, given what it calls the root."""
        names = {self.root: root}
        for table in self.links:
            options = (table.name, f"{table.schema}_{table.name}", f"table_{len(names)}")
            names[table] = next(name for name in options if _is_free(name, [*names.values()]))
        return names

    def other_references(self, table: ListedTable) -> dict[str, str]:
        """A table's columns that hold keys of the tree and cannot be released, each with why."""
        own = (self.key(table), self.links[table].column if table in self.links else None)
        reasons = {}
        for link in (link for link in self.spare if link.child == table and link.column not in own):
            if link.parent == table:
                why = "it refers to its own table, so a row could belong to two units"
            elif table in self.lineage(link.parent):
                why = f"it refers to {link.parent.name} below it, which would make a cycle"
            else:
                why = f"it refers to a second private parent, {link.parent.name}, and a row has one"
            reasons[link.column] = why
        return reasons

    def left_out(self, listing: Listing) -> Iterator[str]:
        """A sentence for each foreign key that leads to the tree, and that a spec cannot hold."""
        for own in listing.foreign_keys:
            if len(own.columns) > 1 and own.parent in self.tables:
                what = "That link" if own.child in self.tables else "It"
                yield (
                    f"{own.child.name} refers to {own.parent.name} by a composite key "
                    f"({', '.join(own.columns)}). {what} is left out, as a spec's keys have one "
                    "column. Views that join them into one can be listed under `tables`."
                )
        for link in {own.child: own for own in self.spare if own.child not in self.tables}.values():
            yield (
                f"{link.child.name} is left out: it refers to {link.parent.name} by {link.key}, "
                "which is not that table's key in this spec. A view that has the key can be listed "
                "under `tables`."
            )


def grow_tree(
    root: ListedTable,
    links_to: Callable[[ListedTable], Iterable[TableLink]],
    key: str | None = None,
) -> TableTree:
    """The tree of all tables that lead to `root`, by its `key` if one is given.

    A table has one key, which is that of its surest link. Of several parents it takes one that all
    its rows have, and then the lowest: lines that name their customer too go under their order.
    """
    tree, usable, seen = TableTree(root, {}, []), list[TableLink](), list[TableLink]()
    for parent in (queue := [root]):
        seen += (found := sorted(links_to(parent), key=lambda link: link.basis))
        taken = tree.links[parent].column if parent in tree.links else None
        found = [link for link in found if link.child not in (root, parent) and link.key != taken]
        own = key if key and parent == root else next((link.key for link in found), "")
        for link in (link for link in found if fold_name(link.key) == fold_name(own)):
            usable.append(link)
            if link.child not in tree.links:
                tree.links[link.child] = link
                queue.append(link.child)
    while better := next((link for link in usable if _is_better(link, tree, usable)), None):
        tree.links[better.child] = better
    links = sorted(tree.links.values(), key=lambda link: len(tree.lineage(link.child)))
    spare = [link for link in seen if link not in links]
    return TableTree(root, {link.child: link for link in links}, spare)


def _is_better(link: TableLink, tree: TableTree, usable: list[TableLink]) -> bool:
    def merit(own: TableLink) -> tuple[int, bool, int]:
        return -own.basis, own.is_required, len(tree.lineage(own.parent))

    is_its_key = any(own.parent == link.child and own.key == link.column for own in usable)
    if is_its_key or link.child in tree.lineage(link.parent):
        return False
    return merit(link) > merit(tree.links[link.child])


def _is_free(name: str, earlier: list[str]) -> bool:
    try:
        check_table_name(name, earlier)
    except SpecError:
        return False
    return name.lower() != earlier[0].rpartition(".")[2].lower()
