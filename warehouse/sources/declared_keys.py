"""What a database declares of its tables: their columns' names, and their keys. No row is read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ListedTable:
    """A table or view, as its catalog lists it. A spec reads it by the name `source`."""

    source: str
    schema: str
    name: str
    columns: tuple[str, ...]
    primary_key: tuple[str, ...] = ()
    is_view: bool = False


@dataclass(frozen=True)
class DeclaredKey:
    """A foreign key: the `columns` of `child` hold the `keys` of `parent`."""

    child: ListedTable
    columns: tuple[str, ...]
    parent: ListedTable
    keys: tuple[str, ...]
    is_required: bool


@dataclass(frozen=True)
class Listing:
    """A database's `tables` and `foreign_keys`. `asked` has those of the names that were given."""

    asked: list[ListedTable]
    tables: list[ListedTable]
    foreign_keys: list[DeclaredKey]
