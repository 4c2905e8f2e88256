"""The primary and foreign keys of a release's tables of rows, for whatever declares them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from diffgen.spec import Spec
from diffgen.spec.names import table_suffix


@dataclass(frozen=True)
class KeyedTable:
    """A private or a public table, by its `name` in the spec and the name of its `source`.

    `prefix` is as in `Spec.prefix`. `references` has the table that each foreign key leads to.
    `id_types` has the SQL type of each made-up id in an exported database.
    """

    name: str
    source: str
    prefix: str
    key: str | None
    is_public: bool = False
    references: Mapping[str, "KeyedTable"] = field(default_factory=dict)
    id_types: Mapping[str, str] = field(default_factory=dict)


def keyed_tables(spec: Spec) -> list[KeyedTable]:
    """Each table after all those that it refers to."""
    found = {
        name: KeyedTable(name, keys.source or name, table_suffix(name), keys.key, is_public=True)
        for name, keys in (spec.document.public_tables or {}).items()
    }
    for own in spec.table_specs:
        table, key = own.table, own.table.key or next(iter(own.table.ids.row), None)
        links = filter(None, [table.foreign_key, *table.lookups])
        references = {link.column: found[link.parent] for link in links}
        stated = own.document.columns
        types = {name: (stated[name].sql_type or "BIGINT").upper() for name in table.ids.names}
        if link := table.foreign_key:
            types[link.column] = found[link.parent].id_types[str(found[link.parent].key)]
        found[table.name] = KeyedTable(
            table.name, own.source, own.prefix, key, False, references, types
        )
    return list(found.values())
