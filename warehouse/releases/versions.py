"""Read stored releases back, from a warehouse or a public file."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import duckdb
import numpy as np

from diffgen.arrays import Ints
from diffgen.errors import SpecError, UsageError
from diffgen.measurements.records import Measurement
from diffgen.schema import limits
from diffgen.schema.axes import Axes
from diffgen.schema.calendar import Span
from diffgen.spec import Spec
from diffgen.spec.names import REPLICATES_SUFFIX, read_count_column
from diffgen.spelling import nearest
from warehouse.releases.layout import Layout
from warehouse.storage import repetition, sql, stored_tables
from warehouse.storage.connection import fetch
from warehouse.storage.formats.grids import stored_spec
from warehouse.storage.status import HELD, PUBLISHED, REJECTED, WITHDRAWN, statuses, versions


@dataclass(frozen=True)
class StoredRelease:
    """One stored version of a release, query, tree or discovery, in a warehouse or a public file.

    `row` is its row of `audit.releases`. With related tables, its rows, spec and counts are those
    of the one at `position`.
    """

    connection: duckdb.DuckDBPyConnection
    row: dict[str, Any]
    position: int = 0

    @cached_property
    def tables(self) -> list["StoredRelease"]:
        """The same version as each of its private tables sees it, the root first."""
        below = self.spec.table_specs[1:]
        return [self, *(replace(self, position=own.position) for own in below)]

    @property
    def prefix(self) -> str:
        return self.spec.prefix if self.position else ""

    def table(self, suffix: str = "") -> str:
        """The quoted name of one of its tables."""
        return sql.name("released", self.entry(suffix)["table_name"])

    def entry(self, suffix: str) -> dict[str, Any]:
        """One of its tables, as `warehouse.storage` takes it."""
        name = f"{self.row['name']}_v{self.row['version']}{self.prefix}{suffix}"
        return self.row | {"table_name": name, "suffix": self.prefix + suffix}

    def records(self, table: str) -> list[dict[str, Any]]:
        """This release's rows of `audit.steps` or `audit.tables`."""
        where = f"release_id = {self.row['release_id']:d}"
        return fetch(self.connection, f"FROM audit.{table} WHERE {where} ORDER BY ALL")

    @cached_property
    def status(self) -> str:
        return statuses(self.connection)[self.row["release_id"]]

    @cached_property
    def spec(self) -> Spec:
        spec = stored_spec(self.row["spec"], self.row.get("grid"))
        if spec.period and self.row["period"] and self.row["kind"] == "release":
            # Format 1 could release a period that its dates' bounds left out.
            with suppress(SpecError):
                spec = spec.within(Span.parse(self.row["period"], spec.period.every))
        return spec.table_specs[self.position]

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.row["layout"], self.spec.table.name if self.position else None)

    @property
    def empty_margin(self) -> float | None:
        """The least margin of a count of its rows. None if it has no replicates."""
        suffix = self.prefix + REPLICATES_SUFFIX
        own = (table for table in self.records("tables") if table["suffix"] == suffix)
        return (next(own, {}) if self.position else self.row).get("empty_margin")

    @property
    def capped_at(self) -> int | None:
        """The most rows of a person that its figures stand for. None if they stand for all.

        Formats 1 and 2 did not undo the cap, and a tree does not.
        """
        if self.spec.unit.person is None or self.row["kind"] == "discovery" or self.spec.has_tables:
            return None
        is_whole = self.layout.counts_people
        if self.row["kind"] == "query":
            # A query stores no layout. Only formats 1 and 2 have no tag.
            is_whole = self.row.get("request_tag") is not None
        return None if is_whole else self.spec.table.max_rows

    @cached_property
    def stored_rows(self) -> str:
        """The quoted name of the table that has each synthetic row once, with its weight."""
        entry = self.entry(repetition.ROWS_SUFFIX)
        return sql.name("released", stored_tables.stored_name(self.connection, entry))

    @property
    def first_rows(self) -> str:
        """A subquery for as many distinct synthetic rows as may be read into memory."""
        return f"(FROM {self.stored_rows} LIMIT {limits.sample_rows(len(self.spec.columns))})"

    @property
    def row_count(self) -> int:
        """How many synthetic rows the version shows."""
        if self.stored_rows != self.table("_rows"):
            return self.total
        (row,) = fetch(self.connection, f"SELECT count(*) AS n FROM {self.stored_rows}")
        return int(row["n"])

    @cached_property
    def total(self) -> int:
        """How many real rows the synthetic ones stand for."""
        weight = "coalesce(fsum(_weight), 0) AS n"
        (row,) = fetch(self.connection, f"SELECT {weight} FROM {self.stored_rows}")
        return round(float(row["n"]))

    @property
    def found_spec(self) -> str:
        """The YAML that a discovery found."""
        return str(fetch(self.connection, f"FROM {self.table('_spec')}")[0]["yaml"])

    @property
    def cut(self) -> Axes:
        return self.layout.cut

    def measurements(self) -> list[Measurement]:
        """The tables as they were drawn. Stored rows keep the order of their cells."""
        if self.layout.counts_people:
            return self._tables_from(read_count_column(self.spec.column_names))
        return self._tables_from("_noisy_count")

    def published_counts(self) -> list[Ints]:
        """The `_noisy_count` of each of `measurements`, which undoes any cap on people's rows."""
        return [table.counts for table in self._tables_from("_noisy_count")]

    def _tables_from(self, column: str) -> list[Measurement]:
        table = self.table("_counts" if len(self.layout.tables) > 1 or self.position else "")
        found = self.connection.execute(f"SELECT {column} FROM {table}").fetchnumpy()
        return list(self.layout.measurements(self.spec.table, np.asarray(found[column])))


def find_version(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    number: int | None = None,
    *,
    any_kind: bool = True,
    among: Container[str] = (PUBLISHED, HELD, REJECTED, WITHDRAWN),
) -> dict[str, Any]:
    """A row of `audit.versions`: by default the latest of those whose status is `among` these."""
    known = fetch(connection, f"FROM {versions(connection)} ORDER BY version DESC")
    if not (named := [row for row in known if row["name"].lower() == name.lower()]):
        names = list({row["name"] for row in known})
        raise UsageError(f"There is no release named {name!r}.{nearest(name, names)}")
    if not any_kind and (kind := named[0]["kind"]) != "release":
        raise UsageError(f"{name} is a {kind}, and this takes a release. Read its tables in SQL.")
    if not (rows := [row for row in named if number in (None, row["version"])]):
        raise UsageError(f"{name} has no version {number}. `diffgen audit` lists the versions.")
    if found := next((row for row in rows if row["status"] in among), None):
        return found
    why = "is awaiting approval" if rows[0]["status"] == HELD else f"was {rows[0]['status']}"
    raise UsageError(f"{rows[0]['name']} v{rows[0]['version']} {why}, so it is not published.")


def find_release(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    number: int | None = None,
    *,
    any_kind: bool = False,
    among: Container[str] = (PUBLISHED,),
) -> StoredRelease:
    """The stored version that `find_version` picks. One that lost its details is refused."""
    found = find_version(connection, name, number, any_kind=any_kind, among=among)
    stored = release_by_id(connection, found["release_id"])
    if stored.row["spec"] is None:
        raise UsageError(
            f"{found['name']} v{found['version']} was lost in a restore, as the public file has no "
            "copy of what is held. Reject it, and release again."
        )
    return stored


def release_by_id(connection: duckdb.DuckDBPyConnection, release_id: int) -> StoredRelease:
    (row,) = fetch(connection, f"FROM audit.releases WHERE release_id = {release_id:d}")
    return StoredRelease(connection, row)
