"""The tables that a query may read, and the replicates that stand in for those of rows."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb
import numpy as np

from diffgen.arrays import Floats
from diffgen.errors import UsageError
from diffgen.spelling import nearest
from warehouse.storage import sql
from warehouse.storage.connection import fetch
from warehouse.storage.names import fold_name
from warehouse.storage.periods import latest_of_each_period, overlapped
from warehouse.storage.status import PUBLISHED, versions

# The tables of `released` that only describe a release, and hold no noisy count or sum.
_DESCRIPTIVE = ("_cut", "_bins", "_links")
_OTHER_SCHEMAS = ("audit", "information_schema")


@dataclass(frozen=True)
class ReplicateSet:
    """The replicates of one version, or of all the versions that a view of periods shows.

    `rows` and `replicates` are quoted names. `ids` are the folded names of the made-up ids.
    """

    rows: str
    replicates: str
    count: int
    factor: float
    empty_margin: float
    ids: frozenset[str] = frozenset()


class PublishedTables:
    """What the current catalog of a connection has published."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        listed = connection.execute(
            "SELECT schema_name, table_name FROM ("
            "SELECT database_name, schema_name, table_name FROM duckdb_tables() UNION ALL "
            "SELECT database_name, schema_name, view_name FROM duckdb_views()"
            ") WHERE database_name = current_database() AND schema_name = 'released'"
        ).fetchall()
        self.names = {fold_name(name) for _, name in listed}

    def find(self, schema: str, name: str) -> str | None:
        """The folded name of a table of `released`, or None for one of the audit's."""
        if fold_name(schema) in _OTHER_SCHEMAS:
            return None
        if fold_name(schema) in ("", "released") and fold_name(name) in self.names:
            return fold_name(name)
        self._refuse_unpublished(name)
        shown = sorted(each for each in self.names if not each.startswith("_"))
        raise UsageError(
            f"No table named {'.'.join(filter(None, [schema, name]))!r} is published."
            f"{nearest(name, shown)} `ask` reads only the schemas `released` and `audit`."
        )

    def is_noisy(self, table: str) -> bool:
        """Whether a table's figures have an error that no replicates show."""
        return table not in self._shown and not table.endswith(_DESCRIPTIVE)

    def is_generalized(self, table: str) -> bool:
        """Whether it is a release's generalized table, which bears the release's own name."""
        return f"{table}_rows" in self._shown

    def releases_with_layout(self, table: str) -> list[int]:
        """The `release_id` of each version that a table of rows shows, if its layout is stored."""
        return [row["release_id"] for row in self._shown[table][1] if row.get("layout")]

    def cell_edges(self, table: str, column: str) -> Iterator[tuple[Floats, Floats]]:
        """The least and the greatest value in each cell of a number's grid, in each version."""
        for grid in {row.get("grid") or "{}" for row in self._shown[table][1]}:
            for name, own in json.loads(grid).items():
                if fold_name(name) == column:
                    edges, ticks = np.array(own["edges"], float), 10.0 ** own["decimals"]
                    yield edges[:-1] / ticks, (edges[1:] - 1) / ticks

    def only_period(self, table: str) -> str | None:
        """The period that a name with no version shows, if others are published beside it."""
        series = self._shown.get(f"{table.removesuffix('_rows')}_periods_rows")
        if table in self._shown and series and len(series[1]) > 1:
            period: str | None = self._shown[table][1][0]["period"]
            return period
        return None

    def weight_of(self, table: str) -> float:
        """How many rows one row of a table of rows stands for."""
        if not table.endswith("_sample"):
            return 1.0
        query = f"SELECT coalesce(max(_weight), 1) FROM {sql.name('released', table)}"
        return float(self.connection.execute(query).fetchall()[0][0])

    def replicates_of(self, table: str) -> ReplicateSet | None:
        """None for a table that is not of rows. Rows that have no replicates are refused."""
        if table not in self._shown:
            return None
        stem, shown = self._shown[table]
        if lacking := [row for row in shown if row.get("margin_factor") is None]:
            others = "Ask each of its other periods by its version, as in `NAME_v2_rows`."
            raise UsageError(
                f"{lacking[-1]['name']} v{lacking[-1]['version']} has no replicates, so its rows "
                "have no margins. It was released with `replicates: 0`, with a column named "
                "`_replicate`, or by an earlier diffgen. "
                + (others if len(lacking) < len(shown) else "Its noisy tables have their own.")
            )
        if f"{stem}_replicates_rows" in self._shown:
            raise UsageError(
                f"Another release is named {stem}_replicates, so these replicates have no view. "
                "Ask each period by its version, as in `NAME_v2_rows`."
            )
        return ReplicateSet(
            rows=sql.name("released", f"{stem}_rows"),
            replicates=sql.name("released", f"{stem}_replicates"),
            count=max(row["replicates"] for row in shown),
            factor=max(row["margin_factor"] for row in shown),
            empty_margin=max(row["empty_margin"] for row in shown),
            ids=frozenset(fold_name(name) for row in shown for name in row["ids"] or ()),
        )

    @cached_property
    def _shown(self) -> dict[str, tuple[str, list[dict[str, Any]]]]:
        """For each name of a table of rows, the stem of its replicates' name, and its versions."""
        published = fetch(
            self.connection,
            f"""SELECT release_id, name, version,
                COLUMNS('^(margin_factor|empty_margin|kind|layout|grid|period)$'),
                coalesce(CAST(spec ->> 'replicates' AS INTEGER), 20) AS replicates,
                list_filter(json_keys(spec, 'columns'), lambda key: json_extract_string(
                    spec, '/columns/' || replace(replace(key, '~', '~0'), '/', '~1') || '/type'
                ) = 'key') AS ids
            FROM audit.releases WHERE kind = 'release' AND release_id IN (
                SELECT release_id FROM {versions(self.connection)} WHERE status = '{PUBLISHED}'
            ) ORDER BY version""",
        )
        latest = fetch(self.connection, latest_of_each_period(self.connection))
        in_periods = {row["release_id"] for row in latest} - set(overlapped(self.connection))
        shown, periods = {}, defaultdict(list)
        for row in published:
            name = fold_name(row["name"])
            stem = f"{name}_v{row['version']}"
            for table in (f"{name}_rows", f"{stem}_rows", f"{stem}_sample"):
                shown[table] = stem, [row]
            if row["release_id"] in in_periods:
                periods[f"{name}_periods"].append(row)
        return shown | {f"{stem}_rows": (stem, rows) for stem, rows in periods.items()}

    def _refuse_unpublished(self, table: str) -> None:
        """Say so if the table would be of a version that is held, rejected or withdrawn."""
        known = fetch(self.connection, f"SELECT DISTINCT name FROM {versions(self.connection)}")
        for name in sorted((row["name"] for row in known), key=len, reverse=True):
            if found := re.fullmatch(rf"{re.escape(name)}(?:_v(\d+))?(?:_.*)?", table, re.I):
                # This imports the model, which only an error is worth waiting for.
                from warehouse.releases.versions import find_version

                number = int(found[1]) if found[1] else None
                find_version(self.connection, name, number, among=(PUBLISHED,))
                return
