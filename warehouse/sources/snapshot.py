"""Read a source once, into a snapshot of leaf codes.

The snapshot is taken before the charge. So a view that throws does so for free, every pass sees the
same rows, and after the charge only small integers are touched.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta

from diffgen.methods.readiness import PARTS, UnitCounts
from diffgen.schema.calendar import Span
from diffgen.schema.rules.conditions import Rule
from diffgen.spec import Spec
from warehouse.sources import cell_sql, rule_sql
from warehouse.sources.bounding import bound
from warehouse.sources.cell_sql import SourceColumn
from warehouse.sources.counter import BOUNDED, CODED, SqlCounter
from warehouse.sources.engine import Engine, reading
from warehouse.storage import sql

STRAYS_SHOWN = 10


@dataclass(frozen=True)
class Faults:
    """True counts of rows that do not fit the spec. They are for the steward alone."""

    outside: dict[str, int]
    without_person: int
    without_date: int
    broken: dict[Rule, int]


class Snapshot:
    def __init__(
        self, engine: Engine, spec: Spec, found: dict[str, SourceColumn], span: Span | None
    ) -> None:
        self.engine, self.spec, self.found, self.span = engine, spec, found, span
        self.codes = [f"c{i}" for i in range(len(spec.domain.with_gaps.columns))]
        self.flags = {f"b{k}": rule for k, rule in enumerate(spec.domain.checked_rules)}
        # Each fault that `take` found, as a condition, and whether `otherwise: drop` covers it.
        self._unfit: dict[str, bool] = {}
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
        own = self.codes[: len(spec.columns)]
        faults = [*(f"{code} < 0" for code in own), *self.flags, "false", "false"]
        if spec.unit.person:
            column = self.found[spec.unit.person]
            # A whole number tells people apart as its text does, and is quicker to group by.
            who = sql.name(column.name)
            who = who if column.family == "whole" else cell_sql.person(who, column.family)
            selected.append(f"{who} AS person")
            faults[-2] = "person IS NULL"
        if self.span:
            selected.append(f"{self.day} IS NULL AS undated")
            faults[-1] = "undated"
        with self.reading():
            self.engine.materialize(CODED, self._coded(selected))
            named = (f"count(*) FILTER (WHERE {fault}) AS f{i}" for i, fault in enumerate(faults))
            # The last condition lets the engine skip blocks by their least and greatest values.
            (counts,) = self.engine.integers(
                f"SELECT {', '.join(named)} FROM {CODED} WHERE {' OR '.join(faults)}"
            ).tolist()
        outside = dict(zip(spec.column_names, counts, strict=False))
        broken = dict(zip(self.flags.values(), counts[len(own) :], strict=False))
        ends = [c.otherwise for c in spec.columns] + [r.otherwise for r in self.flags.values()]
        self._unfit = {
            fault: end == "drop"
            for fault, rows, end in zip(faults, counts, [*ends, "fail", "fail"], strict=True)
            if rows and end in ("fail", "drop")
        }
        return Faults(outside, counts[-2], counts[-1], broken)

    def size(self) -> int:
        """The true number of rows that `take` read, before any is dropped."""
        return self._count("true")

    def faulty_rows(self) -> int:
        """How many of those are left out with no `otherwise` to say so."""
        return self._count(self._faulty)

    def _count(self, condition: str) -> int:
        with self.reading():
            query = f"SELECT count(*) AS n FROM {CODED} WHERE {condition}"
            return int(self.engine.integers(query)[0][0])

    def unit_counts(self) -> UnitCounts:
        """For the readiness test. An undated row is in no period, so no period's test counts it."""
        unit, dated = self.spec.unit, "NOT undated" if self.span else "true"
        tallies = (
            f"count(*) AS n, count(*) FILTER (WHERE {self._kept}) AS kept, "
            f"count(*) FILTER (WHERE {self._faulty}) AS faulty FROM {CODED} WHERE {dated}"
        )
        alone = "person IS NULL" if unit.person else "true"
        queries = [
            f"SELECT n, kept, n AS bounded, {PARTS} * faulty AS parts "
            f"FROM (SELECT {tallies} AND {alone}) AS t"
        ]
        if unit.person:
            each = (
                "least(kept, 1)",
                f"least(n, {self.spec.table.max_rows})",
                f"ceil({PARTS} * faulty / n)",
            )
            sums = [f"CAST(coalesce(sum({e}), 0) AS BIGINT) AS s{i}" for i, e in enumerate(each)]
            queries.append(
                f"SELECT count(*) AS people, {', '.join(sums)} "
                f"FROM (SELECT {tallies} AND person IS NOT NULL GROUP BY person) AS t"
            )
        with self.reading():
            found = [self.engine.integers(query)[0].tolist() for query in queries]
        return UnitCounts(*map(sum, zip(*found, strict=True)))

    @property
    def _kept(self) -> str:
        """The condition for a row to be counted. A fault that no row has costs no time in it."""
        return " AND ".join(f"NOT ({fault})" for fault in self._unfit) or "true"

    @property
    def _faulty(self) -> str:
        return " OR ".join(f for f, is_asked in self._unfit.items() if not is_asked) or "false"

    def _coded(self, selected: list[str]) -> str:
        """The codes, and from the same reading each gap, each rule's verdict and what is summed."""
        domain, numbers, exact = self.spec.domain, [], []
        for i in domain.exact_places:
            column, found = domain.columns[i], self.found[domain.columns[i].name]
            if column.scale:
                number = cell_sql.as_number(found.cell, found.family, column.kind, column.timezone)
                numbers.append(f"{f'diffgen_n{i}' if i in self.numbers else number} AS n{i}")
            exact.append(f"{cell_sql.apply_rule(column, f'c{i}')} AS k{i}")
            exact.append(f"{cell_sql.ticks(column, f'c{i}', f'n{i}')} AS t{i}")
        query = f"SELECT {', '.join([*selected, *numbers])} FROM {self._rows()}"
        if not exact:
            return query
        kept = [entry.rpartition(" AS ")[2] for entry in selected]
        kept += [f"CAST({rule_sql.gap_code(g)} AS SMALLINT) AS c{g.place}" for g in domain.gaps]
        kept += [f"{rule_sql.broken(domain, rule)} AS {flag}" for flag, rule in self.flags.items()]
        kept += [f"t{i}" for i in domain.summed]
        query = f"SELECT *, {', '.join(exact)} FROM ({query}) AS coded"
        return f"SELECT {', '.join(kept)} FROM ({query}) AS ticked"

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

    def clocks(self) -> dict[bool, int]:
        """How many rows of the source are dated by an instant (True), and how many as written.

        A typed column has one clock, so its rows are not counted.
        """
        if self.dating.family != "text":
            return {self.dating.family == "instant": 1}
        with self.reading():
            rows = self.engine.rows(
                f"SELECT {cell_sql.has_offset(self.dating.cell)} AS zoned, count(*) AS n "
                f"FROM {self.engine.source} WHERE {self.day} IS NOT NULL GROUP BY 1"
            )
        return dict(rows)

    def source_rows(self, condition: str) -> int:
        """How many rows of the whole source meet a condition."""
        with self.reading():
            query = f"SELECT count(*) AS n FROM {self.engine.source} WHERE {condition}"
            return int(self.engine.integers(query)[0][0])

    def counter(self) -> SqlCounter:
        """Apply each `otherwise`, leave out faulty rows, and cut each person to `max_rows`."""
        domain = self.spec.domain
        pairs = list(zip(domain.with_gaps.columns, self.codes, strict=True))
        selected = [f"{cell_sql.apply_rule(column, code)} AS {code}" for column, code in pairs]
        table, ticks = f"{CODED} WHERE {self._kept}", [f"t{i}" for i in domain.summed]
        if self.spec.unit.person:
            rows = f"(SELECT {', '.join([*selected, *ticks])}, person FROM {table})"
            with self.reading():
                bound(self.engine, self.spec.table, rows, self.codes)
            selected, table = self.codes, f"{BOUNDED} WHERE true"
        return SqlCounter(
            self.engine,
            f"SELECT {', '.join(selected)} FROM {table}",
            f"SELECT {', '.join([*selected, *ticks])} FROM {table}",
            bool(self.spec.unit.person),
        )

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
        """The source, or one period of it. Rows with no date come too, to be told of."""
        cells = dict.fromkeys(sql.name(column.name) for column in self.found.values())
        selected = [*cells, *(f"{number} AS diffgen_n{i}" for i, number in self.numbers.items())]
        return f"(SELECT {', '.join(selected)} FROM {self.engine.source} WHERE {self.inside}) AS s"

    @property
    def inside(self) -> str:
        """The condition for a row to be read: it is in the period, or it has no date."""
        return f"coalesce({self.in_period}, true)" if self.span else "true"

    @property
    def in_period(self) -> str:
        if self.span is None:
            return "true"
        assert self.spec.period
        first, last = self.spec.period.first_day(self.span), self.span.end - timedelta(1)
        return f"{self.day} BETWEEN DATE '{first}' AND DATE '{last}'"

    def reading(self) -> AbstractContextManager[None]:
        return reading(self.engine, self.spec.source)
