"""Choose the SQL types of a release's rows, from its spec and its name's published versions.

They never follow from the source, as one cell can decide a column's type there. Nor do they follow
from a version that is not published, whose spec they would tell of.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import duckdb

from diffgen.errors import SpecError, UsageError
from diffgen.schema import limits
from diffgen.schema.calendar import Period
from diffgen.schema.columns import Column, Scale
from diffgen.schema.number_sql_types import WHOLE_TYPES
from diffgen.schema.sql_types import default_type, family, fitting_type
from diffgen.spec import Spec
from warehouse.ledger.claim import Claim
from warehouse.releases.versions import StoredRelease, release_by_id
from warehouse.storage import packing, periods
from warehouse.storage.connection import fetch
from warehouse.storage.names import fold_name
from warehouse.storage.status import HELD, PUBLISHED, VERSIONS
from warehouse.storage.views import row_types

Connection = duckdb.DuckDBPyConnection


@dataclass(frozen=True)
class TypedVersion:
    """A stored version that has rows, with the SQL types of those rows.

    `entry` is its row of `audit.tables`, joined to its version. `types` is by each column's folded
    name.
    """

    entry: dict[str, Any]
    types: Mapping[str, str]

    def column(self, connection: Connection, name: str) -> Column:
        tables = release_by_id(connection, self.entry["release_id"]).spec.table_specs
        spec = next(own for own in tables if own.prefix + "_rows" == self.entry["suffix"])
        return next(c for c in _row_columns(spec) if fold_name(c.name) == fold_name(name))


def published_types(connection: Connection, claim: Claim, spec: Spec) -> dict[str, str]:
    """The SQL type of each column of a claim's rows, in the table that `spec` describes.

    A type that the view over all of the name's periods could not hold is refused.
    """
    if not claim.has_synthetic_rows:
        return {}
    earlier = _versions(connection, claim.name, spec)
    published = [version for version in earlier if version.entry["status"] == PUBLISHED]
    columns = _row_columns(spec)
    types = {column.name: _type_of(connection, column, published) for column in columns}
    for lookup in spec.table.lookups:
        public = claim.public_tables[lookup.parent]
        types[lookup.column] = (
            spec.document.columns[lookup.column].sql_type or public.types[public.key]
        )
    if claim.span:
        number = 1 + max((version.entry["version"] for version in earlier), default=0)
        covered = _coverage(number, claim.span.label, claim.spec.period)
        if conflict := _type_conflict(connection, spec.name, columns, types, covered, earlier):
            raise SpecError(
                f"{conflict} Keep its type, with `sql_type` if need be, or give the column or the "
                "release another name. A version that is withdrawn or rejected no longer counts."
            )
    return types


def refuse_type_conflict(stored: StoredRelease) -> None:
    """Refuse to approve a held version whose types conflict with those published since."""
    for table in stored.tables if stored.row["period"] else ():
        _refuse_conflict_in(table, stored.spec.period)


def _refuse_conflict_in(stored: StoredRelease, period: Period | None) -> None:
    row, connection = stored.row, stored.connection
    known = _versions(connection, row["name"], stored.spec)
    own = next((v for v in known if v.entry["release_id"] == row["release_id"]), None)
    if not (own and own.entry["status"] == HELD):
        return
    types = {name: own.types[fold_name(name)] for name in stored.spec.released_columns}
    published = [version for version in known if version.entry["status"] == PUBLISHED]
    spec, columns = stored.spec, _row_columns(stored.spec)
    covered = _coverage(row["version"], row["period"], period)
    if conflict := _type_conflict(connection, spec.name, columns, types, covered, published):
        raise UsageError(
            f"{row['name']} v{row['version']} cannot be approved. {conflict} Reject it, or "
            "withdraw the other."
        )


def _row_columns(spec: Spec) -> list[Column]:
    """Every column of a spec's rows. To SQL, a key is a whole number of up to 15 digits."""
    ids = Scale("integer", 0, limits.MAGNITUDE, 0, (0, limits.MAGNITUDE + 1))
    keys = (Column(name, None, ids, None, "fail") for name in spec.table.ids.names)
    aggregates = (own.column for own in spec.table.aggregates)
    return [*spec.columns, *aggregates, *(replace(key, sql_type="BIGINT") for key in keys)]


def _coverage(version: int, label: str, period: Period | None) -> periods.Coverage:
    return periods.coverage(version, label, period.since if period else None)


def _versions(connection: Connection, name: str, spec: Spec) -> list[TypedVersion]:
    """A name's versions of this spec's table that are published or held, newest first."""
    suffix = spec.prefix + "_rows"
    entries = fetch(
        connection,
        f"FROM ({VERSIONS}) JOIN audit.tables USING (release_id) WHERE lower(name) = lower(?) "
        "AND suffix = ? AND status IN (?, ?) ORDER BY version DESC",
        name,
        suffix,
        PUBLISHED,
        HELD,
    )
    types = row_types(connection, entries, packing.packs_of(connection, name, [suffix])[suffix])
    return [
        TypedVersion(
            entry, {fold_name(name): kind for name, kind in types[entry["version"]].items()}
        )
        for entry in entries
    ]


def _type_of(connection: Connection, column: Column, published: list[TypedVersion]) -> str:
    """A column's SQL type. Categories keep their last published type, if it holds them all."""
    name, default = fold_name(column.name), default_type(column)
    if column.sql_type or column.scale:
        return column.sql_type or default
    latest = next((version for version in published if name in version.types), None)
    if latest and latest.types[name] != default and not latest.column(connection, name).scale:
        with suppress(SpecError):
            return fitting_type(latest.types[name], column)
    return default


def _type_conflict(
    connection: Connection,
    release_name: str,
    columns: Sequence[Column],
    types: Mapping[str, str],
    covered: periods.Coverage,
    others: list[TypedVersion],
) -> str | None:
    """Say why a period's version cannot lie beside the others in one view, or return None."""
    period = covered.period
    shown = periods.shown_with(connection, release_name, covered)
    beside = [
        version
        for version in others
        if version.entry["version"] in shown
        or (version.entry["status"] == HELD and version.entry["period"] not in (None, period))
    ]
    for column in columns:
        name, own = fold_name(column.name), types[column.name]
        having = [version for version in beside if name in version.types]
        # A type that the view has already makes it no worse.
        if any(v.types[name] == own and v.entry["status"] == PUBLISHED for v in having):
            continue
        for other in having:
            theirs, entry = other.types[name], other.entry
            if theirs != own and not _can_share(
                connection, [(own, column), (theirs, other.column(connection, name))]
            ):
                # The message reaches Prefect, which is told nothing of a held version's spec.
                said = theirs if entry["status"] == PUBLISHED else "of another type"
                return (
                    f"{column.name!r} would be {own} for {period}, and is {said} in "
                    f"{entry['name']} v{entry['version']} for {entry['period']}. "
                    f"released.{entry['name']}_periods{entry['suffix']} cannot hold both "
                    "as they are."
                )
    return None


def _can_share(connection: Connection, pair: list[tuple[str, Column]]) -> bool:
    """Whether the type that a union gives two columns changes no value of either."""
    names = {name for name, _ in pair}
    if "VARCHAR" in names:
        # A code that is a whole number reads the same as text. An amount would sort wrongly.
        return all(name in (*WHOLE_TYPES, "VARCHAR") and not c.scale for name, c in pair)
    # Widened, a FLOAT's 0.1 becomes 0.10000000149.
    if len(set(map(family, names))) > 1 or ("FLOAT" in names and not names & set(WHOLE_TYPES)):
        return False
    union = " UNION ALL ".join(f"SELECT CAST(NULL AS {name})" for name in names)
    common = fetch(connection, f"DESCRIBE {union}")[0]["column_type"]
    try:
        return all(fitting_type(common, column) for _, column in pair)
    except SpecError:
        return False
