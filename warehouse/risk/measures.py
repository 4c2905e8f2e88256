"""Measure how well equivalence classes hide a sensitive value, in SQL over the table CELLS.

Let P be the distribution of that value within a class, and Q its distribution in the whole table.
Each measure is that of the worst class:

    distinct ℓ = the number of values with P > 0      entropy ℓ = exp(−Σ P ln P)
    α = max P                                         t = earth mover's distance from P to Q

ℓ-diversity is from Machanavajjhala, Kifer, Gehrke and Venkitasubramaniam (TKDD 2007),
(α,k)-anonymity from Wong, Li, Fu and Wang (KDD 2006), t-closeness from Li, Li and
Venkatasubramanian (ICDE 2007), and (c,k)-safety from Martin, Kifer, Machanavajjhala, Gehrke and
Halpern (ICDE 2007).
"""

from typing import Any

import numpy as np

from diffgen.anonymity.disclosure import max_disclosure
from warehouse.risk.groups import CELLS
from warehouse.storage.database import Warehouse

# `mass` is a group's size, unless a person has several sensitive values in it.
SHARES = f"""SELECT g, size, s, n, sum(n) OVER (PARTITION BY g) AS mass, n / mass AS share
    FROM {CELLS}"""
# Results are rounded to this many places, so that floating-point error cannot put 2 just below 2.
PLACES = 10


def diversity(warehouse: Warehouse) -> dict[str, Any]:
    """The number of groups, then k, distinct ℓ, entropy ℓ and α, each from its worst group."""
    return warehouse.rows(
        f"""SELECT count(*) AS groups, min(size) AS k, min(kinds) AS l,
            round(exp(min(entropy)), {PLACES}) AS entropy_l, max(top / size) AS alpha
        FROM (
            SELECT size, count(*) AS kinds, -sum(share * ln(share)) AS entropy, max(n) AS top
            FROM ({SHARES}) GROUP BY g, size
        )"""
    )[0]


def equal_closeness(warehouse: Warehouse) -> float:
    """Earth mover's distance when any two values are 1 apart: the share that is in excess."""
    return _largest(
        warehouse,
        f"""SELECT sum(greatest(share - overall, 0)) AS distance FROM (
            SELECT g, share, sum(n) OVER (PARTITION BY s) / sum(n) OVER () AS overall
            FROM ({SHARES})
        ) GROUP BY g""",
    )


def ordered_closeness(warehouse: Warehouse) -> float:
    """Earth mover's distance over m values in order: Σ |P_i − Q_i| / (m − 1), P and Q cumulative.

    A group's P is level between its own values while the table's Q rises. So each level stretch is
    summed at once, from running sums of Q and the place where Q passes P. That takes time in the
    cells that hold rows, not in groups × values.
    """
    return _largest(
        warehouse,
        f"""WITH cells AS (
            SELECT g, n, dense_rank() OVER (ORDER BY s NULLS LAST) AS i FROM {CELLS}
        ), cumulative AS (
            SELECT i, sum(sum(n)) OVER (ORDER BY i) / sum(sum(n)) OVER () AS q
            FROM cells GROUP BY i
        ), areas AS (
            SELECT i, q, sum(q) OVER (ORDER BY i) AS area FROM cumulative UNION ALL SELECT 0, 0, 0
        ), stretches AS (
            SELECT g, coalesce(lag(i) OVER along, 1) - 1 AS low, i - 1 AS high,
                (sum(n) OVER along - n) / sum(n) OVER (PARTITION BY g) AS p
            FROM cells WINDOW along AS (PARTITION BY g ORDER BY i)
            UNION ALL
            SELECT g, max(i) - 1, (SELECT max(i) FROM cells), 1 FROM cells GROUP BY g
        ), crossed AS (
            SELECT g, low, high, p, least(greatest(areas.i, low), high) AS middle
            FROM stretches ASOF JOIN areas ON p >= areas.q
        )
        SELECT sum(p * (2 * middle - low - high) + a.area + c.area - 2 * b.area)
            / (SELECT greatest(max(i) - 1, 1) FROM cells) AS distance
        FROM crossed
        JOIN areas a ON a.i = low JOIN areas b ON b.i = middle JOIN areas c ON c.i = high
        GROUP BY g""",
    )


def disclosures(warehouse: Warehouse, implications: int) -> list[float]:
    """The maximum disclosure with 0, 1, ... implications. Only the classes' counts leave SQL."""
    atoms = implications + 1
    shapes = warehouse.connection.execute(
        f"""SELECT size, commonest, least(count(*), {atoms}) FROM (
            SELECT size, list_resize(max(n, {atoms}), {atoms}, 0) AS commonest
            FROM {CELLS} GROUP BY g, size
        ) GROUP BY ALL"""
    ).fetchall()
    sizes, commonest, copies = map(np.array, zip(*shapes, strict=True))
    sizes, commonest = sizes.repeat(copies), commonest.repeat(copies, axis=0)
    return [max_disclosure(sizes, commonest, k) for k in range(atoms)]


def _largest(warehouse: Warehouse, distances: str) -> float:
    query = f"SELECT round(greatest(max(distance), 0), {PLACES}) AS t FROM ({distances})"
    return float(warehouse.rows(query)[0]["t"])
