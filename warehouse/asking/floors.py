"""The least margin that a term can have, whatever the replicates say.

Replicates reweight rows, so they cannot move a mean on which all of a group's rows agree. But any
group may really hold E rows more or fewer than it seems to, where E is the release's
`empty_margin`, and those may be like any rows of the table. For a group of n rows that gives:

    a count       E
    a sum         E × the size of a typical value
    a mean        min(1, E / n) × the distance from it to a typical value, or for a share to 0 or 1
    a quantile    as far as E × max(1, 0.1 √n) more rows, all on one side of it, would move it
    a rank        the number of places over which the ranked figures' margins overlap
    any other     infinite, if n ≤ E

A child table's rows come in families, so a group of them can be mostly made of noise although it is
far larger than E. Its `doubted_share` of the rows then takes the place of E / n, and a count or a
sum may be off by that share of itself.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import NamedTuple

import duckdb
import numpy as np

from diffgen.arrays import Floats
from warehouse.asking import syntax
from warehouse.asking.syntax import Node, build
from warehouse.asking.tables import PublishedTables
from warehouse.asking.terms import RANK_STEPS, FigureTerm, TermKind, levels_around

# A typical value lies within this many root mean squares of a group's mean. More would cover small
# groups better in a column with a long tail, and widen their margins in every other.
TYPICAL_DISTANCE = 2.0
# A replicate moves a quantile's rank only part of the way, which within a run of equal values does
# not move the quantile at all. So the floor grows with this times the root of the group's size.
# More would be a step off less often, and give a whole step's margin to many that are exact.
QUANTILE_GROWTH = 0.1


class ValueSpread(NamedTuple):
    """How the values that an aggregate reads lie in the whole table. NaN stands for unknown."""

    low: float = np.nan
    high: float = np.nan
    mean: float = np.nan
    variance: float = np.nan
    # The root mean square of those that are not 0.
    size: float = np.nan
    rows: float = 0
    # The least gap between two percentiles that differ. It is found only for a quantile.
    step: float = np.nan


_SPREAD = "min($1), max($1), avg($1), var_pop($1), sqrt(avg(nullif($1, 0) ** 2)), count($1)"
_PERCENTILES = f"quantile_disc($1, CAST('{[each / 100 for each in range(1, 100)]}' AS DOUBLE[]))"
_STEP = f"""list_min(list_transform(
    list_zip({_PERCENTILES}[2:], {_PERCENTILES}), lambda pair: nullif(pair[1] - pair[2], 0)
))"""


def spreads_of(tables: PublishedTables, terms: Mapping[str, FigureTerm]) -> dict[str, ValueSpread]:
    """The spread of each sum's, mean's and quantile's values, in one pass for all of one SELECT."""
    by_source: dict[int, dict[str, FigureTerm]] = defaultdict(dict)
    for name, term in terms.items():
        if term.kind in (TermKind.SUM, TermKind.MEAN, TermKind.QUANTILE):
            by_source[id(term.source)][name] = term
    found: dict[str, ValueSpread] = {}
    for batch in by_source.values():
        if (spreads := _measured(tables, batch)) is None:
            spreads = {}
            for name, term in batch.items():
                spreads |= _measured(tables, {name: term}) or {name: ValueSpread()}
        found |= spreads
    return found


def _measured(
    tables: PublishedTables, terms: Mapping[str, FigureTerm]
) -> dict[str, ValueSpread] | None:
    query = deepcopy(next(iter(terms.values())).source or {})
    query = syntax.select([], query["from_table"]) | {"where_clause": query["where_clause"]}
    for node in syntax.walk(query):
        # The WHERE of a join may be what joins it.
        if "where_clause" in node and node["from_table"]["type"] != "JOIN":
            node["where_clause"] = None
    for term in terms.values():
        argument = _unfiltered(term)
        has_subquery = any(node.get("class") == "SUBQUERY" for node in syntax.walk(argument))
        value = "CAST($1 AS DOUBLE)" if has_subquery else "TRY(CAST($1 AS DOUBLE))"
        listed = f"[{_SPREAD}, {_STEP}]" if term.kind is TermKind.QUANTILE else f"[{_SPREAD}]"
        query["select_list"].append(build(listed, build(value, argument)))
    with suppress(duckdb.BinderException, duckdb.DataError):
        (row,) = tables.connection.execute(syntax.unparse(query)).fetchall()
        return {
            name: _with_unseen(ValueSpread(*np.array(numbers, float)), _unfiltered(term))
            for (name, term), numbers in zip(terms.items(), row, strict=True)
        }
    return None


def _unfiltered(term: FigureTerm) -> Node:
    """The values that an aggregate reads, without a `CASE WHEN ... THEN x END` that picks some."""
    argument = term.argument or {}
    if argument["class"] != "CASE" or len(argument["case_checks"]) > 1:
        return argument
    otherwise = argument["else_expr"].get("literal", {}).get("text")
    is_filter = otherwise == "" or (otherwise == "0" and term.kind is TermKind.SUM)
    return argument["case_checks"][0]["then_expr"] if is_filter else argument


def _with_unseen(spread: ValueSpread, argument: Node) -> ValueSpread:
    """A condition that no row meets, or that all do, could still give its other value."""
    if spread.low != spread.high:
        return spread
    possible = [0.0, 1.0] if argument["class"] == "CAST" and spread.low in (0, 1) else []
    if argument["class"] == "CASE":
        results = [
            *(check["then_expr"] for check in argument["case_checks"]),
            argument["else_expr"],
        ]
        with suppress(KeyError, ValueError):
            possible = [float(result["literal"]["text"] or spread.low) for result in results]
    if not possible:
        return spread
    low, high = min(possible), max(possible)
    return spread._replace(low=low, high=high, size=max(-low, high) or np.nan)


def doubted_share(sizes: Floats, margins: Floats) -> Floats:
    """The share of each group's rows that may be unlike its real ones, from its size's margin.

    It is 1 for a group that may be empty. Below that, the square leaves alone the groups of a
    well-known size, whose margins hold without it.
    """
    return np.where(margins > 0, np.fmin(1, margins / sizes) ** 2, 0.0)


def count_floor(values: Floats, empty: float, doubted: Floats) -> Floats:
    return np.fmax(empty, doubted * values)


def sum_floor(
    values: Floats, sizes: Floats, spread: ValueSpread, empty: float, doubted: Floats
) -> Floats:
    own = np.abs(values) / np.where(sizes > 0, sizes, np.nan)
    floor = empty * np.fmax(np.where(own > 0, own, np.nan), spread.size)
    return _known(np.maximum(floor, np.nan_to_num(doubted * np.abs(values))))


def mean_floor(
    values: Floats, sizes: Floats, spread: ValueSpread, empty: float, doubted: Floats
) -> Floats:
    if spread.rows <= empty:
        return np.full(len(values), np.inf)
    reach = np.maximum(spread.high - values, values - spread.low)
    # Only a variable with two values has the greatest variance that its mean and range allow.
    greatest = (spread.high - spread.mean) * (spread.mean - spread.low)
    if not np.isclose(spread.variance, greatest, rtol=1e-6, atol=0):
        typical = np.sqrt(spread.variance + (values - spread.mean) ** 2)
        reach = np.minimum(reach, TYPICAL_DISTANCE * typical)
    return _known(np.where(doubted < 1, np.clip(empty / sizes, doubted, 1) * reach, np.inf))


def smooth_floor(sizes: Floats, empty: float, doubted: Floats) -> Floats:
    return np.where((sizes > empty) & (doubted < 1), 0.0, np.inf)


def quantile_floor(
    values: Floats, sizes: Floats, around: Floats, level: float, empty: float, doubted: Floats
) -> Floats:
    """`around` has the quantiles at the `levels_around` this one."""
    levels, rows = levels_around(level), np.arange(len(values))
    added = np.maximum(empty * np.maximum(1, QUANTILE_GROWTH * np.sqrt(sizes)) / sizes, doubted)
    low, high = level - (1 - level) * added, level + level * added
    below, above = (np.abs(levels - each[:, None]).argmin(axis=1) for each in (low, high))
    floor = np.maximum(values - around[rows, below], around[rows, above] - values)
    return _known(np.where((low > 0) & (high < 1) & (doubted < 1), floor, np.inf))


def step_floor(values: Floats, spread: ValueSpread) -> Floats:
    """Rows may be piled on round values where the real ones lie between them.

    A quantile is then known only to a step. Whole numbers in steps of 1 are exact, and so is 0.
    """
    return np.where((values == 0) | (spread.step == 1), 0.0, np.nan_to_num(spread.step))


def heap_floor(values: Floats, cells: Iterable[tuple[Floats, Floats]]) -> Floats:
    """A quantile on the lower edge of one of its column's `cells` may lie anywhere in that cell.

    The rows put a cell's spike on that edge, wherever the real one is.
    """
    floor = np.zeros(len(values))
    for least, greatest in cells:
        cell = np.searchsorted((least[:-1] + least[1:]) / 2, np.nan_to_num(values))
        is_on_edge = np.isclose(values, least[cell], rtol=1e-6, atol=0)
        floor = np.maximum(floor, is_on_edge * (greatest - least)[cell])
    return floor


def rank_floor(gaps: Floats, sizes: Floats, margins: Floats) -> Floats:
    """`margins` are those of the ranked figure. Its neighbours' are taken to be the same."""
    places = np.where(gaps > 2 * margins[:, None], np.array(RANK_STEPS) - 1.0, np.inf).min(axis=1)
    return _known(np.minimum(places, sizes - 1))


def _known(floors: Floats) -> Floats:
    return np.where(np.isnan(floors), np.inf, floors)
