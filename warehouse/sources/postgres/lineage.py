"""Find which relations of a Postgres database have rows in common, from its dependencies."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from warehouse.sources.postgres.transaction import FIRST_USER_OID, PostgresTransaction

# Each row says that one object reads another. A function is told from a relation by a negated OID.
# The catalog has no dependencies for a function whose body is a string, so such a function is taken
# to read whatever its body names.
_READS = rf"""
    WITH named AS (
        SELECT oid::int8 AS id, lower(relname::text) COLLATE "C" AS name FROM pg_class
        WHERE oid >= {FIRST_USER_OID} AND relkind IN ('r', 'p', 'v', 'm', 'f')
        UNION ALL SELECT -oid::int8, lower(proname::text) COLLATE "C" FROM pg_proc
        WHERE oid >= {FIRST_USER_OID}
    ), bodies AS (
        SELECT -p.oid::int8 AS id, lower(prosrc) COLLATE "C" AS body
        FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE p.oid >= {FIRST_USER_OID} AND lanname NOT IN ('c', 'internal')
    )
    SELECT inhparent::int8, inhrelid::int8, true FROM pg_inherits
    UNION SELECT coalesce(ev_class::int8, -objid::int8),
        CASE WHEN refclassid = 'pg_proc'::regclass THEN -1 ELSE 1 END * refobjid::int8, false
    FROM pg_depend LEFT JOIN pg_rewrite r
        ON classid = 'pg_rewrite'::regclass AND r.oid = objid AND ev_type = '1'
    WHERE (ev_class IS NOT NULL OR classid = 'pg_proc'::regclass)
        AND refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass)
        AND refobjid >= {FIRST_USER_OID}
    UNION SELECT b.id, n.id, false
    FROM bodies b, regexp_split_to_table(body, '[^a-z0-9_]+') AS word, named n WHERE word = name
    UNION SELECT b.id, n.id, false
    FROM bodies b, named n WHERE name ~ '[^a-z0-9_]' AND strpos(body, name) > 0
"""
# A function such as `crosstab` reads whatever its caller's text names.
_NAMED_IN_TEXT = rf"""
    SELECT DISTINCT c.oid::int8
    FROM pg_class v, regexp_matches(pg_get_viewdef(v.oid), $q$'((?:[^']|'')*)'$q$, 'g') AS constant,
        regexp_split_to_table(lower(constant[1]) COLLATE "C", '[^a-z0-9_]+') AS word, pg_class c
    WHERE v.oid = ANY(CAST($1 AS oid[])) AND c.oid >= {FIRST_USER_OID}
        AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND lower(c.relname::text) COLLATE "C" = word
"""


@dataclass(frozen=True)
class TableLineage:
    """The relations that share rows with one Postgres relation, by their OIDs.

    `inputs` are what it reads: partitions, inheriting tables, and all that lies under a view.
    `relatives` are whatever reads one of those, so two partitions of one table are not relatives.
    Both include the relation itself. `ancestors` are the tables that it is a part of.
    """

    inputs: set[int]
    relatives: set[int]
    ancestors: set[int]
    calls_functions: bool


def trace(transaction: PostgresTransaction, oid: int) -> TableLineage:
    reads, read_by, parents = (defaultdict[int, set[int]](set) for _ in range(3))
    for reader, read, is_part in transaction.rows(_READS):
        reads[reader].add(read)
        read_by[read].add(reader)
        if is_part:
            parents[read].add(reader)
    reached = _reachable([oid], reads)
    callers = [found for found in reached if found > 0 and min(reads[found], default=0) < 0]
    for (named,) in transaction.rows(_NAMED_IN_TEXT, "{" + ",".join(map(str, callers)) + "}"):
        reads[oid].add(named)
        read_by[named].add(oid)
    reached = _reachable([oid], reads)
    inputs = {found for found in reached if found > 0}
    relatives = {found for found in _reachable(inputs, read_by) if found > 0}
    return TableLineage(inputs, relatives, _reachable([oid], parents) - {oid}, inputs != reached)


def _reachable(start: Iterable[int], edges: Mapping[int, set[int]]) -> set[int]:
    found, waiting = set[int](), list(start)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += edges.get(node, ())
    return found
