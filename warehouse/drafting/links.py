"""Find the ways in which tables may refer to each other, from declared keys and from names.

No cell is read. `init` goes on to test a link by name against the rows, and a discovery must not.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from warehouse.drafting import name_hints
from warehouse.sources.declared_keys import ListedTable, Listing
from warehouse.storage.names import fold_name

# Two tables are copies if they share more than this much of the wider one's other columns. Lower
# would take a child for a copy because both have `created_at` and the like.
SHARE_OF_A_COPY = 2 / 3


class Basis(IntEnum):
    """Why a column is taken to refer to a table, from the surest reason down."""

    STATED = 0
    DECLARED = 1
    # The column is named after the table, as `customer_id` is after `customers`.
    TABLE_NAME = 2
    # Both tables have a key of one name. Names do not say which of the two is the parent.
    SHARED_NAME = 3


@dataclass(frozen=True)
class TableLink:
    """A `column` of `child` that holds the `key` of `parent`.

    It `is_required` if every row is known to have a parent.
    """

    child: ListedTable
    column: str
    parent: ListedTable
    key: str
    basis: Basis
    is_required: bool = False

    @property
    def is_by_name(self) -> bool:
        return self.basis >= Basis.TABLE_NAME


def declared_links(listing: Listing) -> list[TableLink]:
    """Those of one column, in the order of their tables and columns."""
    links = [
        TableLink(
            own.child, own.columns[0], own.parent, own.keys[0], Basis.DECLARED, own.is_required
        )
        for own in listing.foreign_keys
        if len(own.columns) == 1
    ]
    return sorted(links, key=lambda own: (own.child.source, own.child.columns.index(own.column)))


class NamedLinks:
    """The links that names suggest, from tables that declare no foreign key.

    One more column can add links, and takes none away. A discovery's privacy rests on that.
    """

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        declaring = {own.child for own in listing.foreign_keys}
        self._children = [
            (table, {name: name_hints.referred_name(name) for name in sorted(table.columns)})
            for table in listing.tables
            if table not in declaring and (table in listing.asked or not table.is_view)
        ]
        self._taken = {name for own in listing.tables for name in name_hints.table_names(own.name)}

    def to(self, parent: ListedTable) -> Iterator[TableLink]:
        """Those that lead to this table. A column has one for each key that it may hold."""
        for child, columns in self._children:
            is_beside = child.schema == parent.schema or child in self._listing.asked
            if child != parent and is_beside:
                yield from self._between(child, columns, parent)

    def _between(
        self, child: ListedTable, columns: dict[str, str], parent: ListedTable
    ) -> Iterator[TableLink]:
        names = name_hints.table_names(parent.name, child.name)
        is_own = name_hints.table_names(child.name, parent.name).__contains__
        for column, referred in columns.items():
            if referred in names and not is_own(referred):
                keys = possible_keys(parent, column)
                yield from (TableLink(child, column, parent, key, Basis.TABLE_NAME) for key in keys)
            elif referred not in self._taken and name_hints.names_shared_key(column):
                keys = [key for key in parent.columns if fold_name(key) == fold_name(column)]
                yield from (
                    TableLink(child, column, parent, key, Basis.SHARED_NAME) for key in keys
                )

    def tables_named_by(self, child: ListedTable) -> Iterator[TableLink]:
        """Those that lead from this table, by a column that is named after another."""
        for table, columns in self._children:
            for parent in self._listing.tables if table == child else ():
                if parent != child and parent.schema == child.schema:
                    links = self._between(child, columns, parent)
                    yield from (link for link in links if link.basis == Basis.TABLE_NAME)


def possible_keys(table: ListedTable, reference: str = "") -> list[str]:
    """The columns of a table that its key may be in, from the likeliest."""
    names, wanted = name_hints.table_names(table.name), fold_name(reference)
    columns = sorted(table.columns)
    bare = [name for name in columns if fold_name(name) in name_hints.REFERENCES]
    found = [
        *(table.primary_key if len(table.primary_key) == 1 else ()),
        *(name for name in columns if fold_name(name) == wanted),
        *(name for name in bare if wanted.endswith(fold_name(name))),
        *(name for name in bare if fold_name(name) == "id"),
        *(name for name in columns if name_hints.referred_name(name) in names),
    ]
    return list(dict.fromkeys(found))


def original_of(link: TableLink, listing: Listing) -> ListedTable | None:
    """The table of which a link's child seems to be a copy, and so no child by name.

    That is its parent, as for `adult_holdout`, or a table whose name its own extends, as
    `orders_backup` does.
    """
    if not link.is_by_name:
        return None
    child, name = link.child, fold_name(link.child.name)
    others = [
        table
        for table in listing.tables
        if table.schema == child.schema and not table.is_view
        if name.startswith(fold_name(table.name) + "_")
        or name.endswith("_" + fold_name(table.name))
    ]
    return next((own for own in (link.parent, *others) if _is_copy(child, own, link.column)), None)


def _is_copy(table: ListedTable, original: ListedTable, key: str) -> bool:
    ours, theirs = ({*map(fold_name, own.columns)} for own in (table, original))
    if fold_name(key) not in theirs:
        return False
    shared, widest = len(ours & theirs) - 1, max(len(ours), len(theirs)) - 1
    return ours <= theirs or shared > SHARE_OF_A_COPY * widest
