"""Draw synthetic rows that obey the rules, with every value exact."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from diffgen.domain import Domain
from diffgen.domain.axes import Floats
from diffgen.domain.rules.examples import example_rows
from diffgen.results.frames import possible_counts
from diffgen.results.from_cut import rows_from_cut
from diffgen.results.model.joint import Model
from diffgen.results.records import Measurement
from diffgen.results.rows import Rows
from diffgen.results.values import draw_ticks
from diffgen.spec import Spec

# Rows that came to a dead end are drawn again this often, and at least so many at a time.
REDRAWS, LEAST_ROWS = 8, 200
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
        model = Model.fit(domain.widened, tables, spec.label_place)
        return cls(domain, model.sample, partial(model.sample, rough=True), model.counts)

    def for_size(self, rows: int) -> "RowSource":
        return replace(self, sample=self.quick_sample) if rows > MANY_ROWS else self

    def draw(self, size: int, rng: np.random.Generator) -> Rows:
        rows = self._with_ticks(size, rng)
        if not (broken := self.domain.book.broken(rows.ticks, size)).any():
            return rows
        parts = [rows.take(~broken)]
        for _ in range(REDRAWS):
            if (short := size - sum(map(len, parts))) > 0:
                more = self._with_ticks(min(max(2 * short, LEAST_ROWS), size + LEAST_ROWS), rng)
                parts.append(more.take(~self.domain.book.broken(more.ticks, len(more))))
        good = Rows.joined(parts)
        if not len(good):
            return self._with_examples(rows, rng)
        return good.take(rng.permutation(size) % len(good))

    def _with_ticks(self, size: int, rng: np.random.Generator) -> Rows:
        drawn, own = self.sample(size, rng), self.domain.own
        rows = Rows(
            drawn.codes[:, : len(own)], {i: drawn.ticks[i] for i in own if i in drawn.ticks}
        )
        for i, column in enumerate(self.domain.columns):
            if i not in rows.ticks and (column.scale or i in self.domain.book.ruled):
                rows.ticks[i] = draw_ticks(column, rows.codes[:, i], self.counts.get(i), rng)
        return rows

    def _with_examples(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """The last resort: the rows that showed, before the charge, that the rules can be met."""
        examples = example_rows(self.domain.book)
        picks = rng.integers(min(map(len, examples.values())), size=len(rows))
        for i, ticks in examples.items():
            rows.put(i, self.domain.columns[i], ticks[picks])
        return rows
