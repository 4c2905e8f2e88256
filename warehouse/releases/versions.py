"""Read stored releases back, from a warehouse or a public file."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb
import numpy as np

from diffgen.domain.axes import Axis, Table, cells, shape
from diffgen.domain.noise import Noise
from diffgen.domain.spelling import nearest
from diffgen.errors import UsageError
from diffgen.results.records import Measurement
from diffgen.spec import Spec
from warehouse.storage import sql
from warehouse.storage.connection import fetch
from warehouse.storage.formats.grids import stored_spec


@dataclass(frozen=True)
class StoredRelease:
    """A row of `audit.releases`, in a warehouse or a public file."""

    connection: duckdb.DuckDBPyConnection
    row: dict[str, Any]

    def table(self, suffix: str = "") -> str:
        return sql.name("released", f"{self.row['name']}_v{self.row['version']}{suffix}")

    def records(self, table: str) -> list[dict[str, Any]]:
        """This release's rows of `audit.steps` or `audit.tables`."""
        where = f"release_id = {self.row['release_id']:d}"
        return fetch(self.connection, f"FROM audit.{table} WHERE {where} ORDER BY ALL")

    @cached_property
    def spec(self) -> Spec:
        return stored_spec(self.row["spec"], self.row.get("grid"))

    @cached_property
    def _layout(self) -> list[tuple[dict[str, Any], Table]]:
        return [
            (entry, tuple(Axis(column, tuple(groups)) for column, groups in entry["axes"]))
            for entry in json.loads(self.row["layout"] or "[]")
        ]

    @property
    def cut(self) -> Table:
        return next(axes for entry, axes in self._layout if entry["role"] == "cut")

    def measurements(self) -> list[Measurement]:
        """The tables as they were drawn. Stored rows keep the order of their cells."""
        table = self.table("_counts" if len(self._layout) > 1 else "")
        found = self.connection.execute(f"SELECT _noisy_count FROM {table}").fetchnumpy()
        ends = np.cumsum([cells(axes) for _, axes in self._layout])
        parts = np.split(np.asarray(found["_noisy_count"]), ends[:-1])
        return [
            Measurement(entry["role"], axes, part.reshape(shape(axes)), _noise(entry))
            for (entry, axes), part in zip(self._layout, parts, strict=True)
        ]


def _noise(entry: dict[str, Any]) -> Noise:
    """Format 1 drew only Laplace noise, and did not say so."""
    return Noise(entry["scale"], entry.get("gaussian", False))


def find_release(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    number: int | None = None,
    *,
    any_kind: bool = False,
) -> StoredRelease:
    """One version of a release, or else its latest."""
    kinds = "" if any_kind else "AND kind = 'release'"
    rows = fetch(
        connection,
        f"FROM audit.releases WHERE lower(name) = lower(?) AND version = coalesce(?, version) "
        f"{kinds} ORDER BY version DESC LIMIT 1",
        name,
        number,
    )
    if rows:
        return StoredRelease(connection, rows[0])
    known = [
        row["name"]
        for row in fetch(connection, f"SELECT name FROM audit.releases WHERE true {kinds}")
    ]
    if name.lower() in map(str.lower, known):
        raise UsageError(f"{name} has no version {number}. `diffgen audit` lists the versions.")
    raise UsageError(f"There is no release named {name!r}.{nearest(name, known)}")


def release_by_id(connection: duckdb.DuckDBPyConnection, release_id: int) -> StoredRelease:
    (row,) = fetch(connection, f"FROM audit.releases WHERE release_id = {release_id:d}")
    return StoredRelease(connection, row)
