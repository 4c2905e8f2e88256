"""A child table's doubt of the links that its rows show."""

from dataclasses import replace

import numpy as np
import pytest

from diffgen import Spec
from diffgen.privacy.families import family_counters
from diffgen.synthesis.replicates.pool import Pool
from diffgen.synthesis.replicates.shown_links import ShownLinks
from tests.families import document, tables

SCHEMA = Spec.from_dict(document()).schema
VIEW = SCHEMA.tables[-1].domain.view
COST, AREA, AGE = map(VIEW.names.index, ["cost", "homes.area", "residents.age"])


@pytest.fixture(scope="module")
def pool():
    """Made-up visits, most of which cost more in the country, whatever the resident's age."""
    frames = tables(3000)
    costs = frames["visits"].cost.to_numpy(copy=True)
    costs[::2] = np.random.default_rng(0).permutation(costs[::2])
    frames["visits"]["cost"] = costs
    visits = family_counters([frames[name] for name in SCHEMA.names], SCHEMA)[-1].capped(1000)
    starts = np.searchsorted(np.sort(visits.units), range(3001))
    codes = visits.codes[np.argsort(visits.units, kind="stable")]
    return Pool(codes, {}, starts, list(range(len(VIEW.columns))))


def shown(pool, seed=0):
    return ShownLinks.of(VIEW, pool, 24, np.random.default_rng(seed))


def test_only_links_that_the_rows_show_are_doubted(pool):
    doubted = [{axis.column for axis in axes} for axes in shown(pool).effects]
    assert {COST, AREA} in doubted
    assert {COST, AGE} not in doubted


def test_a_replicate_moves_a_shown_link_and_hardly_any_other_figure(pool):
    effects = np.repeat(shown(pool).by_unit(pool), pool.sizes, axis=0)

    def moved(place):
        """How far the replicates move a column's correlation with the cost."""
        cost, other = (pool.codes[:, i].astype(float) for i in (COST, place))
        product = (cost - cost.mean()) / cost.std() * (other - other.mean()) / other.std()
        return np.std((product - product.mean()) @ effects) / len(pool)

    assert moved(AREA) > 3 * moved(AGE)


def test_a_link_within_the_table_is_doubted_more_than_one_with_an_ancestor(pool):
    """Here the day is as good as the area, so both links with the cost are as strong."""
    day, codes = VIEW.names.index("day"), pool.codes.copy()
    codes[:, day] = 100 * codes[:, AREA]
    effects = shown(replace(pool, codes=codes)).effects
    sizes = {frozenset(a.column for a in axes): np.ptp(own) for axes, own in effects.items()}
    assert sizes[frozenset([COST, day])] > 2 * sizes[frozenset([COST, AREA])]


def test_random_links_start_from_a_drawn_column_and_favour_linked_ones(pool):
    links = shown(pool)
    assert links.weight(COST, 0) > links.weight(AREA, 0) == 0
    assert links.weight(AREA, 1) > 2 * links.weight(AGE, 1) > 0


def test_part_of_the_doubt_is_the_same_in_every_release(pool):
    ours, theirs = (shown(pool, seed).multipliers.ravel() for seed in (0, 1))
    assert 0.25 < np.corrcoef(ours, theirs)[0, 1] < 0.75


def test_a_table_with_no_rows_shows_no_link(pool):
    empty = Pool(pool.codes[:0], {}, np.zeros(4, dtype=np.int64), pool.places)
    assert not shown(empty).by_unit(empty).any()
