"""Read one table's keys out of a stored spec, without building that spec."""

import json
from collections.abc import Mapping
from typing import Any

import duckdb

from diffgen.spec.names import split_suffix, table_suffix
from warehouse.storage.connection import fetch
from warehouse.storage.names import fold_name

# A stored table: `release_id`, `name` and `version` from `audit.releases`, and `suffix` and
# `table_name` from `audit.tables`.
TableRecord = Mapping[str, Any]

Keys = Mapping[str, Any]

# A stored grid has those of child tables under this key, which can be no column's name.
CHILD_GRIDS = "_table"


def tables_by_prefix(spec: Keys) -> dict[str, Keys]:
    """The keys of each private table, in the form of a spec of one table, by its `Spec.prefix`.

    A child's reference to its parent becomes a made-up id, and takes the place of the person's.
    """
    found, public = {"": spec}, spec.get("public_tables", {})
    for name, table in spec.get("tables", {}).items():
        link, parent = next(
            (column, keys["references"])
            for column, keys in table["columns"].items()
            if keys.get("references") not in (None, *public)
        )
        found[table_suffix(name)] = table | {
            "columns": table["columns"] | {link: {"type": "key", "references": parent}},
            "unit": {"column": link},
            "replicates": spec["replicates"],
        }
    return found


def public_keys(spec: Keys) -> dict[str, str]:
    """The key of each public table, by its `table_suffix`."""
    return {table_suffix(name): own["key"] for name, own in spec.get("public_tables", {}).items()}


def whole_spec(connection: duckdb.DuckDBPyConnection, entry: TableRecord) -> Keys:
    """The spec of a table's version, as it was stored."""
    query = f"SELECT spec FROM audit.releases WHERE release_id = {entry['release_id']:d}"
    return dict(json.loads(fetch(connection, query)[0]["spec"]))


def spec_of(connection: duckdb.DuckDBPyConnection, entry: TableRecord) -> Keys:
    """The keys of the private table whose rows or replicates a stored table holds."""
    return tables_by_prefix(whole_spec(connection, entry))[split_suffix(entry["suffix"])[0]]


def id_columns(spec: Keys) -> list[str]:
    return [name for name, keys in spec["columns"].items() if keys.get("type") == "key"]


def ordered_person(spec: Keys) -> str | None:
    """The column of people's ids, if there is one and the order of their rows is data."""
    if not spec.get("order_by"):
        return None
    person = fold_name(spec["unit"]["column"])
    return next((name for name in id_columns(spec) if fold_name(name) == person), None)
