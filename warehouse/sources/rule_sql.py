"""SQL for what needs a row's exact values: rules, gaps and amounts.

It reads the leaf `k{i}` and the tick `t{i}` of the column at place i. Missing has a NULL tick.
diffgen/privacy/frame.py does the same in NumPy, and a property test holds the two together.
"""

from diffgen.domain import Domain
from diffgen.domain.clip import Clip
from diffgen.domain.rules.conditions import (
    Condition,
    IsNull,
    Joined,
    Listed,
    Not,
    Rule,
    columns_of,
)
from diffgen.domain.rules.gaps import Gap
from warehouse.sources import cell_sql


def broken(domain: Domain, rule: Rule) -> str:
    """A row with a value outside one of the rule's columns is that column's to drop or to fail."""
    inside = " AND ".join(f"k{i} >= 0" for i in columns_of(rule.condition))
    return f"coalesce({inside} AND NOT {_condition(domain, rule.condition)}, false)"


def gap_code(gap: Gap) -> str:
    days = f"(t{gap.end} - t{gap.start})"
    leaf = cell_sql.leaf_of_ticks(gap.column, days)
    return f"CASE WHEN {days} IS NULL THEN {gap.column.null_code} ELSE {leaf} END"


def amount(ticks: str, first_tick: int, clip: Clip) -> str:
    """The engines divide a negative number in their own ways, so none is divided."""
    base = first_tick // clip.unit
    rounded = f"({ticks} + ({clip.unit // 2 - base * clip.unit})) // {clip.unit} + ({base})"
    return f"greatest({clip.low}, least({clip.high}, {rounded}))"


def _condition(domain: Domain, condition: Condition) -> str:
    if isinstance(condition, Not):
        return f"(NOT {_condition(domain, condition.part)})"
    if isinstance(condition, Joined):
        parts = (_condition(domain, part) for part in condition.parts)
        return f"({f' {condition.operator} '.join(parts)})"
    if isinstance(condition, IsNull):
        return f"(t{condition.column} IS NULL)"
    if isinstance(condition, Listed):
        return f"(t{condition.column} IN ({', '.join(map(str, sorted(condition.leaves) or [-1]))}))"
    whole = domain.book.judge.whole(condition)
    terms = (
        f"t{i} * ({weight})"
        if isinstance(weight, int)
        else f"CAST({weight.tolist()}[CAST(t{i} AS INT) + 1] AS BIGINT)"
        for i, weight in whole.parts
    )
    return f"({' + '.join(terms)} BETWEEN {whole.low} AND {whole.high})"
