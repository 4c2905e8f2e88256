"""Contribution bounding in SQL: keep at most `max_rows` rows of each person.

The rows that are kept are those that `FrameCounter` keeps in NumPy. A row's rank is a hash of its
person, its content, and its number among that person's copies of it. So the choice depends on no
other person, and on no order of rows.

Sorting whole rows is slow, and only people with identical rows need it. Without copies a person's
ranks all differ, as the hash's modulus is prime, so a sort of the ranks alone finds the contents to
drop.
"""

from collections.abc import Sequence

from diffgen.privacy.counting import HASH_PRIME, SALT_DIGITS, hash_weights
from diffgen.schema.tables import Table
from warehouse.sources.coded_rows import BOUNDED, PEOPLE
from warehouse.sources.engine import Engine

# The temporary table of the (person, content) pairs that are dropped, or that have copies.
SURPLUS = "diffgen_surplus"


def bound_contributions(engine: Engine, table: Table, rows: str, codes: Sequence[str]) -> None:
    """Make the temporary tables PEOPLE, with a row for each person, and BOUNDED, the kept rows.

    `rows` is a relation with the columns in `codes`, the ticks of the summed columns, and `person`.
    """
    max_rows, domain, columns = table.max_rows, table.domain, table.columns
    offsets = [
        f"(coalesce(t{i}, {columns[i].null_tick}) - ({columns[i].tick_edges[0]}))"
        for i in domain.summed
    ]
    *weights, copy_weight = hash_weights(len(codes) + len(offsets))
    terms = [f"CAST({code} AS BIGINT) * {weights.pop(0)}" for code in codes]
    terms += [f"{offset} % {HASH_PRIME} * {weights.pop(0)} % {HASH_PRIME}" for offset in offsets]
    content = f"({' + '.join(terms)}) % {HASH_PRIME}"
    read = ", ".join([*codes, *(f"t{i}" for i in domain.summed), "person"])
    keys = ", ".join([*codes, *offsets])
    salt = engine.from_hex(f"substring(md5(CAST(person AS VARCHAR)), 1, {SALT_DIGITS})")

    hashed = f"(SELECT *, {content} AS content FROM {rows} AS r)"

    def rank(copy: str) -> str:
        return f"(content + {copy} * {copy_weight}) % {HASH_PRIME} * salt % {HASH_PRIME}"

    engine.materialize(PEOPLE, f"SELECT person, count(*) AS n FROM {rows} AS r GROUP BY person")
    engine.materialize(
        SURPLUS,
        f"""
        WITH crowded AS (
            SELECT person, {salt} + 1 AS salt FROM {PEOPLE} WHERE n > {max_rows}
        ), ranked AS (
            SELECT person, CAST(content AS INT) AS content, CAST({rank("1")} AS INT) AS own
            FROM {hashed} AS h JOIN crowded USING (person)
        ), placed AS (
            SELECT person, content, row_number() OVER (PARTITION BY person ORDER BY own) AS place,
                coalesce(own = lag(own) OVER (PARTITION BY person ORDER BY own), false) AS is_copy
            FROM ranked
        )
        SELECT person, content, is_copy FROM placed WHERE place > {max_rows} OR is_copy
        """,
    )
    copied = f"(SELECT DISTINCT person, {salt} + 1 AS salt FROM {SURPLUS} WHERE is_copy) AS copied"
    engine.materialize(
        BOUNDED,
        f"""
        WITH copies AS (
            SELECT *, row_number() OVER (PARTITION BY person, content ORDER BY {keys}) AS copy
            FROM {hashed} AS h JOIN {copied} USING (person)
        ), placed AS (
            SELECT *,
                row_number() OVER (PARTITION BY person ORDER BY {rank("copy")}, {keys}) AS place
            FROM copies
        )
        SELECT {read} FROM placed WHERE place <= {max_rows}
        UNION ALL
        SELECT {read} FROM {hashed} AS h
        ANTI JOIN {SURPLUS} AS s ON h.person = s.person AND h.content = s.content
        ANTI JOIN {copied} ON h.person = copied.person
        """,
    )
