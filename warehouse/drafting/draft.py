"""Draft a spec from a table: choose its name, unit and label, and which columns it holds."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import duckdb

from diffgen.errors import DataError, UsageError
from diffgen.schema import limits
from diffgen.spec import Spec
from diffgen.spelling import nearest
from warehouse.drafting.codebooks import draft_coded
from warehouse.drafting.column_drafts import ColumnDraft, categories, draft_column, made_up_key
from warehouse.drafting.name_hints import MAX_NAME_LENGTH, names_person, release_name, why_unusable
from warehouse.drafting.person_rows import PersonRows
from warehouse.drafting.profiling import ColumnProfile, is_supported, profile_column
from warehouse.drafting.published_types import add_sql_type
from warehouse.drafting.unit import UnitDraft, given_unit, guess_unit
from warehouse.loading import Codebook, LoadReport
from warehouse.sources.catalog import find_table, has_declared_types, load_records
from warehouse.sources.opening import list_columns, open_engine
from warehouse.sources.request import ReadRequest
from warehouse.storage.database import Warehouse
from warehouse.storage.names import canonical_name, fold_name, name_parts

# How much of the limit on a spec's size its columns may take. The rest is left for comments and the
# steward's edits.
MAX_DRAFT_BYTES = limits.SPEC_BYTES // 2
# What a listed value is allowed beyond its text, for quotes, commas and indentation.
BYTES_PER_VALUE = 8
# A value that fewer units have is withheld from a draft. Lower names more, and rarer, values.
DEFAULT_MIN_COUNT = 20
# How many of a table's columns an error lists.
NAMES_SHOWN = 60


@dataclass
class Draft:
    """A spec that was read off private data, and that the steward must review.

    `left_out` has the reason for each column that it omits. `local` has the keys that no release
    publishes, such as `read`. `order_by` is a guess at the column that orders a person's rows.
    """

    name: str
    source: str
    label: str | None
    unit: UnitDraft
    min_count: int
    columns: list[ColumnDraft] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    local: dict[str, Any] = field(default_factory=dict)
    order_by: str | None = None


@dataclass(frozen=True)
class _DraftSource:
    """The table that a draft is read from, whether it is in the warehouse or in Postgres.

    Its types are `declared` if the steward chose them, and `stated` if the steward or a Parquet
    file did. `labels` are those of Postgres enums.
    """

    name: str
    table: str
    sql: str
    types: dict[str, str]
    declared: bool
    stated: bool
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    codebooks: dict[str, Codebook] = field(default_factory=dict)


def draft_spec(
    warehouse: Warehouse,
    source: str,
    label: str | None = None,
    unit: str | None = None,
    min_count: int = DEFAULT_MIN_COUNT,
    postgres: str | None = None,
) -> Draft:
    """Draft a spec for a table. `postgres` names the variable with a connection string, if any.

    `unit` is a column or `row`. A value that fewer than `min_count` units have is withheld.
    """
    try:
        if postgres is None:
            return _draft(warehouse, _in_warehouse(warehouse, source), label, unit, min_count)
        return _draft_postgres(warehouse, postgres, source, label, unit, min_count)
    except duckdb.Error as error:
        raise DataError(f"{source!r} could not be read.", details=str(error)) from None


def _in_warehouse(warehouse: Warehouse, source: str) -> _DraftSource:
    found = find_table(warehouse, source)
    types = {
        c["column_name"]: c["column_type"] for c in warehouse.rows(f"DESCRIBE FROM {found.sql}")
    }
    declared = has_declared_types(warehouse, found)
    loads = load_records(warehouse, found.comment)
    stated = declared or any(load["format"] == "parquet" for load in loads)
    loaded = LoadReport.from_json(loads[-1]["reading"]).columns if loads else []
    codebooks = {column.name: column.codebook for column in loaded if column.codebook}
    return _DraftSource(
        found.name, found.table, found.sql, types, declared, stated, codebooks=codebooks
    )


def _draft_postgres(
    warehouse: Warehouse,
    variable: str,
    table: str,
    label: str | None,
    unit: str | None,
    min_count: int,
) -> Draft:
    name, read = canonical_name(table), {"postgres": variable, "table": table}
    keys = {"name": "draft", "source": name, "epsilon": 1, "unit": "row", "read": read}
    request = ReadRequest.of(Spec.outline(keys, origin="--postgres"))
    # Of two names that differ by case alone, a spec can hold only one.
    columns = {fold_name(c.name): c for c in reversed(list_columns(warehouse, request))}.values()
    types = {column.name: column.type_name for column in reversed(columns)}
    ids = [unit] if unit else [c for c in types if names_person(c) or c.lower() == "id"]
    with open_engine(warehouse, replace(request, also=list(types), ids=ids)) as engine:
        labels = {column.name: column.labels for column in columns if column.labels}
        source = _DraftSource(name, name_parts(table)[-1], engine.source, types, True, True, labels)
        return replace(_draft(warehouse, source, label, unit, min_count), local={"read": read})


def _draft(
    warehouse: Warehouse, found: _DraftSource, label: str | None, unit: str | None, min_count: int
) -> Draft:
    table, types = found.sql, found.types
    if label is not None:
        label = _find_column(label, types, "--label")
    if unit is None:
        chosen = guess_unit(warehouse, table, [name for name in types if name != label])
    elif unit == "row":
        chosen = UnitDraft(guessed=False)
    else:
        chosen = given_unit(warehouse, table, _find_column(unit, types, "--unit"))
    if label is not None and chosen.column == label:
        raise UsageError("The label is published and the unit is not, so they must differ.")
    if not warehouse.rows(f"SELECT 1 FROM {table} LIMIT 1"):
        raise UsageError("The table has no rows to draft from. Load some, or write the spec.")

    def profile(name: str, where: str = "true") -> ColumnProfile:
        rows = f"(FROM {table} WHERE {where})"
        return profile_column(warehouse, rows, name, types[name], chosen.column, min_count)

    draft = Draft(release_name(found.table), found.name, label, chosen, min_count)
    entries: dict[str, ColumnDraft] = {}
    bytes_left = MAX_DRAFT_BYTES
    # The label and the person go first, so that no other column takes their room.
    for name in sorted(types, key=lambda name: name not in (label, chosen.column)):
        if name == chosen.column:
            outcome: ColumnDraft | str = why_unusable(name) or made_up_key(name)
        elif len(entries) == limits.COLUMNS:
            outcome = f"a spec holds at most {limits.COLUMNS} columns"
        elif name in found.labels and not why_unusable(name):
            outcome = ColumnDraft(name, {"values": list(found.labels[name]), "missing": []})
        elif name in found.codebooks and not _why_unusable(name, types[name]):
            outcome = draft_coded(name, found.codebooks[name], partial(profile, name))
        elif name == label:
            outcome = _why_unusable(name, types[name]) or _label(profile(name), min_count)
        else:
            outcome = _why_unusable(name, types[name]) or draft_column(profile(name))
        if isinstance(outcome, str):
            draft.left_out[name] = outcome
        elif (
            size := len(ascii(outcome.keys)) + BYTES_PER_VALUE * len(outcome.keys.get("values", ""))
        ) > bytes_left:
            draft.left_out[name] = "its values would take the spec past its size limit"
        else:
            entries[name], bytes_left = outcome, bytes_left - size
        if name == label and name in draft.left_out:
            raise UsageError(
                f"{name!r} cannot be the label: {draft.left_out[name]}. Choose another --label, "
                "or none."
            )
    if all(entry.is_key for entry in entries.values()):
        reasons = [f"  {name[:MAX_NAME_LENGTH]!r}: {why}." for name, why in draft.left_out.items()]
        raise UsageError(
            f"No column of {found.name} can be drafted. Lower --min-count, or write the spec.",
            details="\n".join(reasons),
        )
    described = [entry for entry in entries.values() if not entry.is_key]
    for entry in described:
        add_sql_type(entry, types[entry.name], declared=found.declared, stated=found.stated)
    if chosen.column in entries:
        people = PersonRows(warehouse, table, chosen.column)
        draft.order_by = order_by = people.guess_order(types, entries)
        for entry in described:
            if people.is_constant(entry.name, order_by):
                entry.keys["constant"] = "true"
        # An id that orders the rows is released as a made-up one, for analysts to sort by.
        has_room = len(entries) < limits.COLUMNS
        if order_by in draft.left_out and has_room and not why_unusable(order_by):
            entries[order_by] = made_up_key(order_by)
            del draft.left_out[order_by]
    draft.columns = [entries[name] for name in types if name in entries]
    return draft


def _find_column(wanted: str, types: dict[str, str], option: str) -> str:
    for name in (wanted, *types):
        if name in types and name.lower() == wanted.lower():
            return name
    listed = ", ".join(map(repr, list(types)[:NAMES_SHOWN]))
    hint = nearest(wanted, list(types)) or f" It has {listed}."
    raise UsageError(f"{option}: the table has no column {wanted!r}.{hint}")


def _why_unusable(name: str, column_type: str) -> str:
    if not is_supported(column_type):
        return "its type is not text, a number or a date"
    return why_unusable(name)


def _label(profile: ColumnProfile, min_count: int) -> ColumnDraft | str:
    """Draft the label column. If it has few values they are classes, even if they are numbers."""
    if profile.distinct > limits.CLASSES:
        return draft_column(profile)
    entry = categories(profile)
    if not entry.keys["values"]:
        raise UsageError(
            f"No class of {profile.name!r} is shared by {min_count} people or rows, so all would "
            "be withheld. Choose another --label or --unit, or lower --min-count."
        )
    return entry
