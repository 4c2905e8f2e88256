"""The terms of a figure: its aggregates and windows, each with what its least margin depends on.

The figure `round(100 * count(*) FILTER (x) / count(*))` has two terms. Each is added to the query
as a hidden column, and the figure's *formula* is the same expression over those columns.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import count
from typing import NamedTuple

import numpy as np

from diffgen.arrays import Floats
from warehouse.asking import syntax
from warehouse.asking.syntax import Node, build


class TermKind(Enum):
    COUNT = auto()
    SUM = auto()
    MEAN = auto()
    QUANTILE = auto()
    RANK = auto()
    # Any other that small changes of the rows move, such as a slope.
    SMOOTH = auto()
    # A key or a constant that a formula uses.
    EXACT = auto()
    # One whose error the replicates do not show.
    UNCOVERED = auto()
    # One of a made-up person. An aggregate over people may still be covered.
    PERSONAL = auto()


class Origin(NamedTuple):
    """A column of a table of rows that some value depends on. Both names are folded."""

    table: str
    column: str


Origins = frozenset[Origin]


@dataclass
class FigureTerm:
    """One hidden column of a query. Its other fields of text name further hidden columns.

    `size` counts the rows that it read. `around` has a quantile's values at `levels_around` its
    `level`, or the gaps from a rank's `ranked` figure to those `RANK_STEPS` places away. `branch`
    is NULL in the rows that come from another part of a UNION. `relates` has the columns that it
    reads together, once for each grouping set. `origin` is the column of its argument, if just one.
    """

    kind: TermKind
    is_zero_if_empty: bool = False
    # What to tell the analyst, as a sentence.
    caveat: str = ""
    argument: Node | None = None
    source: Node | None = None
    size: str | None = None
    around: str | None = None
    level: float = 0.5
    ranked: Node | None = None
    branch: str | None = None
    relates: Sequence[Origins] = ()
    origin: Origin | None = None


class TermRegister(dict[str, FigureTerm]):
    """A query's terms by the names of their hidden columns, and the source of new names."""

    def __init__(self) -> None:
        self._numbers = count()

    def new_name(self) -> str:
        return f"{syntax.PREFIX}{next(self._numbers)}"

    def of(self, formula: Node | None) -> list[FigureTerm]:
        return [self[name] for name in terms_in(formula) if name in self]


# Adds a hidden column for an expression, and gives its name.
Hide = Callable[[Node], str]

_COUNTS = ("count", "count_star", "count_if", "countif", "regr_count", "approx_count_distinct")
_SUMS = ("sum", "fsum", "kahan_sum", "sumkahan")
_MEANS = ("avg", "mean", "favg", "geomean", "geometric_mean", "weighted_avg", "wavg")
_QUANTILES = ("median", "quantile", "quantile_cont", "quantile_disc", "approx_quantile")
_SMOOTH = (
    "corr",
    "covar_",
    "regr_",
    "stddev",
    "var",
    "sem",
    "skewness",
    "kurtosis",
    "entropy",
    "mad",
)
_RANKS = ("rank", "dense_rank", "rank_dense", "row_number")
_DISTINCT = (
    "A count of distinct values is of those that the rows can hold. Its margin does not cover "
    "values that are too rare to be released."
)
# How many places away a rank looks for a figure that is clearly another.
RANK_STEPS = (1, 2, 3, 4, 5, 6, 8, 11, 16, 25, 50, 100, 300, 1000)
# How many levels a quantile is read at on each side of its own. More take longer, and find the end
# of a run of equal values more exactly.
LEVELS_A_SIDE = 100


def levels_around(level: float) -> Floats:
    """Levels from 0 to 1, which lie closer together near `level`."""
    steps = np.linspace(-1, 1, 2 * LEVELS_A_SIDE + 1)
    return np.unique(np.clip(level + steps * np.abs(steps), 0, 1))


def uncovered(caveat: str) -> FigureTerm:
    return FigureTerm(TermKind.UNCOVERED, caveat=caveat)


def term_of_rows(call: Node, source: Node, hide: Hide, *, is_of_ids: bool) -> FigureTerm:
    """The term for an aggregate of rows or of people, which may be over a window."""
    name, arguments = call["function_name"], syntax.arguments_of(call)
    if name in _COUNTS:
        is_distinct = call["distinct"] or name == "approx_count_distinct"
        caveat = _DISTINCT if is_distinct and not is_of_ids else ""
        return FigureTerm(TermKind.COUNT, is_zero_if_empty=True, caveat=caveat)
    if name in _QUANTILES:
        return _quantile(call, source, hide)
    if name not in (*_SUMS, *_MEANS) and not name.startswith(_SMOOTH):
        return _extreme(name)
    is_paired = name.startswith(("corr", "covar_", "regr_"))
    counted = ("regr_count", arguments) if is_paired else ("count", arguments[:1])
    kind = TermKind.SUM if name in _SUMS else TermKind.MEAN if name in _MEANS else TermKind.SMOOTH
    size = hide(syntax.called(call, *counted))
    return FigureTerm(kind, name in _SUMS, argument=arguments[0], source=source, size=size)


def term_of_groups(
    call: Node, inner: Sequence[FigureTerm], added_up: Callable[[str], str], *, is_bare: bool
) -> FigureTerm:
    """The term for an aggregate or a window of a figure, such as the mean of the wards' counts.

    `inner` are that figure's terms, and `is_bare` says that it is just one. `added_up` hides the
    sum of a hidden column over the same groups.
    """
    name, kind = call["function_name"], inner[0].kind if is_bare else None
    is_total = name in (*_COUNTS, *_SUMS)
    is_located = name in (*_SUMS, *_MEANS, *_QUANTILES, "min", "max", "lag", "lead")
    if name in _COUNTS or (kind is TermKind.COUNT and is_located):
        return FigureTerm(TermKind.COUNT, is_total)
    if kind is TermKind.SUM and name in _SUMS:
        return replace(inner[0], size=added_up(str(inner[0].size)), branch=None)
    if not (is_located or name.startswith(_SMOOTH)):
        return _extreme(name)
    sizes = [t.size for t in inner if t.size and t.kind not in (TermKind.SUM, TermKind.RANK)]
    return FigureTerm(TermKind.SMOOTH, is_total, size=added_up(sizes[0]) if sizes else None)


def is_rank(call: Node) -> bool:
    return call["class"] == "WINDOW" and call["function_name"] in _RANKS


def rank(call: Node, ranked: Node, hide: Hide) -> FigureTerm:
    """The term for a rank by a figure, whose formula is `ranked`."""
    value = build("TRY_CAST($1 AS DOUBLE)", call["orders"][0]["expression"])
    window = {key: call[key] for key in ("partitions", "orders")}
    gaps = [
        build(
            "coalesce(least(abs($1 - $2), abs($1 - $3)), 'infinity')",
            value,
            *(build(f"{side}($1, {step}) OVER ()", value) | window for side in ("lag", "lead")),
        )
        for step in RANK_STEPS
    ]
    around = hide(build(f"[{syntax.places(len(gaps))}]", *gaps))
    size = hide(build("count(*) OVER ()") | {"partitions": call["partitions"]})
    return FigureTerm(TermKind.RANK, ranked=ranked, around=around, size=size)


def _extreme(name: str) -> FigureTerm:
    return uncovered(
        f"`{name}` has no margin that can be known. It rests on single rows or values, and "
        "replicates only reweight the rows that there are."
    )


def _quantile(call: Node, source: Node, hide: Hide) -> FigureTerm:
    arguments, orders = syntax.arguments_of(call), call.get("order_bys", {}).get("orders")
    is_descending = bool(orders) and orders[0]["type"] == "DESCENDING"
    if orders and len(arguments) == 1 and call["function_name"] != "median":
        arguments = [orders[0]["expression"], *arguments]
    literal = arguments[1].get("literal", {}) if arguments[1:] else {"text": "0.5"}
    try:
        level = float(literal["text"])
    except (KeyError, ValueError):
        return uncovered("A quantile has a margin only if its level is one plain number.")
    level = 1 - abs(level) if is_descending or level < 0 else level
    size = hide(syntax.called(call, "count", arguments[:1]))
    if call["class"] == "WINDOW":
        return FigureTerm(TermKind.SMOOTH, size=size) if 0 < level < 1 else _extreme("quantile")
    # One sort is quicker than DuckDB's search for each level.
    levels = [float(each) for each in levels_around(level)]
    around = build(
        f"list_select(list_sort($1, 'ASC', 'NULLS LAST'), list_transform(CAST('{levels}' AS "
        f"DOUBLE[]), lambda {syntax.PREFIX}p: greatest(1, CAST(ceil({syntax.PREFIX}p * $2) AS "
        "BIGINT))))",
        syntax.called(call, "list", [build("TRY_CAST($1 AS DOUBLE)", arguments[0])]),
        syntax.called(call, "count", arguments[:1]),
    )
    read = FigureTerm(TermKind.QUANTILE, argument=arguments[0], source=source, size=size)
    return replace(read, around=hide(around), level=level)


def terms_in(formula: Node | None) -> list[str]:
    """The names of the hidden columns that a formula uses."""
    names = (n["column_names"][0] for n in syntax.walk(formula) if n.get("class") == "COLUMN_REF")
    return list(dict.fromkeys(name for name in names if name.startswith(syntax.PREFIX)))
