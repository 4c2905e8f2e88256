"""Store a release in one commit, and read stored ones back."""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np

from diffgen._domain.cut import Axis, Table, cells, shape
from diffgen._domain.spec import Spec, nearest
from diffgen._noisy.margins import margin, noise_sd
from diffgen._noisy.records import NoisyTable
from diffgen.errors import UsageError
from warehouse import chain, sql
from warehouse.connection import fetch
from warehouse.database import Warehouse
from warehouse.formats.grids import stored_grid, stored_spec
from warehouse.ledger import Claim, epsilon_fields, today
from warehouse.views import refresh_views

if TYPE_CHECKING:
    from warehouse.publication import Publication, PublishedTable

_SQL_TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE", "M": "DATE", "O": "VARCHAR"}


def store(
    warehouse: Warehouse,
    claim: Claim,
    charge_id: int,
    publication: "Publication",
    flow_run_id: str | None,
) -> int:
    spec, scale = claim.spec, publication.tables[0].scale
    earlier = warehouse.rows("FROM audit.releases WHERE lower(name) = lower(?)", claim.name)
    name, number = earlier[0]["name"] if earlier else claim.name, len(earlier) + 1
    with warehouse.transaction():
        release_id = chain.next_id(warehouse, "release")
        warehouse.insert(
            "audit.releases",
            {
                "release_id": release_id,
                "charge_id": charge_id,
                "kind": claim.kind,
                "name": name,
                "version": number,
                "source": claim.source,
                **epsilon_fields(spec.epsilon),
                "method": claim.method,
                "unit": describe_unit(spec),
                "period": claim.span and claim.span.label,
                "spec": spec.to_json(),
                "request": claim.request,
                "request_digest": claim.digest,
                "layout": publication.layout,
                "error_margin": scale and margin(scale),
                "advice": "\n".join([*_left_out(claim), *publication.advice]) or None,
                "software_version": version("diffgen"),
                "flow_run_id": flow_run_id,
                "released_on": today(),
                "grid": stored_grid(spec),
            },
        )
        steps = [
            {"release_id": release_id, "step": n, **vars(step), **epsilon_fields(step.epsilon)}
            for n, step in enumerate(publication.steps, 1)
        ]
        warehouse.insert("audit.steps", *steps)
        for table in publication.tables:
            stored_as = f"{name}_v{number}{table.suffix}"
            _create(warehouse.connection, stored_as, table)
            warehouse.insert(
                "audit.tables",
                {
                    "release_id": release_id,
                    "table_name": stored_as,
                    "suffix": table.suffix,
                    "noise_sd": table.scale and noise_sd(table.scale),
                    "error_margin": table.scale and margin(table.scale),
                    "digest": chain.table_digest(warehouse.connection, stored_as),
                },
            )
        refresh_views(warehouse.connection, name)
        chain.append(warehouse, "release", release_id)
    return release_id


def _left_out(claim: Claim) -> list[str]:
    period, span = claim.spec._period, claim.span
    if not (period and span) or period.first_day(span) == span.start:
        return []
    return [f"This is only a part of {span.label}: rows dated before {period.since} are left out."]


def describe_unit(spec: Spec) -> str:
    return f"{spec._person}, at most {spec._max_rows} rows each" if spec._person else "row"


def _create(connection: duckdb.DuckDBPyConnection, name: str, table: "PublishedTable") -> None:
    frame = table.frame
    types = {
        name: table.types.get(name) or _SQL_TYPES[frame[name].dtype.kind] for name in frame.columns
    }
    casts = ", ".join(
        f"{sql.cast(f'c{i}', kind)} AS {sql.name(name)}"
        for i, (name, kind) in enumerate(types.items())
    )
    connection.register(
        "diffgen_frame", frame.set_axis([f"c{i}" for i in range(frame.shape[1])], axis=1)
    )
    try:
        connection.execute(
            f"CREATE TABLE {sql.name('released', name)} AS SELECT {casts} FROM diffgen_frame"
        )
    finally:
        connection.unregister("diffgen_frame")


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

    def noisy_tables(self) -> list[NoisyTable]:
        """The tables as they were drawn. Stored rows keep the order of their cells."""
        table = self.table("_counts" if len(self._layout) > 1 else "")
        found = self.connection.execute(f"SELECT _noisy_count FROM {table}").fetchnumpy()
        ends = np.cumsum([cells(axes) for _, axes in self._layout])
        parts = np.split(np.asarray(found["_noisy_count"]), ends[:-1])
        return [
            NoisyTable(entry["role"], axes, part.reshape(shape(axes)), entry["scale"])
            for (entry, axes), part in zip(self._layout, parts, strict=True)
        ]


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
