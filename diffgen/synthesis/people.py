"""Draw synthetic people, each with all of their rows.

The model is of the rows that a cap reads. But those are a fair sample of each person's rows, so
given the person's number of rows it is a model of them all. People are therefore drawn by their
own sizes, then the columns that are constant, and then their rows, place by place if those have an
order. That undoes the cap.
"""

from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Ints
from diffgen.model.allotment import allot_within
from diffgen.model.context import with_sizes
from diffgen.model.interface import ConditionalModel
from diffgen.model.rows import Rows
from diffgen.model.rows_per_person import LARGEST, RowsPerPerson
from diffgen.schema import limits
from diffgen.schema.domain import Domain
from diffgen.schema.siblings import SIZE_EDGES
from diffgen.synthesis.retiming import retime
from diffgen.synthesis.sampler import RowSampler
from diffgen.synthesis.sibling_rows import SiblingSampler

# A person whom the rules cut short is drawn again, so many times in each round of people. More
# tries would leave fewer cut short, and take longer.
PERSON_TRIES = (3, 1, 1, 1)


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
        sampler = SiblingSampler(self.domain, self.model, self.rows_in_all)
        # Those who stay cut short leave rows over, for further people.
        for tries in PERSON_TRIES:
            sizes, lengths = self._sizes(size - sum(map(len, parts)), rng)
            drawn, owners = sampler.draw(with_sizes(self.domain.view, sizes), lengths, tries, rng)
            parts += drawn
            people += [numbered + own for own in owners]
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
