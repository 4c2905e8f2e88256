"""Show a version's replicates through a view over their weights.

A replicate shows each stored row a whole number of times. So `NAME_vN_weights` holds each row once,
with any heaped values, and then the spare rows. Its `_weight` is a list: how often each replicate
shows it. With `order_by` it holds each person once, and every column is a list of their rows'
values. The view then keeps those rows together and in order with no sort.

`NAME_vN_replicates` is the view. A copy's ids lie one `_id_step` past those of the last copy. The
digest is of the weights, which need no other table, so that a query reads just one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import duckdb

from diffgen.spec.names import REPLICATE_COLUMN, REPLICATES_SUFFIX, split_suffix, unused_name
from warehouse.storage import repetition, sql, table_specs
from warehouse.storage.table_specs import TableRecord

WEIGHTS_SUFFIX = "_weights"


def is_replicates(entry: TableRecord) -> bool:
    return split_suffix(entry["suffix"])[1] == REPLICATES_SUFFIX


def weights_name(entry: TableRecord) -> str:
    """The name of the table that holds a table of replicates."""
    prefix = split_suffix(entry["suffix"])[0]
    return f"{entry['name']}_v{entry['version']}{prefix}{WEIGHTS_SUFFIX}"


@dataclass(frozen=True)
class WeightsLayout:
    """How one version's weights are laid out, which follows from its spec.

    `columns` are those of the rows, and `ids` the made-up ones among them. `person` is set if each
    stored row is a whole person. `count` is the number of replicates.
    """

    columns: tuple[str, ...]
    ids: tuple[str, ...]
    person: str | None
    count: int

    @classmethod
    def of_spec(cls, spec: Mapping[str, Any]) -> Self:
        ids, person = table_specs.id_columns(spec), table_specs.ordered_person(spec)
        return cls(tuple(spec["columns"]), tuple(ids), person, spec["replicates"])

    @classmethod
    def of_version(cls, connection: duckdb.DuckDBPyConnection, entry: TableRecord) -> Self:
        return cls.of_spec(table_specs.spec_of(connection, entry))

    @property
    def step_column(self) -> str:
        return unused_name("_id_step", self.columns)

    def query(self, weights: str, count: int | None = None) -> str:
        """The replicates' rows. For a larger `count` than its own, they start again from the first.

        `weights` is SQL for the table, or for a pack of such tables.
        """
        numbers = f"range(1, {(count or self.count) + 1:d})"
        place = f"({REPLICATE_COLUMN} - 1) % len(_weight) + 1" if count else REPLICATE_COLUMN
        if self.person is None:
            crossed = f"{weights}, {numbers} AS numbers({REPLICATE_COLUMN})"
            shown = f"({repetition.weighted(crossed, f'_weight[{place}]')})"
            query = repetition.row_by_row(f"(FROM {shown} WHERE _weight > 0)")
        else:
            # A join with the numbers is quicker, but need not keep the order of rows.
            crossed = f"(SELECT *, unnest({numbers}) AS {REPLICATE_COLUMN} FROM {weights})"
            query = self._histories(crossed, f"_weight[{place}]", self.person)
        if self.ids:
            step = sql.name(self.step_column)
            query = repetition.with_own_ids(query, dict.fromkeys(self.ids, step))
            query = f"SELECT * EXCLUDE ({step}) FROM ({query})"
        return repetition.unweighted(query)

    def _histories(self, people: str, copies: str, person: str) -> str:
        """Each copy of each person, row by row, with the copy's number as `_weight`.

        Lists are indexed and not unnested, so that a query reads only the columns that it uses.
        """
        size = f"len({sql.name(person)})"
        places = repetition.weighted(people, f"unnest(range({copies} * {size}))")
        cells = [f"{name}[_weight % {size} + 1] AS {name}" for name in map(sql.name, self.columns)]
        return (
            f"SELECT * REPLACE ({', '.join(cells)}, _weight // {size} AS _weight) FROM ({places})"
        )


def view_query(connection: duckdb.DuckDBPyConnection, entry: TableRecord) -> str:
    """The query of the view over a version's weights."""
    layout = WeightsLayout.of_version(connection, entry)
    return layout.query(sql.name("released", weights_name(entry)))
