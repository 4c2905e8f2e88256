"""Put SQL comments on the public file's tables, views and columns, so that it explains itself.

Replacing a view drops its comments, so this follows `refresh_views`. DuckDB reads every comment as
it opens a file. So past a name's first versions, a version's own tables get one line each, and only
the views without a version have comments on their columns.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import duckdb

from diffgen.spec.names import REPLICATES_SUFFIX, split_suffix
from warehouse.ledger import released_tables
from warehouse.releases import audit_descriptions, descriptions
from warehouse.storage import packing, sql, stored_tables
from warehouse.storage.connection import fetch
from warehouse.storage.repetition import ROWS_SUFFIX
from warehouse.storage.status import PUBLISHED
from warehouse.storage.table_specs import TableRecord, public_keys

_PACK = "The rows behind the views of a long series. Query those views instead."


def write_comments(
    connection: duckdb.DuckDBPyConnection, added: Collection[TableRecord], views: Mapping[str, str]
) -> None:
    """Comment on the tables that were just `added`, and on the `views` that were just written.

    `views` has the release behind each. A file from before there were comments gets them all.
    """
    listed = fetch(
        connection,
        "SELECT schema_name, table_name, comment FROM duckdb_tables() "
        "WHERE database_name = current_database()",
    )
    tables = {(row["schema_name"], row["table_name"]): row["comment"] for row in listed}
    writer = _Writer(connection, tables)
    is_bare = tables["audit", "format"] is None
    for name, text in (audit_descriptions.TABLES if is_bare else {}).items():
        writer.comment("audit", name, text, _audit_columns(name))
    for name, text in audit_descriptions.VIEWS.items():
        writer.comment("audit", name, text, _audit_columns(name))
    for (schema, name), comment in tables.items():
        if name.startswith(packing.PREFIX) and comment is None:
            writer.comment(schema, name, _PACK, {})
    if is_bare:
        added = released_tables.entries(connection, f"status = '{PUBLISHED}'")
    for entry in added:
        writer.on_version(entry)
    for entry in _latest_entries(connection):
        stem, suffix = entry["name"], entry["suffix"]
        if entry["is_latest"] and views.get(stem + suffix) == stem:
            writer.on_latest(entry)
        if entry["period"] and views.get(f"{stem}_periods{suffix}") == stem:
            writer.on_periods(entry)


def _audit_columns(table: str) -> dict[str, str]:
    known, own = audit_descriptions.COLUMNS, f"{table}."
    return known | {k.removeprefix(own): v for k, v in known.items() if k.startswith(own)}


def _latest_entries(connection: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    """The latest published table of each name and suffix, with a period and without."""
    return fetch(
        connection,
        "SELECT *, version = max(version) OVER (PARTITION BY name) AS is_latest "
        f"FROM audit.versions JOIN audit.tables USING (release_id) WHERE status = '{PUBLISHED}' "
        "QUALIFY version = max(version) OVER (PARTITION BY name, suffix, period IS NULL)",
    )


class _Writer:
    """Writes the comments of one publication. `tables` has the names that are not views."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, tables: Collection[tuple[str, str]]
    ) -> None:
        self.connection, self.tables = connection, tables

    def on_version(self, entry: TableRecord) -> None:
        stem = f"{entry['name']}_v{entry['version']}"
        stored = stored_tables.stored_name(self.connection, entry).removeprefix(stem)
        release = self._release(entry)
        for suffix in dict.fromkeys([entry["suffix"], stored]):
            if entry["version"] > packing.PLAIN_VERSIONS:
                text = descriptions.of_table(entry["kind"], suffix, json.loads(release["spec"]))
                self.comment("released", stem + suffix, text, {})
            else:
                self._in_full(stem, suffix, release, "This version never changes.")

    def on_latest(self, entry: TableRecord) -> None:
        scope = f"This is the latest published version, v{entry['version']}."
        self._in_full(entry["name"], entry["suffix"], self._release(entry), scope)

    def on_periods(self, entry: TableRecord) -> None:
        (widest,) = fetch(
            self.connection,
            "SELECT CASE WHEN count(margin_factor) = count(*) THEN max(margin_factor) END "
            "AS margin_factor, NULL AS verdict, "
            "max(coalesce(t.empty_margin, r.empty_margin)) AS empty_margin "
            "FROM audit.periods p JOIN audit.releases r USING (release_id) "
            "LEFT JOIN (FROM audit.tables WHERE suffix = ?) t USING (release_id) WHERE p.name = ?",
            entry["suffix"],
            entry["name"],
        )
        scope = "This has the latest version of each period, and no day twice."
        release = self._release(entry) | widest
        self._in_full(f"{entry['name']}_periods", entry["suffix"], release, scope)

    def _release(self, entry: TableRecord) -> dict[str, Any]:
        return fetch(
            self.connection,
            "SELECT kind, spec, margin_factor, coalesce(?, empty_margin) AS empty_margin, verdict "
            f"FROM audit.releases WHERE release_id = {entry['release_id']:d}",
            entry["empty_margin"],
        )[0]

    def _in_full(self, stem: str, suffix: str, release: Mapping[str, Any], scope: str) -> None:
        kind, spec, (prefix, rest) = (
            release["kind"],
            json.loads(release["spec"]),
            split_suffix(suffix),
        )
        sentences = [descriptions.of_table(kind, suffix, spec), scope]
        if prefix not in public_keys(spec):
            sentences += _on_margins(stem + prefix, rest, release)
        columns = descriptions.of_columns(kind, suffix, spec)
        self.comment("released", stem + suffix, " ".join(sentences), columns)

    def comment(self, schema: str, name: str, text: str, columns: Mapping[str, str]) -> None:
        """Comment on a table or a view, and on those of these `columns` that it has."""
        quoted, kind = sql.name(schema, name), "TABLE" if (schema, name) in self.tables else "VIEW"
        present = self.connection.sql(f"FROM {quoted}").columns if columns else []
        statements = [f"COMMENT ON {kind} {quoted} IS {sql.text(text)}"]
        statements += [
            f"COMMENT ON COLUMN {quoted}.{sql.name(column)} IS {sql.text(columns[column])}"
            for column in present
            if column in columns
        ]
        self.connection.execute(";".join(statements))


def _on_margins(stem: str, suffix: str, release: Mapping[str, Any]) -> Iterator[str]:
    """What the rows and the replicates say of how far to trust a figure."""
    rows, replicates, factor = (
        stem + ROWS_SUFFIX,
        stem + REPLICATES_SUFFIX,
        release["margin_factor"],
    )
    if suffix == ROWS_SUFFIX:
        yield from filter(None, [release["verdict"]])
        if factor is None:
            yield "A figure from these rows has no margin of error, and may be far off."
        else:
            yield f"`diffgen ask`, or released.{replicates}, gives any figure its margin of error."
    elif suffix == REPLICATES_SUFFIX:
        yield descriptions.margin_rule(factor, release["empty_margin"])
        yield f"For example: {descriptions.margin_query(rows, replicates, factor)}"
