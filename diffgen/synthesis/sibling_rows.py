"""Draw the rows of given parents: all at once, or place by place if they have an order."""

from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Flags, Ints
from diffgen.model.context import fill_ticks, placed
from diffgen.model.interface import ConditionalModel
from diffgen.model.rows import Rows
from diffgen.schema.domain import Domain
from diffgen.synthesis.sampler import MANY_ROWS

# A row that breaks a rule is drawn again this often. More tries would leave fewer parents cut
# short, and take longer.
ROW_TRIES = 8
# Among fewer rows than this, chance is too coarse to be worth the time that balancing takes.
FEW_ROWS = 500


@dataclass(frozen=True, eq=False)
class SiblingSampler:
    """Draws rows of a table that has `rows_in_all`, with the columns that `RowSampler` gives."""

    domain: Domain
    model: ConditionalModel
    rows_in_all: int

    def draw(
        self, parents: Rows, lengths: Ints, tries: int, rng: np.random.Generator
    ) -> tuple[list[Rows], list[Ints]]:
        """Parts of so many rows for each parent, and for each part the numbers of its parents.

        `parents` are rows of the view, with all that is given. One whom the rules leave no next
        row starts again, and after so many `tries` stays cut short.
        """
        parts, owners, todo = list[Rows](), list[Ints](), np.arange(len(parents))
        while len(todo) and (tries := tries - 1) >= 0:
            rows, own = self._draw_once(parents.take(todo), lengths[todo], rng)
            is_short = np.bincount(own, minlength=len(todo)) < lengths[todo]
            kept = ~is_short[own] | (not tries)
            parts.append(rows.take(kept))
            owners.append(todo[own[kept]])
            todo = todo[is_short]
        return parts, owners

    def no_rows(self) -> Rows:
        """With the same columns and ticks as drawn rows have, so that the two can be joined."""
        blank = Rows.blank(0, len(self.domain.view.columns))
        return self._own(Rows(blank.codes, dict(enumerate(blank.codes.T))))

    def _draw_once(self, rows: Rows, lengths: Ints, rng: np.random.Generator) -> tuple[Rows, Ints]:
        view, parents = self.domain.view, np.arange(len(rows))
        self._fill(rows, view.constant_places, rng)
        if not view.given_places:
            parents = np.repeat(parents, lengths)
            rows, is_sound = self._complete(rows.take(parents), rng)
            return self._own(rows.take(is_sound)), parents[is_sound]
        parts, owners = list[Rows](), list[Ints]()
        while len(parents):
            before = np.full(len(parents), len(parts))
            after = lengths[parents] - 1 - before
            rows, is_sound = self._complete(placed(view, rows, before, after), rng)
            parts.append(self._own(rows.take(is_sound)))
            owners.append(parents[is_sound])
            rows, parents = rows.take(is_sound & (after > 0)), parents[is_sound & (after > 0)]
        return Rows.joined(parts), np.concatenate(owners)

    def _complete(self, contexts: Rows, rng: np.random.Generator) -> tuple[Rows, Flags]:
        """A row for each context, and whether it obeys every rule."""
        view = self.domain.view
        rows, broken = contexts.take(np.arange(len(contexts))), np.arange(len(contexts))
        for tried in range(ROW_TRIES):
            again = contexts.take(broken) if tried else rows
            self._fill(again, view.child_places, rng)
            rows.codes[broken] = again.codes
            for i, ticks in again.ticks.items():
                rows.ticks[i][broken] = ticks
            if not len(broken := broken[view.rulebook.broken(again.ticks, len(again))]):
                break
        return rows, ~np.isin(np.arange(len(rows)), broken)

    def _fill(self, rows: Rows, places: list[int], rng: np.random.Generator) -> None:
        quick = self.rows_in_all > MANY_ROWS or len(rows) < FEW_ROWS
        self.model.complete(rows, places, rng, quick=quick)
        fill_ticks(self.domain.view, rows, places, self.model.leaf_counts, rng)

    def _own(self, rows: Rows) -> Rows:
        view, ruled = self.domain.view, self.domain.rulebook.ruled
        places = [*view.own_places, *view.child_count_places]
        ticks = {i: rows.ticks[i] for i in places if view.columns[i].scale or i in ruled}
        return Rows(rows.codes, ticks).select(places)
