"""One table of a release: its noisy marginals as DataFrames, and what to say of them."""

from dataclasses import replace
from functools import cached_property

import pandas as pd

from diffgen.measurements.records import Measurements
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.model.unread import UnreadRows
from diffgen.spec import Spec
from diffgen.synthesis import frames
from diffgen.synthesis.advice import (
    advise,
    all_noise_advice,
    children_advice,
    people_advice,
    unadjusted_advice,
)
from diffgen.synthesis.family_sampler import TableModels
from diffgen.synthesis.noisy_total import NoisyTotal
from diffgen.synthesis.totals import total_advice, total_frame


class TableRelease:
    """The table that `spec` describes, with its `own` measurements among those of the `models`."""

    def __init__(self, spec: Spec, models: TableModels) -> None:
        self.spec, self._models = spec, models
        self.own: Measurements = models.measurements.of_table(spec.table.name)

    @cached_property
    def noisy_total(self) -> NoisyTotal:
        return NoisyTotal.of(self.spec.table, self.own)

    @cached_property
    def sizes(self) -> RowsPerPerson | None:
        """Units by their number of rows. None for independent rows, and for formats 1 and 2."""
        return RowsPerPerson.of(self.spec.table, self.own)

    @property
    def rows_per_unit(self) -> float:
        """In a child table, the mean rows of the units that have any. Elsewhere 1."""
        sizes = self.sizes if self.spec.position else None
        return sizes.total / float(sizes.people.sum()) if sizes else 1

    @cached_property
    def counts(self) -> pd.DataFrame:
        """Every noisy table, one under the other, as in `released.NAME_counts`."""
        view, sizes = self.spec.domain.view, self.sizes
        if sizes is None:
            return frames.counts_frame(replace(self.spec.domain, siblings=None).view, self.own)
        whole = {}
        if capped := self.own.capped:
            model = self._models.model(self.spec.position)
            unread = UnreadRows.of(model, view.parent_places[0], sizes, capped.cap)
            whole = {found: unread.as_whole(found) for found in capped}
        return frames.counts_frame(view, self.own, whole)

    @cached_property
    def totals(self) -> dict[tuple[str, ...], pd.DataFrame]:
        """The table for each entry of its `totals`, under its `of` and then its `by`."""
        entries = zip(self.spec.document.totals or (), self.own.sums, strict=True)
        return {(key.of, *key.by): total_frame(self.spec.domain, total) for key, total in entries}

    @cached_property
    def advice(self) -> list[str]:
        """Where noise drowns the signal, by the noisy tables, and where extreme values begin."""
        table, total = self.spec.table, self.noisy_total
        extremes = (children_advice if self.spec.position else people_advice)(table, self.sizes)
        # Even where all is noise a sum's margin holds, so what it leaves out must be said.
        sums = total_advice(table.domain, self.own.sums)
        if total.is_noise:
            return [all_noise_advice(total, is_whole=not self.spec.position), *extremes, *sums]
        drowned = advise(table.view, self.own, total.estimate, self.sizes)
        return drowned + extremes + unadjusted_advice(table.domain) + sums
