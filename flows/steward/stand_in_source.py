"""Public rows that stand in for a spec's source: an earlier release's, or else made-up ones.

Only the spec and the public file are read. The warehouse is never opened.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from diffgen.arrays import Ints
from diffgen.errors import SpecError, UsageError
from diffgen.model.rows_per_person import ROWS, RowsPerPerson
from diffgen.schema import limits
from diffgen.schema.calendar import Span
from diffgen.schema.encoding import read_cells
from diffgen.spec import Spec
from diffgen.spec.names import table_suffix
from diffgen.spec.public_tables import with_public_keys
from diffgen.synthesis.decoding import decode
from diffgen.synthesis.made_up import made_up_families, made_up_rows, made_up_sizes, tilted_weights
from diffgen.synthesis.numbering import Numbering
from diffgen.synthesis.verdict import ALL_NOISE
from flows.run.periods import choose_span
from flows.steward.planning import ASSUMED_ROWS
from flows.steward.samples import lenient_counter
from warehouse.releases.versions import StoredRelease, release_by_id
from warehouse.storage import sql
from warehouse.storage.connection import fetch
from warehouse.storage.names import fold_name
from warehouse.storage.public_file import open_public
from warehouse.storage.status import PUBLISHED, versions

# A stand-in has at most so many rows, and so many values. More would follow a large table's small
# groups further, and take longer at each ε.
MOST_ROWS, MOST_VALUES = 100_000, 1_500_000
# An earlier release serves if the spec keeps this share of its rows. With less, its columns only
# share their names with the spec's.
LEAST_KEPT_SHARE = 0.9


@dataclass(frozen=True)
class StandInSource:
    """Some `rows` that stand for a source of `total`, as `spec` reads them.

    They come from the `earlier` release, as in `visits v3`, or are made up if that is None.
    `assumed` has sentences on where they came from. `related` has the rows of the spec's
    other tables, private and public. With `has_guessed_sizes`, no release told how many rows
    each person or parent has.
    """

    spec: Spec
    rows: pd.DataFrame
    total: int
    earlier: str | None
    assumed: list[str]
    related: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    has_guessed_sizes: bool = False

    @property
    def scale(self) -> Fraction:
        """How many of the source's rows each one stands for."""
        size = len(self.rows) if self.spec.has_tables else _size(self.spec, self.total)
        return Fraction(self.total, size)

    @property
    def private_tables(self) -> list[pd.DataFrame]:
        return [self.rows, *(self.related[name] for name in self.spec.schema.names[1:])]


def find_stand_in(
    spec: Spec, public: Path, period: str | None, expected_rows: int | None
) -> StandInSource:
    span = choose_span(spec.name, spec.period, period, datetime.now(UTC))
    if public.exists():
        with open_public(public) as connection:
            for stored in _candidates(connection, spec, span):
                take = _from_tables if _has_several(spec) else _from_release
                if found := take(spec, stored, expected_rows):
                    return found
    if spec.document.public_tables:
        raise UsageError(
            "A forecast reads only the spec and the public file, and neither has the public tables "
            f"until {spec.name} has been released. For now, leave `public_tables` out, and list "
            "the `values` of each column that refers to one."
        )
    if spec.has_tables:
        return _made_up_tables(spec.within(span), expected_rows)
    return _made_up(spec.within(span), expected_rows)


def _has_several(spec: Spec) -> bool:
    return bool(spec.has_tables or spec.document.public_tables)


def _from_tables(
    spec: Spec, stored: StoredRelease, expected_rows: int | None
) -> StandInSource | None:
    """The first units of a version that has the spec's very tables and columns, or else None."""
    theirs, connection = stored.spec, stored.connection
    public = {
        name: connection.sql(f"FROM {stored.table(table_suffix(name) + '_rows')}").df()
        for name in theirs.document.public_tables or ()
    }
    if public.keys() != (spec.document.public_tables or {}).keys() or not stored.total:
        return None
    spec = with_public_keys(spec, public)
    if spec.period and stored.row["period"]:
        spec = spec.within(Span.parse(stored.row["period"], spec.period.every))
    if _shape(spec) != _shape(theirs) or stored.row.get("verdict") == ALL_NOISE:
        return None
    total, rows_in_all = expected_rows or stored.total, sum(own.total for own in stored.tables)
    size = min(total, max(_size(spec, rows_in_all) * stored.total // rows_in_all, 1))
    frames = [connection.sql(f"FROM {stored.stored_rows} LIMIT {size}").df()]
    for own in stored.tables[1:]:
        parent, link = spec.schema.parent_of(own.position), sql.name(str(own.spec.unit.person))
        last = frames[parent][str(spec.schema.tables[parent].key)].to_numpy().max(initial=0)
        frames.append(connection.sql(f"FROM {own.stored_rows} WHERE {link} <= {last:d}").df())
    earlier = f"{stored.row['name']} v{stored.row['version']}"
    assumed = [
        f"The source is like the published rows of {earlier}, and has {total:,} in {spec.source}."
    ]
    return _of_tables(spec, frames, total, earlier, assumed, public)


def _shape(spec: Spec) -> object:
    """What decides whether one spec's rows fit another."""
    return [
        (
            (own.table.name, own.table.foreign_key, own.released_columns),
            (own.document.rules, own.period),
            [(c.scale.low, c.scale.high) if c.scale else c.values for c in own.columns],
        )
        for own in spec.table_specs
    ]


def _made_up_tables(spec: Spec, expected_rows: int | None) -> StandInSource:
    total, each = expected_rows or ASSUMED_ROWS, [1.0]
    for position, table in enumerate(spec.schema.tables[1:], 1):
        each.append(each[spec.schema.parent_of(position)] * made_up_sizes(table).total)
    size = min(total, max(round(_size(spec, round(total * sum(each))) / sum(each)), 1))
    families = made_up_families(spec.schema, size, np.random.default_rng(0))
    assumed = [
        f"The source is like {total:,} rows of {spec.source} made up from the spec, with random "
        "shares and links, as no published release has its tables."
        + ("" if expected_rows else " --expected-rows changes that number."),
        f"Most parents have {_rows_each(spec.table_specs[1])}.",
    ]
    found = _of_tables(spec, Numbering(spec).decoded(families), total, None, assumed, {})
    return replace(found, has_guessed_sizes=True)


def _of_tables(
    spec: Spec,
    frames: Sequence[pd.DataFrame],
    total: int,
    earlier: str | None,
    assumed: list[str],
    public: Mapping[str, pd.DataFrame],
) -> StandInSource:
    root, *below = (
        _with_people(own, rows, np.arange(len(rows)))
        for own, rows in zip(spec.table_specs, frames, strict=True)
    )
    related = dict(zip(spec.schema.names[1:], below, strict=True)) | {**public}
    return StandInSource(spec, root, total, earlier, assumed, related)


def _candidates(
    connection: duckdb.DuckDBPyConnection, spec: Spec, span: Span | None
) -> Iterator[StoredRelease]:
    """Published releases of the source: first those of this name, and this period, and the last."""
    found = fetch(
        connection,
        f"SELECT release_id, name, period FROM {versions(connection)} "
        f"WHERE kind = 'release' AND status = '{PUBLISHED}' ORDER BY release_id DESC",
    )
    name, source, label = fold_name(spec.name), fold_name(spec.source), span and span.label
    for row in sorted(found, key=lambda r: (fold_name(r["name"]) != name, r["period"] != label)):
        stored = release_by_id(connection, row["release_id"])
        if fold_name(row["name"]) == name or fold_name(stored.spec.source) == source:
            yield stored


def _from_release(
    spec: Spec, stored: StoredRelease, expected_rows: int | None
) -> StandInSource | None:
    """None if its rows are all noise, lack a column or its values, or span another time."""
    theirs, label = stored.spec, stored.row["period"]
    every, their_every = (own.period and own.period.every for own in (spec, theirs))
    if every != their_every or stored.row.get("verdict") == ALL_NOISE:
        return None
    if not {*map(fold_name, spec.column_names)} <= {*map(fold_name, theirs.column_names)}:
        return None
    try:
        spec = spec.within(Span.parse(label, spec.period.every) if spec.period else None)
    except SpecError:
        return None
    total = expected_rows or stored.total
    size, earlier = _size(spec, total), f"{stored.row['name']} v{stored.row['version']}"
    released = stored.connection.sql(f"FROM {stored.stored_rows} LIMIT {size}").df()
    if released.empty:
        return None
    released = released.rename(columns=fold_name)
    of_period = f", of {label}" if label else ""
    assumed = [
        f"The source is like the published rows of {earlier}{of_period}, and has {total:,} rows"
        f"{'' if expected_rows else ', as that does'}."
    ]
    person, people = spec.unit.person, np.arange(len(released))
    if has_ids := person and fold_name(person) in released:
        people = pd.factorize(released[fold_name(person or "")], use_na_sentinel=False)[0]
    rows = released[list(map(fold_name, spec.column_names))].set_axis(spec.column_names, axis=1)
    rows, people = roughened(spec, rows, people, size)
    has_guessed_sizes = False
    if person and not has_ids:
        sizes = None
        if theirs.unit == spec.unit:
            sizes = RowsPerPerson.of(theirs.table, stored.measurements())
        people = _random_people(sizes or made_up_sizes(spec.table), len(rows))
        has_guessed_sizes = not sizes
        how_many = "as many each as it found" if sizes else _rows_each(spec)
        assumed.append(f"Those rows name no people, so they were dealt out at random: {how_many}.")
    rows = _with_people(spec, rows, people)
    if len(lenient_counter(spec, rows).capped(limits.SIBLINGS).codes) < LEAST_KEPT_SHARE * len(
        rows
    ):
        return None
    return StandInSource(spec, rows, total, earlier, assumed, has_guessed_sizes=has_guessed_sizes)


def roughened(spec: Spec, rows: pd.DataFrame, people: Ints, size: int) -> tuple[pd.DataFrame, Ints]:
    """About `size` rows and their people, drawn from a release's so that they gain random links.

    A person is drawn whole, and each copy of one is another person.
    """
    rng = np.random.default_rng(0)
    codes = np.column_stack([read_cells(rows[c.name], c)[0] for c in spec.columns]).clip(0)
    weights = tilted_weights(spec.columns, codes, rng)
    expected = np.bincount(people, weights) / np.bincount(people) * size / weights.sum()
    copies = np.diff(np.ceil(np.cumsum(expected)), prepend=0).astype(np.int64)[people]
    places = np.repeat(np.arange(len(rows)), copies)
    number = np.arange(len(places)) - (np.cumsum(copies) - copies)[places]
    return rows.take(places), number * len(rows) + people[places]


def _made_up(spec: Spec, expected_rows: int | None) -> StandInSource:
    total = expected_rows or ASSUMED_ROWS
    # The seed keeps the made-up rows the same from one forecast to the next. Noise has none.
    chunk = made_up_rows(spec.table, _size(spec, total), np.random.default_rng(0))
    rows = _with_people(spec, decode(spec.columns, chunk.rows), chunk.people)
    assumed = [
        f"The source is like {total:,} rows made up from the spec, with random shares and links, "
        "as no published release has its columns."
        + ("" if expected_rows else " --expected-rows changes that number.")
    ]
    if spec.unit.person:
        assumed.append(f"People have {_rows_each(spec)}.")
    return StandInSource(spec, rows, total, None, assumed, has_guessed_sizes=bool(spec.unit.person))


def _size(spec: Spec, total: int) -> int:
    return min(total, MOST_ROWS, MOST_VALUES // len(spec.columns))


def _rows_each(spec: Spec) -> str:
    sizes = made_up_sizes(spec.table)
    return f"1 to {sizes.reach:,} rows each, and {sizes.total:.1f} on average"


def _random_people(sizes: RowsPerPerson, rows: int) -> Ints:
    each = np.random.default_rng(0).choice(ROWS, rows, p=sizes.people / sizes.people.sum())
    return np.searchsorted(np.cumsum(each.round()), np.arange(rows), side="right")


def _with_people(spec: Spec, rows: pd.DataFrame, people: Ints) -> pd.DataFrame:
    """With the columns that a release reads and does not copy: the person, and the order."""
    roles = {spec.document.order_by: np.arange(len(rows)), spec.unit.person: people}
    return rows.assign(**{name: own for name, own in roles.items() if name and name not in rows})
