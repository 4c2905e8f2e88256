"""What is known of a query's columns once it is traced, and how a SELECT finds them by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from warehouse.asking import syntax
from warehouse.asking.normalizing import tables_read
from warehouse.asking.syntax import Node
from warehouse.asking.tables import PublishedTables
from warehouse.asking.terms import Origins
from warehouse.storage.names import fold_name


@dataclass(frozen=True)
class TracedColumn:
    """A column of a table or a query. It has a `formula` if it is a figure."""

    name: str
    formula: Node | None = None
    is_id: bool = False
    is_noisy: bool = False
    origins: Origins = frozenset()


@dataclass(frozen=True)
class TracedQuery:
    """What a table or a query gives: its own `columns`, and then the `hidden` ones.

    `key` is among those if it has figures. `is_of_groups` says that each row stands for a group,
    and not for one row or person. `picked_by` has the columns that decide which rows it has.
    """

    columns: Sequence[TracedColumn]
    hidden: Sequence[str] = ()
    key: str | None = None
    is_of_groups: bool = False
    picked_by: Origins = frozenset()

    @property
    def has_figures(self) -> bool:
        return any(column.formula for column in self.columns)


class Trace(Protocol):
    """Traces a query in place. With `needs_key`, it gets a key even if it has no figures."""

    def __call__(self, query: Node, *, needs_key: bool = False) -> TracedQuery: ...


def reads_noisy(tables: PublishedTables, tree: object) -> bool:
    return any(map(tables.is_noisy, tables_read(tree)))


def has_error(tables: PublishedTables, tree: object) -> bool:
    """Whether a tree reads a table that only estimates its source."""
    return any(map(tables.replicates_of, tables_read(tree))) or reads_noisy(tables, tree)


@dataclass(frozen=True)
class FromClause:
    """The traced tables and subqueries of one SELECT, each with its alias."""

    tables: PublishedTables
    sources: Sequence[tuple[str, TracedQuery]]

    @property
    def is_of_groups(self) -> bool:
        return all(source.is_of_groups for _, source in self.sources)

    def find(self, node: Node) -> tuple[TracedQuery, TracedColumn] | None:
        """The source and column that an expression names, if it is such a name."""
        names = [fold_name(name) for name in node.get("column_names", ())]
        qualified = [s for alias, s in self.sources if names[1:] and fold_name(alias) == names[0]]
        wanted = names[1:2] if qualified else names[:1]
        for source in qualified or [source for _, source in self.sources]:
            for column in source.columns:
                if [fold_name(column.name)] == wanted:
                    return source, column
        return None

    def found_in(self, tree: object) -> list[tuple[TracedQuery, TracedColumn]]:
        within = map(self.find, syntax.walk(tree, into_subqueries=False))
        return [found for found in within if found]

    def columns_in(self, tree: object) -> list[TracedColumn]:
        return [column for _, column in self.found_in(tree)]

    def uses_figure(self, tree: object) -> bool:
        return any(column.formula for column in self.columns_in(tree))

    def column(self, node: Node) -> TracedColumn:
        """The column that an expression names, or else what it takes on from those within it."""
        if found := self.find(node):
            return found[1]
        within = self.columns_in(node)
        is_same = node["type"] in ("OPERATOR_CAST", "OPERATOR_COALESCE")
        is_id = is_same and not syntax.aggregates_in(node) and any(c.is_id for c in within)
        is_noisy = any(column.is_noisy for column in within) or reads_noisy(self.tables, node)
        return TracedColumn("", None, is_id, is_noisy)

    def origins_in(self, tree: object, items: Sequence[Node] = ()) -> Origins:
        """The columns of rows that a tree reads, also through the aliases of a select list."""
        free = set(map(self.alias_named, syntax.walk(tree, into_subqueries=False)))
        used = [item for item in items if fold_name(item["alias"]) in free]
        found = Origins().union(*(column.origins for column in self.columns_in(tree)))
        return found | self.origins_in(used, [i for i in items if i not in used]) if used else found

    def alias_named(self, node: Node) -> str | None:
        """A name that the FROM clause lacks, which may be an alias in the select list."""
        is_free = node.get("class") == "COLUMN_REF" and not self.find(node)
        return fold_name(node["column_names"][0]) if is_free else None
