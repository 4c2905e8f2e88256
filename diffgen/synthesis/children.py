"""Draw the rows of a child table, under synthetic parents that know how many each has.

The model is of the rows that a cap reads, given all that a row inherits and its unit's number of
rows. So it serves for all rows, and drawing every child undoes the cap.
"""

import numpy as np

from diffgen.arrays import Ints
from diffgen.model.context import under_parents
from diffgen.model.interface import ConditionalModel
from diffgen.model.rows import Rows
from diffgen.schema.context_codes import Lineage
from diffgen.schema.domain import Domain
from diffgen.schema.siblings import order_ranks
from diffgen.synthesis.chunks import Chunk
from diffgen.synthesis.people import longest_person
from diffgen.synthesis.retiming import retime
from diffgen.synthesis.sibling_rows import SiblingSampler

# A parent whose rows the rules cut short starts again so often. It then keeps the rows that it has.
PARENT_TRIES = 4


def draw_children(
    domain: Domain,
    model: ConditionalModel,
    parents: Lineage,
    units: Ints,
    rows_in_all: int,
    rng: np.random.Generator,
) -> Chunk:
    """The rows, in the order of their `parents`, whose `units` are numbered from 0."""
    view, siblings = domain.view, domain.siblings
    assert siblings
    contexts = under_parents(view, parents, units)
    counts = contexts.ticks[view.siblings_place]
    # Rows in order are drawn one after another, so a long run is drawn as several, side by side.
    # That cannot be done if each row bears on the next by a rule, or all share a value.
    is_whole = siblings.rules or siblings.constant
    pieces = np.minimum(counts, 1) if is_whole else -(-counts // longest_person(domain))
    owners = np.repeat(np.arange(len(counts)), pieces)
    number = np.arange(len(owners)) - (np.cumsum(pieces) - pieces)[owners]
    lengths = (counts[owners] + number) // pieces[owners]

    sampler = SiblingSampler(domain, model, rows_in_all)
    parts, drawn_for = sampler.draw(contexts.take(owners), lengths, PARENT_TRIES, rng)
    if not parts:
        return Chunk(sampler.no_rows(), owners)
    rows, owners = Rows.joined(parts), owners[np.concatenate(drawn_for)]
    keys = [np.concatenate(drawn_for), owners]
    if pieces.max() > 1 and (place := siblings.order_place(domain.columns)) is not None:
        column = domain.columns[place]
        ranks = np.array(order_ranks(column))[rows.codes[:, place]]
        keys.insert(1, rows.ticks[place] if column.scale else ranks)
    order = np.lexsort(keys)
    rows, owners = rows.take(order), owners[order]
    if len(rows):
        retime(domain, model, rows, np.unique_inverse(owners)[1], rng, contexts.take(owners))
    return Chunk(rows, owners)
