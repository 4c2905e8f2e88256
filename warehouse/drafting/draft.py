"""Decide what a draft holds: its name, unit and label, and each column in or out."""

import re
import unicodedata
from dataclasses import dataclass, field

import duckdb

from diffgen.domain import limits
from diffgen.domain.spelling import nearest
from diffgen.errors import DataError, SpecError, UsageError
from diffgen.spec import names
from warehouse.drafting.domains import Entry, categories, draft_column
from warehouse.drafting.profiling import Profile, is_supported, profile_column
from warehouse.drafting.published_types import add_sql_type
from warehouse.drafting.unit import Unit, given_unit, guess_unit
from warehouse.sources.catalog import find_table, has_declared_types, load_records
from warehouse.storage.database import Warehouse

LONGEST_NAME = 100
ROOM = limits.SPEC_BYTES // 2


@dataclass
class Draft:
    name: str
    source: str
    label: str
    unit: Unit
    min_count: int
    columns: list[Entry] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)


def draft_spec(
    warehouse: Warehouse, source: str, label: str, unit: str | None = None, min_count: int = 20
) -> Draft:
    """`unit` is a column or `row`. A value that fewer than `min_count` units have is withheld."""
    try:
        return _draft(warehouse, source, label, unit, min_count)
    except duckdb.Error as error:
        raise DataError(f"{source!r} could not be read.", details=str(error)) from None


def _draft(warehouse: Warehouse, source: str, label: str, unit: str | None, least: int) -> Draft:
    found = find_table(warehouse, source)
    table = found.sql
    types = {c["column_name"]: c["column_type"] for c in warehouse.rows(f"DESCRIBE FROM {table}")}
    label = _find_column(label, types, "--label")
    if unit is None:
        chosen = guess_unit(warehouse, table, [name for name in types if name != label])
    elif unit == "row":
        chosen = Unit(guessed=False)
    else:
        chosen = given_unit(warehouse, table, _find_column(unit, types, "--unit"))
    if chosen.column == label:
        raise UsageError("The label is published and the unit is not, so they must differ.")
    if reason := _unusable(label, types[label]):
        raise UsageError(f"{label!r} cannot be the label: {reason}.")

    def profile(name: str) -> Profile:
        return profile_column(warehouse, table, name, types[name], chosen.column, least)

    draft = Draft(_release_name(found.table), found.name, label, chosen, least)
    entries, room = {label: _label(profile(label), least)}, ROOM
    for name in types:
        if name == label:
            continue
        if name == chosen.column:
            outcome: Entry | str = "it is the unit, which is never published"
        elif len(entries) == limits.COLUMNS:
            outcome = f"a spec holds at most {limits.COLUMNS} columns"
        else:
            outcome = _unusable(name, types[name]) or draft_column(profile(name))
        if isinstance(outcome, str):
            draft.left_out[name] = outcome
        elif (size := len(ascii(outcome.keys)) + 8 * len(outcome.keys.get("values", ""))) > room:
            draft.left_out[name] = "its values would take the spec past its size limit"
        else:
            entries[name], room = outcome, room - size
    draft.columns = [entries[name] for name in types if name in entries]
    declared = has_declared_types(warehouse, found)
    loads = load_records(warehouse, found.comment)
    stated = declared or any(load["format"] == "parquet" for load in loads)
    for entry in draft.columns:
        add_sql_type(entry, types[entry.name], declared=declared, stated=stated)
    return draft


def _find_column(wanted: str, types: dict[str, str], option: str) -> str:
    for name in (wanted, *types):
        if name in types and name.lower() == wanted.lower():
            return name
    hint = nearest(wanted, list(types)) or f" It has {', '.join(map(repr, list(types)[:60]))}."
    raise UsageError(f"{option}: the table has no column {wanted!r}.{hint}")


def _unusable(name: str, column_type: str) -> str:
    if not is_supported(column_type):
        return "its type is not text, a number or a date"
    try:
        names.check_column_name(name, [])
    except SpecError:
        return "a published column has that name. Rename it in a view"
    if len(name) > LONGEST_NAME or name == "<<":
        return "its name does not fit in a spec. Rename it in a view"
    return ""


def _label(profile: Profile, least: int) -> Entry:
    entry = categories(profile)
    classes = len(entry.keys["values"]) + bool(entry.keys.keys() - {"values"})
    mostly_rare = 2 * profile.common_rows < profile.filled
    if classes > limits.CLASSES or (mostly_rare and profile.distinct > limits.CLASSES):
        raise UsageError(
            f"{profile.name!r} has more than the {limits.CLASSES} classes that a label may have. "
            "Choose another --label. To use a number, draft with any other label, then give the "
            "number `bands` and name it as the label."
        )
    if not profile.rows:
        raise UsageError("The table has no rows to draft from. Load some, or write the spec.")
    if not entry.keys["values"]:
        raise UsageError(
            f"No class of {profile.name!r} is shared by {least} people or rows, so all would be "
            "withheld. Choose another --label or --unit, or lower --min-count."
        )
    return entry


def _release_name(source: str) -> str:
    plain = unicodedata.normalize("NFKD", source).encode("ascii", "ignore").decode()
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", plain).strip("_-")[:50]
    for candidate in (name, name.replace("_", "-"), f"release-{name.replace('_', '-')}"):
        try:
            names.check_release_name(candidate)
        except SpecError:
            continue
        break
    return candidate.rstrip("-")
