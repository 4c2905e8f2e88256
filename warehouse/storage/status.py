"""Work out the status of each stored version: published, held, rejected or withdrawn."""

import duckdb

from warehouse.storage.audit_schema import has_table

PUBLISHED, HELD, REJECTED, WITHDRAWN = "published", "held", "rejected", "withdrawn"

VERSIONS = f"""
    SELECT release_id, r.name, r.version, kind, period, released_on, CASE
        WHEN decision IN ('{REJECTED}', '{WITHDRAWN}') THEN decision
        WHEN decision IS NULL AND approval IS NOT NULL THEN '{HELD}'
        ELSE '{PUBLISHED}'
    END AS status
    FROM audit.releases r LEFT JOIN (
        SELECT release_id, arg_max(decision, decision_id) AS decision
        FROM audit.decisions GROUP BY 1
    ) USING (release_id)
"""
_BEFORE_DECISIONS = f"""
    SELECT release_id, name, version, kind, period, released_on, '{PUBLISHED}' AS status
    FROM audit.releases
"""


def versions(connection: duckdb.DuckDBPyConnection) -> str:
    """A subquery for what `audit.versions` shows, in a file of any format."""
    return f"({VERSIONS if has_table(connection, 'decisions') else _BEFORE_DECISIONS})"


def statuses(connection: duckdb.DuckDBPyConnection) -> dict[int, str]:
    """The status of every version, by its `release_id`."""
    found = connection.execute(f"SELECT release_id, status FROM {versions(connection)}")
    return dict(found.fetchall())
