"""Write one published version as a Frictionless Data Package of Parquet files."""

import hashlib
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from diffgen.errors import UsageError
from diffgen.spec import Spec
from diffgen.spec.epsilon_delta import exact_delta, in_words
from warehouse.ledger.amounts import amount
from warehouse.ledger.budgets import read_budgets
from warehouse.releases.export import export_table
from warehouse.releases.versions import StoredRelease
from warehouse.storage.connection import fetch
from warehouse.storage.files import explaining_write_errors

DESCRIPTOR = "datapackage.json"
# Frictionless's type for each of DuckDB's. Any other is a string.
_TYPES = {
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER": "integer",
    r"DOUBLE|FLOAT|DECIMAL.*": "number",
    r"BOOLEAN": "boolean",
    r"DATE": "date",
    r"TIMESTAMP.*": "datetime",
}
# What a table holds, by the start of its suffix.
_TABLES = {
    "_rows": "Synthetic rows, of which none is real. Each stands for `_weight` real rows.",
    "_cut": "What each generalized value covers.",
    "_counts": "Every noisy count, with its 95% margin.",
    "_bins": "What each value of the counts covers.",
    "_links": "For each two columns, whether the rows kept the link between them.",
    "_by_": "Noisy counts, each with its 95% margin.",
    "_sum_": "Noisy sums, counts and means, each with its 95% margin.",
    "_model": "The tree as SQL that scores rows, and as a drawing.",
    "_spec": "The spec that was found, as YAML.",
}
# What the main table holds, by the kind of result.
_MAIN = {
    "release": "Noisy counts of generalized values.",
    "query": "The noisy answer, with its 95% margins.",
    "tree": "The tree's rules.",
    "discovery": "What was found of each column.",
}


def export_package(stored: StoredRelease, folder: Path) -> list[Path]:
    """Write a version's tables and their descriptor, and return the files.

    The folder must be new or empty, so that it never mixes two versions.
    """
    folder, name = folder.resolve(), stored.row["name"]
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UsageError(f"{folder} is there already. Name a new folder, or an empty one.")
    with explaining_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".diffgen-") as draft:
            resources = [
                _resource(stored, table, Path(draft, f"{name}{table['suffix']}.parquet"))
                for table in stored.records("tables")
            ]
            text = json.dumps(_descriptor(stored, resources), indent=2, ensure_ascii=False)
            Path(draft, DESCRIPTOR).write_text(text + "\n", encoding="utf-8")
            files = [*(resource["path"] for resource in resources), DESCRIPTOR]
            return [Path(draft, file).rename(folder / file) for file in files]


def _resource(stored: StoredRelease, table: dict[str, Any], file: Path) -> dict[str, Any]:
    rows = export_table(stored.connection, table["table_name"], None, file)
    columns = fetch(stored.connection, f"DESCRIBE {stored.table(table['suffix'])}")
    with file.open("rb") as written:
        digest = hashlib.file_digest(written, "sha256").hexdigest()
    known = (words for start, words in _TABLES.items() if table["suffix"].startswith(start))
    fields = [_field(column["column_name"], column["column_type"]) for column in columns]
    schema: dict[str, Any] = {"fields": fields}
    if table["suffix"] == "_rows":
        schema = _with_roles(stored.spec, fields)
    resource = {
        "name": re.sub(r"[^a-z0-9_-]", lambda m: f".{ord(m[0]):x}", file.stem.lower()),
        "description": next(known, _MAIN.get(stored.row["kind"], "")),
        "path": file.name,
        "format": "parquet",
        "mediatype": "application/vnd.apache.parquet",
        # Frictionless's validator reads no bytes of a Parquet file, and so fails any `hash`.
        "sha256": digest,
        "rows": rows,
        "schema": schema,
    }
    return resource | {key: table[key] for key in ("noise_sd", "error_margin") if table[key]}


def _with_roles(spec: Spec, fields: list[dict[str, Any]]) -> dict[str, Any]:
    """The schema of the synthetic rows, which says what their keys and their survey weight are."""
    ids, order = spec.table.ids, spec.document.order_by
    roles = dict.fromkeys(ids.row, "A made-up id of the row.")
    if ids.person:
        roles[ids.person] = (
            "A made-up id of the person, which means nothing in another release. A person's rows "
            f"lie together{f', in the order of {order}' if order else ''}."
        )
    if spec.table.weight:
        roles[spec.table.weight] = "The survey weight. Times `_weight`, it gives the population."
    described = [
        field | ({"description": roles[field["name"]]} if field["name"] in roles else {})
        for field in fields
    ]
    return {"fields": described} | ({"primaryKey": [ids.row[0]]} if ids.row else {})


def _field(name: str, sql_type: str) -> dict[str, Any]:
    """A column's descriptor. Frictionless reads with pandas, where a missing integer is `nan`."""
    kind = next((kind for forms, kind in _TYPES.items() if re.fullmatch(forms, sql_type)), "string")
    return {"name": name, "type": kind} | (
        {"missingValues": ["", "nan"]} if kind == "integer" else {}
    )


def _descriptor(stored: StoredRelease, resources: list[dict[str, Any]]) -> dict[str, Any]:
    row, unit, delta = stored.row, stored.spec.unit, amount(stored.row, "delta")
    cost = in_words(amount(row, "epsilon"), delta)
    whom = "one person, with all of their rows" if unit.person else "one row"
    if stored.capped_at:
        whom = f"one person, of whom at most {stored.capped_at} rows count"
    guarantee = (
        f"Differentially private at {cost}, for adding or removing {whom}. "
        "Other releases of the same source add to that."
    )
    (link,) = fetch(
        stored.connection, "FROM audit.chain WHERE kind = 'release' AND id = ?", row["release_id"]
    )
    period = f" for {row['period']}" if row["period"] else ""
    return {
        "name": row["name"].lower(),
        "title": f"{row['name']} v{row['version']}{period}",
        "description": f"A private release of {row['source']}{period}. {guarantee}",
        "version": f"{row['version']}.0.0",
        "privacy": {
            "guarantee": guarantee,
            **{key: row[key] for key in ("epsilon", "epsilon_exact")},
            "delta": float(delta),
            "delta_exact": exact_delta(delta),
            **{key: row[key] for key in ("unit", "source", "period", "version", "kind", "method")},
            "request": row["request"],
            "released_on": row["released_on"].isoformat(),
            "advice": (row["advice"] or "").splitlines(),
            "budget": read_budgets(stored.connection)[row["source"]].describe(row["source"]),
            "chain": {key: link[key] for key in ("position", "hash")},
            "spec": json.loads(row["spec"]),
        },
        "resources": resources,
    }
