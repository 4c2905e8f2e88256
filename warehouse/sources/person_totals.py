"""People's totals in SQL. Each step is that of `diffgen/privacy/person_totals.py`, to the bit."""

from itertools import pairwise

from diffgen.privacy.person_totals import LIMB
from diffgen.schema.axes import Axes
from diffgen.schema.knots import ROW_WEIGHT, Knots
from warehouse.sources.coded_rows import CodedRows, group_of, passes


def weigh_parts(rows: CodedRows, by: Axes, column: int, knots: Knots, where: Axes) -> str:
    """A query for each group and band, with its shares and how much of them the upper knot takes.

    `rows` are all of people's rows.
    """
    ticks, groups = f"t{column}", "".join(f"k{k}, " for k in range(len(by)))
    keys = "".join(f"{group_of(axis)} AS k{k}, " for k, axis in enumerate(by))
    parts = (
        f"SELECT person, {keys}CASE WHEN {ticks} < 0 THEN -1 ELSE 1 END AS side, "
        f"CAST(sum(abs({ticks}) // {LIMB}) AS BIGINT) AS high, "
        f"CAST(sum(abs({ticks}) % {LIMB}) AS BIGINT) AS low "
        f"FROM ({rows.select('person', *rows.codes, *rows.ticks)}) AS r "
        f"WHERE {ticks} <> 0 AND {passes(where)} GROUP BY ALL"
    )
    high, low = (
        f"CAST(sum({limb}) OVER (PARTITION BY person) AS BIGINT)" for limb in ("high", "low")
    )
    sized = (
        f"SELECT {groups}side, {_from_limbs('high', 'low')} AS part_size, "
        f"{_from_limbs(high, low)} AS total FROM ({parts}) AS parts"
    )
    points = [_double(tick) for tick in knots.ticks]
    placed = (
        f"SELECT {groups}CAST(floor(part_size / total * {ROW_WEIGHT}) AS BIGINT) AS part_share, "
        f"greatest({points[0]}, least({points[-1]}, side * total)) AS spot FROM ({sized}) AS sized"
    )
    bands = list(enumerate(pairwise(points)))[::-1]
    band = " ".join(f"WHEN spot >= {a} THEN {k}" for k, (a, _) in bands)
    along = " ".join(f"WHEN spot >= {a} THEN (spot - {a}) / ({b} - {a})" for _, (a, b) in bands)
    return (
        f"SELECT {groups}CASE {band} END AS band, CAST(sum(part_share) AS BIGINT) AS shares, "
        f"CAST(sum(CAST(floor(part_share * CASE {along} END) AS BIGINT)) AS BIGINT) AS uppers "
        f"FROM ({placed}) AS placed GROUP BY ALL"
    )


def _from_limbs(high: str, low: str) -> str:
    return f"({_double(high)} * {LIMB} + {_double(low)})"


def _double(integer: str | int) -> str:
    return f"CAST({integer} AS DOUBLE)"
