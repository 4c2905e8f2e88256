"""Draw synthetic rows that obey the rules, with every value exact."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.measurements.records import Measurement
from diffgen.model.consistency import possible_counts
from diffgen.model.exact_values import draw_ticks
from diffgen.model.loglinear.estimator import Model
from diffgen.model.rows import Rows
from diffgen.model.uniform_cut import rows_from_cut
from diffgen.schema.domain import Domain
from diffgen.schema.rules.examples import Examples
from diffgen.spec import Spec

# Rows that came to a dead end are drawn again, at least so many at a time, and in all at most
# REDRAWS times as many as are wanted.
LEAST_ROWS, REDRAWS = 200, 100
# A redraw is of at most this many rows, or as many as are wanted.
BATCH = 20_000
# Among more rows than this, chance links are too weak to be worth the time that balancing takes.
MANY_ROWS = 250_000


@dataclass(frozen=True, eq=False)
class RowSource:
    """`counts` has the rows in each leaf, of the columns for which those are known."""

    domain: Domain
    sample: Callable[[int, np.random.Generator], Rows]
    quick_sample: Callable[[int, np.random.Generator], Rows]
    counts: Mapping[int, Floats]

    @classmethod
    def of(cls, spec: Spec, tables: Sequence[Measurement], total: int) -> "RowSource":
        domain = spec.domain
        if spec.method == "paper":
            cut = next(table for table in tables if table.role == "cut")
            counts = possible_counts(domain, cut, total)
            sample = partial(rows_from_cut, domain, cut.axes, counts)
            return cls(domain, sample, sample, {})
        model = Model.fit(domain.with_gaps, tables, spec.table.label_place)
        return cls(domain, model.sample, partial(model.sample, rough=True), model.counts)

    def for_size(self, rows: int) -> "RowSource":
        return replace(self, sample=self.quick_sample) if rows > MANY_ROWS else self

    def draw(self, size: int, rng: np.random.Generator) -> Rows:
        """Every row is a draw of its own. None is a copy of another."""
        rows = self._with_ticks(size, rng)
        if not (broken := self.domain.rulebook.broken(rows.ticks, size)).any():
            return rows
        parts, tried, most = [rows.take(~broken)], size, max(size, LEAST_ROWS)
        while (short := size - (found := sum(map(len, parts)))) > 0:
            needed = 2 * short * tried // (found + 1)
            if tried > most and tried + needed // 2 > REDRAWS * most:
                parts.append(self._with_examples(rows.take(np.flatnonzero(broken)[:short]), rng))
                continue
            more = self._with_ticks(int(np.clip(needed, LEAST_ROWS, max(most, BATCH))), rng)
            parts.append(more.take(~self.domain.rulebook.broken(more.ticks, len(more))))
            tried += len(more)
        good = Rows.joined(parts)
        return good.take(rng.permutation(len(good))[:size])

    def _with_ticks(self, size: int, rng: np.random.Generator) -> Rows:
        drawn, own = self.sample(size, rng), self.domain.own_places
        rows = Rows(
            drawn.codes[:, : len(own)], {i: drawn.ticks[i] for i in own if i in drawn.ticks}
        )
        for i, column in enumerate(self.domain.columns):
            if i not in rows.ticks and (column.scale or i in self.domain.rulebook.ruled):
                rows.ticks[i] = draw_ticks(column, rows.codes[:, i], self.counts.get(i), rng)
        return rows

    def _with_examples(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """The last resort: the search that showed, before the charge, that rows can be found."""
        examples, found = Examples(self.domain.rulebook), list[dict[int, Ints]]()
        while sum(len(ticks[examples.order[0]]) for ticks in found) < len(rows):
            found.append(examples.draw(int(np.clip(len(rows), LEAST_ROWS, BATCH)), rng))
        for i in examples.order:
            ticks = np.concatenate([own[i] for own in found])
            rows.put(i, self.domain.columns[i], ticks[: len(rows)])
        return rows
