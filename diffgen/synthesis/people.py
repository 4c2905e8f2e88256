"""Draw synthetic people, each with all of their rows.

The model is of the rows that a cap reads. But those are a fair sample of each person's rows, so
given the person's number of rows it is a model of them all. People are therefore drawn by their
own sizes, then the columns that are constant, and then their rows, place by place if those have an
order. That undoes the cap.
"""

from dataclasses import dataclass, replace

import numpy as np

from diffgen.arrays import Flags, Ints
from diffgen.model.allotment import allot_within
from diffgen.model.context import fill_ticks, placed, with_sizes
from diffgen.model.interface import ConditionalModel
from diffgen.model.rows import Rows
from diffgen.model.rows_per_person import LARGEST, RowsPerPerson
from diffgen.schema import limits
from diffgen.schema.domain import Domain
from diffgen.schema.siblings import SIZE_EDGES
from diffgen.synthesis.retiming import retime
from diffgen.synthesis.sampler import MANY_ROWS, RowSampler

# A row that breaks a rule is drawn again this often. If it still does, its person is, so many times
# in each round of people. More tries would leave fewer people cut short, and take longer.
ROW_TRIES, PERSON_TRIES = 8, (3, 1, 1, 1)
# Among fewer rows than this, chance is too coarse to be worth the time that balancing takes.
FEW_ROWS = 500


def longest_person(domain: Domain) -> int:
    """Someone with more rows than this is drawn as several people, who have them between them."""
    is_ordered = domain.siblings and domain.siblings.order_by
    return limits.DRAWN_IN_ORDER if is_ordered else limits.DRAWN_SIBLINGS


@dataclass(frozen=True, eq=False)
class PersonSampler:
    """Draws chunks of one table's rows, which come to `rows_in_all`."""

    domain: Domain
    model: ConditionalModel
    sizes: RowsPerPerson
    rows_in_all: int

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Rows, Ints]:
        """So many rows, and each one's person, numbered from 0. A person's rows come together."""
        parts, people, numbered = list[Rows](), list[Ints](), 0
        # Those who stay cut short leave rows over, for further people.
        for most_tries in PERSON_TRIES:
            sizes, lengths = self._sizes(size - sum(map(len, parts)), rng)
            todo, tries = np.arange(len(sizes)), most_tries
            while len(todo) and (tries := tries - 1) >= 0:
                rows, own = self._draw_people(sizes[todo], lengths[todo], rng)
                is_short = np.bincount(own, minlength=len(todo)) < lengths[todo]
                kept = ~is_short[own] | (not tries)
                parts.append(rows.take(kept))
                people.append(numbered + todo[own[kept]])
                todo = todo[is_short]
            numbered += len(sizes)
        if (short := size - sum(map(len, parts))) or not size:
            # The last resort is people of one row, whom no rule on siblings can bind.
            parts.append(RowSampler(self.domain, self.model, self.rows_in_all).draw(short, rng))
            people.append(numbered + np.arange(short))
        numbers = np.concatenate(people)
        order = np.argsort(numbers, kind="stable")
        rows, numbers = Rows.joined(parts).take(order), np.unique_inverse(numbers[order])[1]
        if size:
            retime(self.domain, self.model, rows, numbers, rng)
        return rows, numbers

    def _sizes(self, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Each person's number of rows, and how many of those to draw, which add up to `size`."""
        pieces = np.ceil(LARGEST / longest_person(self.domain)).astype(np.int64)
        people = self.sizes.people * pieces
        expected = int(np.ceil(size * people.sum() / self.sizes.total))
        leaves, smallest = np.zeros(0, dtype=np.int64), np.array(SIZE_EDGES[:-1])
        while (rows := (smallest / pieces)[leaves].sum()) < size:
            wanted = np.zeros(max(expected // (50 if rows else 1), 1), dtype=np.int64)
            everyone = np.zeros(len(people), dtype=np.int64)
            leaves = np.append(leaves, allot_within(everyone, people + 1e-30, wanted, rng))
        leaves = rng.permutation(leaves)
        sizes = rng.integers(smallest[leaves], LARGEST[leaves] + 1)
        lengths = np.diff(np.minimum(np.cumsum(-(-sizes // pieces[leaves])), size), prepend=0)
        return sizes[lengths > 0], lengths[lengths > 0]

    def _draw_people(
        self, sizes: Ints, lengths: Ints, rng: np.random.Generator
    ) -> tuple[Rows, Ints]:
        """Their rows and each one's person. Someone whom the rules leave no next row ends there."""
        view, people = self.domain.view, np.arange(len(sizes))
        assert view.context
        rows = with_sizes(view, sizes)
        self._fill(rows, view.parent_places[1:], rng)
        if not view.context.given:
            people = np.repeat(people, lengths)
            rows, is_sound = self._complete(rows.take(people), rng)
            return self._own(rows.take(is_sound)), people[is_sound]
        parts, owners = list[Rows](), list[Ints]()
        while len(people):
            before = np.full(len(people), len(parts))
            after = lengths[people] - 1 - before
            rows, is_sound = self._complete(placed(view, rows, before, after), rng)
            parts.append(self._own(rows.take(is_sound)))
            owners.append(people[is_sound])
            rows, people = rows.take(is_sound & (after > 0)), people[is_sound & (after > 0)]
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
        """Without the columns of the view, and with the ticks that `RowSampler` would give."""
        columns, ruled = self.domain.columns, self.domain.rulebook.ruled
        ticks = {i: rows.ticks[i] for i, own in enumerate(columns) if own.scale or i in ruled}
        return replace(rows, codes=rows.codes[:, : len(columns)], ticks=ticks)
