"""Read a source once, into a snapshot of leaf codes, and count on that snapshot in SQL.

The snapshot is taken before the charge. So a view that throws does so for free, every pass sees the
same rows, and after the charge only small integers are touched.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from math import prod

import numpy as np

from diffgen._domain.calendar import Span
from diffgen._domain.cut import Axis, Codes, Ints, Table, shape
from diffgen._domain.spec import Spec
from diffgen._metered.counting import HASH_PRIME, SALT_DIGITS, hash_weights
from diffgen.errors import DataError
from warehouse import encoding, sql
from warehouse.encoding import SourceColumn
from warehouse.engines import Engine, drawn_by_hash

CODED, BOUNDED = "diffgen_coded", "diffgen_bounded"
STRAYS_SHOWN = 10
MOST_GROUPS = 40_000


@dataclass(frozen=True)
class Faults:
    """True counts of rows that do not fit the spec. They are for the steward alone."""

    outside: dict[str, int]
    without_person: int
    without_date: int


class Snapshot:
    def __init__(
        self, engine: Engine, spec: Spec, found: dict[str, SourceColumn], span: Span | None
    ) -> None:
        self.engine, self.spec, self.found, self.span = engine, spec, found, span
        self.codes = [f"c{i}" for i in range(len(spec._columns))]
        self.numbers = {
            i: number
            for i, c in enumerate(spec._columns)
            if (number := encoding.costly_number(c, found[c.name].cell, found[c.name].family))
        }

    def take(self) -> Faults:
        spec = self.spec
        selected = [
            f"CAST({self._code(i)} AS {'TINYINT' if column.size < 128 else 'SMALLINT'}) AS c{i}"
            for i, column in enumerate(spec._columns)
        ]
        faults = [f"{code} < 0" for code in self.codes] + ["false", "false"]
        if spec._person:
            column = self.found[spec._person]
            selected.append(f"{encoding.person(sql.name(column.name), column.family)} AS person")
            faults[-2] = "person IS NULL"
        if self.span:
            selected.append(f"{self.day} IS NULL AS undated")
            faults[-1] = "undated"
        with self._reading():
            self.engine.materialize(CODED, f"SELECT {', '.join(selected)} FROM {self._rows()}")
            named = (f"count(*) FILTER (WHERE {fault}) AS f{i}" for i, fault in enumerate(faults))
            # The last condition lets the engine skip blocks by their least and greatest values.
            (counts,) = self.engine.integers(
                f"SELECT {', '.join(named)} FROM {CODED} WHERE {' OR '.join(faults)}"
            ).tolist()
        return Faults(dict(zip(spec.column_names, counts, strict=False)), *counts[-2:])

    def strays(self, name: str) -> list[tuple[str | None, int]]:
        """A column's commonest values outside its domain, with their rows."""
        code = self._code(self.spec.column_names.index(name))
        with self._reading():
            rows = self.engine.rows(
                f"SELECT CAST({sql.name(self.found[name].name)} AS VARCHAR) AS v, count(*) AS n "
                f"FROM {self._rows()} WHERE {code} < 0 GROUP BY 1 ORDER BY 2 DESC, 1 "
                f"LIMIT {STRAYS_SHOWN}"
            )
        return [(value, count) for value, count in rows]

    def clocks(self) -> set[bool]:
        """True if a row of the source is dated by an instant, and False if one is as written."""
        if self.dating.family != "text":
            return {self.dating.family == "instant"}
        cell = self.dating.cell
        with self._reading():
            rows = self.engine.rows(
                f"SELECT DISTINCT {encoding.has_offset(cell)} FROM {self.engine.source} "
                f"WHERE {cell} IS NOT NULL"
            )
        return {zoned for (zoned,) in rows}

    def any_row(self, condition: str) -> bool:
        """Whether a row of the whole source meets a condition."""
        with self._reading():
            return bool(
                self.engine.rows(f"SELECT 1 FROM {self.engine.source} WHERE {condition} LIMIT 1")
            )

    def counter(self) -> "SqlCounter":
        """Apply each column's `otherwise` rule, then cut each person down to `max_rows`."""
        pairs = list(zip(self.spec._columns, self.codes, strict=True))
        selected = [f"{encoding.apply_rule(column, code)} AS {code}" for column, code in pairs]
        kept = [f"{code} >= 0" for column, code in pairs if column.otherwise == "drop"]
        rows = f"SELECT {', '.join(selected)}{', person' * bool(self.spec._person)} FROM {CODED}"
        rows += f" WHERE {' AND '.join(kept) or 'true'}"
        if self.spec._person:
            with self._reading():
                self.engine.materialize(BOUNDED, self._first_rows(f"({rows})"))
            rows = f"SELECT {', '.join(self.codes)} FROM {BOUNDED} WHERE true"
        return SqlCounter(self.engine, rows, bool(self.spec._person))

    def _first_rows(self, rows: str) -> str:
        """The same choice as diffgen/_metered/frame.py makes, from a person's own rows alone."""
        codes, most = ", ".join(self.codes), self.spec._max_rows
        *weights, copy_weight = hash_weights(len(self.codes))
        terms = zip(self.codes, weights, strict=True)
        content = " + ".join(f"CAST({code} AS BIGINT) * {weight}" for code, weight in terms)
        salt = self.engine.from_hex(f"substring(md5(person), 1, {SALT_DIGITS})")
        rank = f"(content + copy * {copy_weight}) % {HASH_PRIME} * ({salt} + 1) % {HASH_PRIME}"
        return f"""
            WITH crowded AS (
                SELECT person FROM {rows} AS r GROUP BY person HAVING count(*) > {most}
            ), hashed AS (
                SELECT r.*, ({content}) % {HASH_PRIME} AS content
                FROM {rows} AS r SEMI JOIN crowded ON r.person = crowded.person
            ), copies AS (
                SELECT *, row_number() OVER (PARTITION BY person, content ORDER BY {codes}) AS copy
                FROM hashed
            ), placed AS (
                SELECT *, row_number() OVER (PARTITION BY person ORDER BY {rank}, {codes}) AS place
                FROM copies
            )
            SELECT {codes}, person FROM placed WHERE place <= {most}
            UNION ALL
            SELECT {codes}, r.person FROM {rows} AS r ANTI JOIN crowded ON r.person = crowded.person
        """

    def _code(self, position: int) -> str:
        column = self.spec._columns[position]
        found = self.found[column.name]
        number = f"diffgen_n{position}" if position in self.numbers else None
        return encoding.code(
            column, found.cell, found.family, enums=self.engine.enums, number=number
        )

    @property
    def dating(self) -> SourceColumn:
        """The column that puts a row in a period."""
        assert self.spec._period
        return self.found[self.spec._period.column]

    @property
    def day(self) -> str:
        assert self.spec._period
        return encoding.as_date(self.dating.cell, self.dating.family, self.spec._period.timezone)

    def _rows(self) -> str:
        """The source, or one period of it. Rows with no date come too, to fail the checks."""
        cells = dict.fromkeys(sql.name(column.name) for column in self.found.values())
        selected = [*cells, *(f"{number} AS diffgen_n{i}" for i, number in self.numbers.items())]
        return (
            f"(SELECT {', '.join(selected)} FROM {self.engine.source} WHERE {self._inside()}) AS s"
        )

    def _inside(self) -> str:
        if self.span is None:
            return "true"
        assert self.spec._period
        first, last = self.spec._period.first_day(self.span), self.span.end - timedelta(1)
        return f"coalesce({self.day} BETWEEN DATE '{first}' AND DATE '{last}', true)"

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """An engine's errors quote cells, so their text goes to the steward alone."""
        try:
            yield
        except self.engine.data_errors as error:
            raise DataError(
                f"{self.spec.source} raised an error as it was read. Mend the view or file.",
                details=str(error)[:2000],
            ) from None


@dataclass(frozen=True)
class SqlCounter:
    """`rows` is a query for the codes, which ends in its WHERE clause."""

    engine: Engine
    rows: str
    has_people: bool

    def counts(self, tables: Sequence[Table], where: Table = ()) -> list[Ints]:
        """Small tables share a query, which reads only their columns of the snapshot."""
        passing = " AND ".join(f"{_group(axis)} = 1" for axis in where) or "true"
        batches: list[list[Table]] = []
        for table in tables:
            if not batches or _leaf_cells([*batches[-1], table]) > MOST_GROUPS:
                batches.append([])
            batches[-1].append(table)
        return [counts for batch in batches for counts in self._count(batch, passing)]

    def _count(self, tables: Sequence[Table], passing: str) -> Iterator[Ints]:
        """Grouping by leaf is the quickest, so only a table too large for that is coarsened."""
        axes = {axis.column: axis for table in tables for axis in table}
        sizes, coarsened = {i: len(axis.groups) for i, axis in axes.items()}, set()
        for axis in sorted(axes.values(), key=lambda axis: axis.size / len(axis.groups)):
            if prod(sizes.values()) > MOST_GROUPS:
                sizes[axis.column] = axis.size
                coarsened.add(axis.column)
        # `%` changes nothing, but tells DuckDB how few groups there are.
        keys = [
            f"{_group(axis)} % {axis.size} AS k{i}" if i in coarsened else f"c{i} AS k{i}"
            for i, axis in axes.items()
        ]
        *found, rows = self.engine.integers(
            f"SELECT {', '.join(keys)}, count(*) AS n "
            f"FROM ({self.rows}) AS r WHERE {passing} GROUP BY ALL"
        ).T
        key = dict(zip(axes, found, strict=True))
        for table in tables:
            places = [
                key[a.column] if a.column in coarsened else a.lookup[key[a.column]] for a in table
            ]
            counts = np.zeros(shape(table), dtype=np.int64)
            np.add.at(counts, tuple(places), rows)
            yield counts

    def sample(self, rate: float) -> Codes:
        query = self.rows
        if rate < 1 and self.has_people:
            query += f" AND {drawn_by_hash('person', rate)}"
        elif rate < 1:
            query += f" AND {self.engine.drawn_rows(CODED, rate)}"
        return np.asfortranarray(self.engine.integers(query, np.int16))


def _group(axis: Axis) -> str:
    return encoding.group(axis, f"c{axis.column}")


def _leaf_cells(tables: Sequence[Table]) -> int:
    return prod({axis.column: len(axis.groups) for table in tables for axis in table}.values())
