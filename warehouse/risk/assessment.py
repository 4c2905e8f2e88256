"""Answer a steward's question about how exposed a table's people are.

The model is that of Sweeney, "k-Anonymity: A Model for Protecting Privacy" (2002). An outsider
knows each person's *quasi-identifiers*. The rows that agree on all of them form an *equivalence
class*, here also called a group, and the table is k-anonymous if its smallest class has k units.
`measures.py` says how well the classes hide a sensitive value.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import duckdb

from diffgen.anonymity.disclosure import IMPLICATIONS
from diffgen.errors import DataError, UsageError
from diffgen.spelling import nearest
from warehouse.pickles import old_names
from warehouse.releases.cut_sql import generalizing_sql
from warehouse.risk import measures
from warehouse.risk.groups import CELLS, GroupedTable, group_table
from warehouse.sources.catalog import SourceTable, find_table
from warehouse.storage import sql
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

# The SQL types whose values have an order, which t-closeness then takes into account.
ORDERED = re.compile(
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DOUBLE|FLOAT|DECIMAL\(.*\)|DATE|TIME[A-Z_ ]*"
)


@dataclass(frozen=True)
class Question:
    """What a steward asks of `diffgen risk`.

    `quasi` are the quasi-identifiers. With a `person` column, people are counted in place of rows.
    With a `release`, the columns are first generalized to its cut. `implications` is the most
    background knowledge tried for (c,k)-safety, and `top` is the length of each list of worst
    cases.
    """

    table: str
    quasi: tuple[str, ...]
    sensitive: str | None = None
    person: str | None = None
    release: str | None = None
    implications: int = 2
    top: int = 10


@dataclass(frozen=True)
class EquivalenceClass:
    """The units that share these `values` of the quasi-identifiers.

    `sensitive_values` counts their distinct values of the sensitive column, if one was named.
    """

    values: dict[str, str | None]
    size: int
    sensitive_values: int | None


@dataclass(frozen=True)
class Combination:
    """A set of quasi-identifiers, and how many units it singles out."""

    columns: list[str]
    unique: int
    unique_share: float


@dataclass(frozen=True)
class SafetyLevel:
    """The most that an outsider can learn with some amount of background knowledge.

    The table is (c,k)-safe for every c above `disclosure`, with k `implications`.
    """

    implications: int
    disclosure: float


@dataclass(frozen=True)
class Risk:
    """The answer to a `Question`: k-anonymity, its relatives, and the worst cases.

    Counts are of rows, or of people if a person column was named. docs/risk.md has each key.
    """

    table: str
    quasi: list[str]
    sensitive: str | None
    person: str | None
    release: str | None
    total: int
    groups: int
    unique: int
    unique_share: float
    k: int
    combinations: list[Combination]
    worst_groups: list[EquivalenceClass]
    l: int | None = None  # noqa: E741
    entropy_l: float | None = None
    alpha: float | None = None
    t: float | None = None
    t_distance: str | None = None
    ck_safety: list[SafetyLevel] | None = None


def assess(warehouse: Warehouse, question: Question) -> Risk:
    if not 0 <= question.implications <= IMPLICATIONS:
        raise UsageError(f"--implications takes a number from 0 to {IMPLICATIONS}.")
    table = find_table(warehouse, question.table)
    try:
        described = warehouse.rows(f"DESCRIBE {table.sql}")
        types = {row["column_name"]: row["column_type"] for row in described}
        question = _as_spelled(replace(question, table=table.name), types)
        sensitive = sql.name(question.sensitive) if question.sensitive else "0"
        person = sql.name(question.person) if question.person else None
        quasi = _expressions(warehouse, table, question)
        with group_table(warehouse, table.sql, quasi, sensitive, person) as groups:
            ordered = ORDERED.fullmatch(types.get(question.sensitive, "")) is not None
            return _measure(groups, question, ordered)
    except duckdb.Error as error:
        raise DataError(
            f"{table.name} could not be read to the end. No ε was spent. Mend the table or view, "
            "or raise DIFFGEN_MEMORY if memory ran out.",
            details=str(error),
        ) from None


def _as_spelled(question: Question, types: Mapping[str, str]) -> Question:
    """The question with the table's own spelling of each column."""
    known = {fold_name(name): name for name in types}

    def find(name: str) -> str:
        if fold_name(name) not in known:
            raise UsageError(f"{question.table} has no column {name!r}.{nearest(name, [*types])}")
        return known[fold_name(name)]

    quasi = tuple(dict.fromkeys(map(find, question.quasi)))
    sensitive = None if question.sensitive is None else find(question.sensitive)
    person = None if question.person is None else find(question.person)
    if not quasi:
        raise UsageError("Name the columns that an outsider could know, as in --quasi zip,sex,age.")
    if sensitive in quasi:
        raise UsageError(f"{sensitive!r} is both sensitive and in --quasi. Choose one.")
    return replace(question, quasi=quasi, sensitive=sensitive, person=person)


def _expressions(warehouse: Warehouse, table: SourceTable, question: Question) -> list[str]:
    if question.release is None:
        return list(map(sql.name, question.quasi))
    cut = generalizing_sql(warehouse, question.release, table)
    cut = {fold_name(name): expression for name, expression in cut.items()}
    for name in question.quasi:
        if fold_name(name) not in cut:
            raise UsageError(
                f"The release {question.release} does not publish {name!r}, so its cut says "
                "nothing of that column. Take it out of --quasi."
            )
    return [cut[fold_name(name)] for name in question.quasi]


def _measure(groups: GroupedTable, question: Question, ordered: bool) -> Risk:
    warehouse, total = groups.warehouse, groups.units()
    if not total:
        raise DataError(f"{question.table} has no rows, so there is nothing to measure.")
    worst = measures.diversity(warehouse)
    alone = {part: groups.unique_units(part) for part in groups.subsets()}
    unique = alone[tuple(range(groups.width))]
    risk = Risk(
        table=question.table,
        quasi=list(question.quasi),
        sensitive=question.sensitive,
        person=question.person,
        release=question.release,
        total=total,
        groups=worst["groups"],
        unique=unique,
        unique_share=unique / total,
        k=worst["k"],
        combinations=[
            Combination([question.quasi[i] for i in part], alone[part], alone[part] / total)
            for part in sorted(alone, key=lambda part: -alone[part])[: question.top]
        ],
        worst_groups=_worst_groups(groups, question),
    )
    if question.sensitive is None:
        return risk
    closeness = measures.ordered_closeness if ordered else measures.equal_closeness
    disclosures = measures.disclosures(warehouse, question.implications)
    return replace(
        risk,
        l=worst["l"],
        entropy_l=worst["entropy_l"],
        alpha=worst["alpha"],
        t=closeness(warehouse),
        t_distance="ordered" if ordered else "equal",
        ck_safety=[SafetyLevel(k, disclosure) for k, disclosure in enumerate(disclosures)],
    )


def _worst_groups(groups: GroupedTable, question: Question) -> list[EquivalenceClass]:
    """The smallest classes, and among equals those with the fewest sensitive values."""
    texts = ", ".join(f"q{i}::VARCHAR" for i in range(groups.width))
    rows = groups.warehouse.rows(
        f"""SELECT [{texts}] AS texts, size, count(*) AS kinds FROM {CELLS}
        GROUP BY g, size, {groups.keys} ORDER BY size, kinds, g LIMIT {question.top:d}"""
    )
    return [
        EquivalenceClass(
            dict(zip(question.quasi, row["texts"], strict=True)),
            row["size"],
            row["kinds"] if question.sensitive else None,
        )
        for row in rows
    ]


__getattr__ = old_names(__name__)
