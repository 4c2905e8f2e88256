"""SQL that finds a text among a column's declared values. Each engine names the way it uses."""

from collections.abc import Iterable, Mapping

from diffgen.schema.columns import Column
from warehouse.storage import sql

# A list of up to this many values is searched in order. A longer one is quicker to find by hash,
# where the engine can.
SHORT_LIST = 64


class ListLookup:
    """A way to find a text's leaf by searching a list literal, which works on every engine."""

    def find(self, text: str, leaves: Mapping[str, int]) -> str:
        """The leaf of a text, or NULL if it is not among the keys of `leaves`."""
        # SQL text cannot hold a NUL character.
        leaves = {key: leaf for key, leaf in leaves.items() if "\0" not in key}
        return self._find(text, leaves) if leaves else "NULL"

    def find_as_declared(self, text: str, column: Column) -> list[str]:
        """A quick first lookup for cells that are spelled exactly as declared, if one would pay."""
        if len(column.values) > SHORT_LIST or "exact" in dict(column.matcher.texts):
            return []
        return [self.find(text, {value: leaf for leaf, value in enumerate(column.values)})]

    def _find(self, text: str, leaves: Mapping[str, int]) -> str:
        return find_literal(text, {sql.text(key): leaf for key, leaf in leaves.items()})


class EnumLookup(ListLookup):
    """A quicker way for DuckDB, which finds a text by hash when it casts it to an ENUM."""

    def find_as_declared(self, text: str, column: Column) -> list[str]:
        if any("\0" in value for value in column.values):
            return super().find_as_declared(text, column)
        return [_enum_place(text, column.values)]

    def _find(self, text: str, leaves: Mapping[str, int]) -> str:
        if len(leaves) <= SHORT_LIST:
            return super()._find(text, leaves)
        return f"{list(leaves.values())}[{_enum_place(text, leaves)} + 1]"


LIST_LOOKUP, ENUM_LOOKUP = ListLookup(), EnumLookup()


def find_literal(value: str, leaves: Mapping[str, int]) -> str:
    """The leaf of a value, where the keys of `leaves` are SQL literals.

    An absent value's position is NULL in DuckDB and 0 in Spark, and both give NULL.
    """
    listed = ", ".join(map(str, leaves.values()))
    return f"[NULL, {listed}][CAST(list_position([{', '.join(leaves)}], {value}) AS INT) + 1]"


def _enum_place(text: str, values: Iterable[str]) -> str:
    return f"CAST(enum_code(TRY_CAST({text} AS ENUM({', '.join(map(sql.text, values))}))) AS INT)"
