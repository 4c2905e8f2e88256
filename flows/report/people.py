"""What the report shows of people: how many there are, and counts for all of their rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Ints
from diffgen.measurements.records import Measurement, Measurements
from diffgen.model.rows_per_person import OCTAVES, RowsPerPerson
from diffgen.spec import Spec
from warehouse.releases.versions import StoredRelease


@dataclass(frozen=True)
class CountedPeople:
    """The people of a release, by their `sizes`, of which `finest` is the last noisy table.

    `whole` has the published counts, for all rows, of each table that was drawn under a cap.
    """

    sizes: RowsPerPerson
    finest: Measurement
    whole: Mapping[Measurement, Ints]

    @classmethod
    def of(cls, stored: StoredRelease, tables: Sequence[Measurement]) -> "CountedPeople | None":
        """None for independent rows, and for a release of format 1 or 2."""
        if (sizes := RowsPerPerson.of(stored.spec.table, tables)) is None:
            return None
        noisy, published = Measurements(tables), stored.published_counts()
        whole = {table: published[tables.index(table)] for table in noisy.capped}
        return cls(sizes, noisy.with_role("sizes")[-1], whole)

    @property
    def rows_each(self) -> float:
        return self.sizes.total / float(self.sizes.people.sum())

    def by_size(self) -> Iterator[tuple[str, int, int]]:
        """Those with 1 row, 2, 3 to 4 and so on, as far as any were seen: name, count, margin."""
        octaves = OCTAVES[self.finest.axes[0].first_leaves]
        for k in range((self.sizes.reach - 1).bit_length() + 1):
            least, most, counts = 2**k // 2 + 1, 2**k, self.finest.counts[octaves == k]
            name = f"{least:,} to {most:,}" if least < most else str(most)
            yield name, int(np.sum(counts)), self.finest.noise.margin(len(counts))


def meanings(spec: Spec) -> Iterator[str]:
    """What the ids, the order and the survey weight of the rows mean."""
    ids, order, weight = spec.table.ids, spec.document.order_by, spec.table.weight
    if spec.has_tables:
        yield "Keys are made up. They join this version's tables, and no other version's."
        for own in (own for own in spec.table_specs if own.document.order_by):
            by = own.document.order_by
            yield f"In {own.table.name}, a parent's rows come in the order of {by}."
    elif ids.person:
        yield (
            f"Rows with the same {ids.person} are one made-up person's. The id is no real one, and "
            "nobody can be followed by it to another period or version."
        )
    elif spec.unit.person:
        yield "The rows do not say whose they are, so count rows with them, and not people."
    for name in () if spec.has_tables else ids.row:
        yield f"{name} is a made-up id of the row."
    if constant := [name for name, entry in spec.document.columns.items() if entry.constant]:
        listed = " and ".join(filter(None, [", ".join(constant[:-1]), constant[-1]]))
        yield f"All of a person's rows have the same {listed}."
    if order:
        hidden = "" if order in spec.column_names else ", which is not released"
        yield f"Each person's rows lie together, in the order of {order}{hidden}."
    if weight:
        yield (
            f"{weight} is a survey weight: weight the rows by it for figures of the population. "
            "The figures by group do so. The noisy counts, sums and verdicts are of the sample."
        )
