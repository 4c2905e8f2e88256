"""Draw synthetic rows from a model, with every value exact and every rule obeyed.

The model seldom gives a row that breaks a rule. Such rows are rejected, and others are drawn.
"""

from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Ints
from diffgen.model.context import fill_ticks
from diffgen.model.interface import Model
from diffgen.model.rows import Rows
from diffgen.schema.domain import Domain
from diffgen.schema.rules.examples import Examples

# Rejected rows are drawn again in batches of this range of sizes, or of as many as are wanted.
# Small batches waste fewer rows, and large ones less time.
LEAST_BATCH, LARGE_BATCH = 200, 20_000
# Past this many tries for each row, the rest come from the rules alone, and not from the model.
MOST_TRIES = 100
# Among more rows than this, chance links are too weak to be worth the time that balancing takes.
MANY_ROWS = 250_000


@dataclass(frozen=True, eq=False)
class RowSampler:
    """Draws chunks of one table's rows, which come to `rows_in_all`.

    In a tree, each row's numbers of children come after its own columns.
    """

    domain: Domain
    model: Model
    rows_in_all: int

    def draw(self, size: int, rng: np.random.Generator) -> Rows:
        """Every row is a draw of its own. None is a copy of another."""
        rows = self._with_ticks(size, rng)
        if not (broken := self.domain.rulebook.broken(rows.ticks, size)).any():
            return rows
        parts, tried, most = [rows.take(~broken)], size, max(size, LEAST_BATCH)
        while (short := size - (found := sum(map(len, parts)))) > 0:
            needed = 2 * short * tried // (found + 1)
            if tried > most and tried + needed // 2 > MOST_TRIES * most:
                parts.append(self._with_examples(rows.take(np.flatnonzero(broken)[:short]), rng))
                continue
            more = self._with_ticks(int(np.clip(needed, LEAST_BATCH, max(most, LARGE_BATCH))), rng)
            parts.append(more.take(~self.domain.rulebook.broken(more.ticks, len(more))))
            tried += len(more)
        good = Rows.joined(parts)
        return good.take(rng.permutation(len(good))[:size])

    def _with_ticks(self, size: int, rng: np.random.Generator) -> Rows:
        drawn = self.model.sample(size, rng, quick=self.rows_in_all > MANY_ROWS)
        view, leaf_counts = self.domain.view, self.model.leaf_counts
        fill_ticks(self.domain, drawn, self.domain.own_places, leaf_counts, rng)
        fill_ticks(view, drawn, view.child_count_places, leaf_counts, rng)
        return drawn.select([*view.own_places, *view.child_count_places])

    def _with_examples(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """The last resort: the search that showed, before the charge, that rows can be found."""
        examples, found = Examples(self.domain.rulebook), list[dict[int, Ints]]()
        while sum(len(ticks[examples.order[0]]) for ticks in found) < len(rows):
            found.append(examples.draw(int(np.clip(len(rows), LEAST_BATCH, LARGE_BATCH)), rng))
        for i in examples.order:
            ticks = np.concatenate([own[i] for own in found])
            rows.put(i, self.domain.columns[i], ticks[: len(rows)])
        return rows
