"""Read a source once, into a snapshot of leaf codes.

The snapshot is taken before the charge. So a view that throws does so for free, every pass sees the
same rows, and after the charge only small integers are touched.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from diffgen.domain.calendar import Span
from diffgen.errors import DataError
from diffgen.privacy.counting import HASH_PRIME, SALT_DIGITS, hash_weights
from diffgen.spec import Spec
from warehouse.sources import cell_sql
from warehouse.sources.cell_sql import SourceColumn
from warehouse.sources.counter import CODED, SqlCounter
from warehouse.sources.engine import Engine
from warehouse.storage import sql

BOUNDED = "diffgen_bounded"
STRAYS_SHOWN = 10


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
        self.codes = [f"c{i}" for i in range(len(spec.columns))]
        self.numbers = {
            i: number
            for i, c in enumerate(spec.columns)
            if (number := cell_sql.costly_number(c, found[c.name].cell, found[c.name].family))
        }

    def take(self) -> Faults:
        spec = self.spec
        selected = [
            f"CAST({self._code(i)} AS {'TINYINT' if column.size < 128 else 'SMALLINT'}) AS c{i}"
            for i, column in enumerate(spec.columns)
        ]
        faults = [f"{code} < 0" for code in self.codes] + ["false", "false"]
        if spec.unit.person:
            column = self.found[spec.unit.person]
            selected.append(f"{cell_sql.person(sql.name(column.name), column.family)} AS person")
            faults[-2] = "person IS NULL"
        if self.span:
            selected.append(f"{self.day} IS NULL AS undated")
            faults[-1] = "undated"
        with self.reading():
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
        with self.reading():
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
        with self.reading():
            rows = self.engine.rows(
                f"SELECT DISTINCT {cell_sql.has_offset(cell)} FROM {self.engine.source} "
                f"WHERE {cell} IS NOT NULL"
            )
        return {zoned for (zoned,) in rows}

    def any_row(self, condition: str) -> bool:
        """Whether a row of the whole source meets a condition."""
        with self.reading():
            return bool(
                self.engine.rows(f"SELECT 1 FROM {self.engine.source} WHERE {condition} LIMIT 1")
            )

    def counter(self) -> SqlCounter:
        """Apply each column's `otherwise` rule, then cut each person down to `max_rows`."""
        pairs = list(zip(self.spec.columns, self.codes, strict=True))
        selected = [f"{cell_sql.apply_rule(column, code)} AS {code}" for column, code in pairs]
        kept = [f"{code} >= 0" for column, code in pairs if column.otherwise == "drop"]
        if self.spec.unit.person:
            selected.append("person")
        rows = f"SELECT {', '.join(selected)} FROM {CODED}"
        rows += f" WHERE {' AND '.join(kept) or 'true'}"
        if self.spec.unit.person:
            with self.reading():
                self.engine.materialize(BOUNDED, self._first_rows(f"({rows})"))
            rows = f"SELECT {', '.join(self.codes)} FROM {BOUNDED} WHERE true"
        return SqlCounter(self.engine, rows, bool(self.spec.unit.person))

    def _first_rows(self, rows: str) -> str:
        """The same choice as diffgen/privacy/frame.py makes, from a person's own rows alone."""
        codes, most = ", ".join(self.codes), self.spec.unit.max_rows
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
        column = self.spec.columns[position]
        found = self.found[column.name]
        number = f"diffgen_n{position}" if position in self.numbers else None
        return cell_sql.code(
            column, found.cell, found.family, enums=self.engine.enums, number=number
        )

    @property
    def dating(self) -> SourceColumn:
        """The column that puts a row in a period."""
        assert self.spec.period
        return self.found[self.spec.period.column]

    @property
    def day(self) -> str:
        assert self.spec.period
        return cell_sql.as_date(self.dating.cell, self.dating.family, self.spec.period.timezone)

    def _rows(self) -> str:
        """The source, or one period of it. Rows with no date come too, to fail the checks."""
        cells = dict.fromkeys(sql.name(column.name) for column in self.found.values())
        selected = [*cells, *(f"{number} AS diffgen_n{i}" for i, number in self.numbers.items())]
        return f"(SELECT {', '.join(selected)} FROM {self.engine.source} WHERE {self.inside}) AS s"

    @property
    def inside(self) -> str:
        """The condition for a row to be read."""
        if self.span is None:
            return "true"
        assert self.spec.period
        first, last = self.spec.period.first_day(self.span), self.span.end - timedelta(1)
        return f"coalesce({self.day} BETWEEN DATE '{first}' AND DATE '{last}', true)"

    @contextmanager
    def reading(self) -> Iterator[None]:
        """An engine's errors quote cells, so their text goes to the steward alone."""
        try:
            yield
        except self.engine.data_errors as error:
            raise DataError(
                f"{self.spec.source} raised an error as it was read. Mend the view or file.",
                details=str(error)[:2000],
            ) from None
