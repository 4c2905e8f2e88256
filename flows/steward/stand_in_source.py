"""Public rows that stand in for a spec's source: an earlier release's, or else made-up ones.

Only the spec and the public file are read. The warehouse is never opened.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from diffgen.arrays import Ints
from diffgen.errors import SpecError
from diffgen.model.rows_per_person import ROWS, RowsPerPerson
from diffgen.schema import limits
from diffgen.schema.calendar import Span
from diffgen.schema.encoding import read_cells
from diffgen.spec import Spec
from diffgen.synthesis.decoding import decode
from diffgen.synthesis.made_up import made_up_rows, made_up_sizes, tilted_weights
from diffgen.synthesis.verdict import ALL_NOISE
from flows.run.periods import choose_span
from flows.steward.planning import ASSUMED_ROWS
from flows.steward.samples import lenient_counter
from warehouse.releases.versions import StoredRelease, release_by_id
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
    `assumed` has sentences on where they came from.
    """

    spec: Spec
    rows: pd.DataFrame
    total: int
    earlier: str | None
    assumed: list[str]

    @property
    def scale(self) -> Fraction:
        """How many of the source's rows each one stands for."""
        return Fraction(self.total, _size(self.spec, self.total))


def find_stand_in(
    spec: Spec, public: Path, period: str | None, expected_rows: int | None
) -> StandInSource:
    span = choose_span(spec.name, spec.period, period, datetime.now(UTC))
    if public.exists():
        with open_public(public) as connection:
            for stored in _candidates(connection, spec, span):
                if found := _from_release(spec, stored, expected_rows):
                    return found
    return _made_up(spec.within(span), expected_rows)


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
    if person and not has_ids:
        sizes = None
        if theirs.unit == spec.unit:
            sizes = RowsPerPerson.of(theirs.table, stored.measurements())
        people = _random_people(sizes or made_up_sizes(spec.table), len(rows))
        how_many = "as many each as it found" if sizes else _rows_each(spec)
        assumed.append(f"Those rows name no people, so they were dealt out at random: {how_many}.")
    rows = _with_people(spec, rows, people)
    if len(lenient_counter(spec, rows).capped(limits.SIBLINGS).codes) < LEAST_KEPT_SHARE * len(
        rows
    ):
        return None
    return StandInSource(spec, rows, total, earlier, assumed)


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
        assumed.append(f"People have {_rows_each(spec)}. Heavier people would widen the margins.")
    return StandInSource(spec, rows, total, None, assumed)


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
