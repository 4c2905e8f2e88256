"""Read a source once, into a snapshot of leaf codes.

The snapshot is taken before the charge. So a view that throws does so for free, every pass sees the
same rows, and after the charge only small integers are touched.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from diffgen.methods.readiness import PARTS, UnitCounts
from diffgen.schema.rules.conditions import Rule
from warehouse.sources import cell_sql, rule_sql
from warehouse.sources.bounding import bound_contributions
from warehouse.sources.coded_rows import BOUNDED, CODED, CodedRows
from warehouse.sources.columns import SourceColumn
from warehouse.sources.counter import SqlCounter
from warehouse.sources.engine import Engine, redacted_errors
from warehouse.sources.request import ReadRequest
from warehouse.storage import sql

# How many of a column's values outside its domain the steward is shown.
STRAYS_SHOWN = 10


@dataclass(frozen=True)
class RowFaults:
    """True counts of the rows that do not fit the spec. They are for the steward alone.

    `outside` counts the values outside each column's domain, and `broken` the rows that break each
    rule.
    """

    outside: dict[str, int]
    without_person: int
    without_date: int
    broken: dict[Rule, int]


class Snapshot:
    """One reading of a source table, kept in the engine as leaf codes.

    `found` has the source's column for each name in the request. `take` reads the rows, and
    `counter` then gives a method its view of them.
    """

    def __init__(
        self, engine: Engine, request: ReadRequest, found: dict[str, SourceColumn]
    ) -> None:
        self.engine, self.request, self.found, self.span = engine, request, found, request.span
        self.codes = [f"c{i}" for i in range(len(request.domain.view.columns))]
        self.flags = {f"b{k}": rule for k, rule in enumerate(request.domain.checked_rules)}
        # Each fault that `take` found, as a condition, and whether `otherwise: drop` covers it.
        self._unfit: dict[str, bool] = {}
        self.numbers = {
            i: number
            for i, c in enumerate(request.domain.columns)
            if (number := cell_sql.costly_number(c, found[c.name].cell, found[c.name].family))
        }

    def take(self) -> RowFaults:
        """Read the source into the temporary table CODED, and count its faults."""
        request = self.request
        selected = {
            f"c{i}": f"CAST({self._code(i)} AS {_code_type(column.size)})"
            for i, column in enumerate(request.domain.columns)
        }
        own = self.codes[: len(request.domain.columns)]
        faults = [*(f"{code} < 0" for code in own), *self.flags, "false", "false"]
        if request.unit.person:
            column = self.found[request.unit.person]
            # A whole number tells people apart as its text does, and is quicker to group by.
            who = sql.name(column.name)
            who = who if column.family == "whole" else cell_sql.person(who, column.family)
            selected["person"] = who
            faults[-2] = "person IS NULL"
        if self.span:
            selected["undated"] = f"{self.day} IS NULL"
            faults[-1] = "undated"
        with self.redacted_errors():
            self.engine.materialize(CODED, self._coded(selected))
            named = (f"count(*) FILTER (WHERE {fault}) AS f{i}" for i, fault in enumerate(faults))
            # The last condition lets the engine skip blocks by their least and greatest values.
            (counts,) = self.engine.integers(
                f"SELECT {', '.join(named)} FROM {CODED} WHERE {' OR '.join(faults)}"
            ).tolist()
        outside = dict(zip(request.domain.names, counts, strict=False))
        broken = dict(zip(self.flags.values(), counts[len(own) :], strict=False))
        otherwise = [c.otherwise for c in request.domain.columns] + [
            r.otherwise for r in self.flags.values()
        ]
        self._unfit = {
            fault: fate == "drop"
            for fault, rows, fate in zip(faults, counts, [*otherwise, "fail", "fail"], strict=True)
            if rows and fate in ("fail", "drop")
        }
        return RowFaults(outside, counts[-2], counts[-1], broken)

    def size(self) -> int:
        """The true number of rows that `take` read, before any is dropped."""
        return self._count("true")

    def faulty_rows(self) -> int:
        """The true number of rows that are left out though no `otherwise` asks for that."""
        return self._count(self._faulty)

    def _count(self, condition: str) -> int:
        with self.redacted_errors():
            query = f"SELECT count(*) AS n FROM {CODED} WHERE {condition}"
            return int(self.engine.integers(query)[0][0])

    def unit_counts(self) -> UnitCounts:
        """The true counts that the readiness test needs. An undated row is in no period's test."""
        unit, dated = self.request.unit, "NOT undated" if self.span else "true"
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
                f"least(n, {self.request.table.max_rows})",
                f"ceil({PARTS} * faulty / n)",
            )
            sums = [f"CAST(coalesce(sum({e}), 0) AS BIGINT) AS s{i}" for i, e in enumerate(each)]
            queries.append(
                f"SELECT count(*) AS people, {', '.join(sums)} "
                f"FROM (SELECT {tallies} AND person IS NOT NULL GROUP BY person) AS t"
            )
        with self.redacted_errors():
            found = [self.engine.integers(query)[0].tolist() for query in queries]
        return UnitCounts(*map(sum, zip(*found, strict=True)))

    @property
    def _kept(self) -> str:
        """The condition for a row to be counted. It tests only for the faults that some row has."""
        return " AND ".join(f"NOT ({fault})" for fault in self._unfit) or "true"

    @property
    def _faulty(self) -> str:
        """The condition for a row to be left out though no `otherwise` asks for that."""
        return " OR ".join(f for f, is_dropped in self._unfit.items() if not is_dropped) or "false"

    def _coded(self, selected: dict[str, str]) -> str:
        """The query for CODED: `selected`, and each gap, rule's verdict and summed value."""
        domain, numbers, exact = self.request.domain, [], []
        for i in domain.exact_places:
            column, found = domain.columns[i], self.found[domain.columns[i].name]
            if column.scale:
                number = cell_sql.as_number(found.cell, found.family, column.kind, column.timezone)
                numbers.append(f"{f'diffgen_n{i}' if i in self.numbers else number} AS n{i}")
            exact.append(f"{cell_sql.apply_rule(column, f'c{i}')} AS k{i}")
            exact.append(f"{cell_sql.ticks(column, f'c{i}', f'n{i}')} AS t{i}")
        named = [f"{expression} AS {name}" for name, expression in selected.items()]
        query = f"SELECT {', '.join([*named, *numbers])} FROM {self._rows()}"
        if not exact:
            return query
        kept = list(selected)
        kept += [f"CAST({rule_sql.gap_code(g)} AS SMALLINT) AS c{g.place}" for g in domain.gaps]
        kept += [f"{rule_sql.broken(domain, rule)} AS {flag}" for flag, rule in self.flags.items()]
        kept += [f"t{i}" for i in domain.summed]
        query = f"SELECT *, {', '.join(exact)} FROM ({query}) AS coded"
        return f"SELECT {', '.join(kept)} FROM ({query}) AS ticked"

    def strays(self, name: str) -> list[tuple[str | None, int]]:
        """The commonest values of a column that lie outside its domain, each with its rows."""
        code = self._code(self.request.domain.names.index(name))
        with self.redacted_errors():
            rows = self.engine.rows(
                f"SELECT CAST({sql.name(self.found[name].name)} AS VARCHAR) AS v, count(*) AS n "
                f"FROM {self._rows()} WHERE {code} < 0 GROUP BY 1 ORDER BY 2 DESC, 1 "
                f"LIMIT {STRAYS_SHOWN}"
            )
        return [(value, count) for value, count in rows]

    def rows_by_clock(self) -> dict[bool, int]:
        """How many rows of the source are dated by an instant (True), and how many as written.

        A typed column has one clock, so its rows are not counted.
        """
        if self.period_column.family != "text":
            return {self.period_column.family == "instant": 1}
        with self.redacted_errors():
            rows = self.engine.rows(
                f"SELECT {cell_sql.has_offset(self.period_column.cell)} AS zoned, count(*) AS n "
                f"FROM {self.engine.source} WHERE {self.day} IS NOT NULL GROUP BY 1"
            )
        return dict(rows)

    def source_rows(self, condition: str) -> int:
        """How many rows of the whole source meet a condition."""
        with self.redacted_errors():
            query = f"SELECT count(*) AS n FROM {self.engine.source} WHERE {condition}"
            return int(self.engine.integers(query)[0][0])

    def counter(self) -> SqlCounter:
        """Apply each `otherwise`, leave out faulty rows, and cut each person to `max_rows`."""
        domain = self.request.domain
        pairs = list(zip(domain.view.columns, self.codes, strict=True))
        selected = [f"{cell_sql.apply_rule(column, code)} AS {code}" for column, code in pairs]
        ticks = tuple(f"t{i}" for i in domain.summed)
        rows = CodedRows(CODED, tuple(selected), ticks, self._kept)
        if self.request.unit.person:
            with_people = f"({rows.select(*selected, *ticks, 'person')})"
            with self.redacted_errors():
                bound_contributions(self.engine, self.request.table, with_people, self.codes)
            rows = CodedRows(BOUNDED, tuple(self.codes), ticks)
        return SqlCounter(self.engine, rows, has_people=bool(self.request.unit.person))

    def _code(self, position: int) -> str:
        column = self.request.domain.columns[position]
        found = self.found[column.name]
        number = f"diffgen_n{position}" if position in self.numbers else None
        return cell_sql.code(
            column, found.cell, found.family, lookup=self.engine.lookup, number=number
        )

    @property
    def period_column(self) -> SourceColumn:
        """The column that puts a row in a period."""
        assert self.request.period
        return self.found[self.request.period.column]

    @property
    def day(self) -> str:
        """SQL for the day that puts a row in a period."""
        assert self.request.period
        return cell_sql.as_date(
            self.period_column.cell, self.period_column.family, self.request.period.timezone
        )

    def _rows(self) -> str:
        """The source's rows, or one period's. Rows with no date are included, to be reported."""
        cells = dict.fromkeys(sql.name(column.name) for column in self.found.values())
        selected = [*cells, *(f"{number} AS diffgen_n{i}" for i, number in self.numbers.items())]
        rows = f"{self.engine.source} WHERE {self.read_condition}"
        return f"(SELECT {', '.join(selected)} FROM {rows}) AS s"

    @property
    def read_condition(self) -> str:
        """The condition for a row to be read: it is in the period, or it has no date."""
        return f"coalesce({self.in_period}, true)" if self.span else "true"

    @property
    def in_period(self) -> str:
        """The condition that a row's day lies in the period being read."""
        if self.span is None:
            return "true"
        assert self.request.period
        first, last = self.request.period.first_day(self.span), self.span.end - timedelta(1)
        return f"{self.day} BETWEEN DATE '{first}' AND DATE '{last}'"

    def redacted_errors(self) -> AbstractContextManager[None]:
        return redacted_errors(self.engine, self.request.source.name)


def _code_type(leaves: int) -> str:
    """The narrowest SQL type that holds a column's codes."""
    return "TINYINT" if leaves <= np.iinfo(np.int8).max else "SMALLINT"
