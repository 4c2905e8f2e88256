"""A table's digest follows all of its cells and their order, and nothing else."""

import duckdb
import pytest

from warehouse.ledger import digests

TABLE = """FROM (VALUES
    (1::BIGINT, 'ab', 0.5::DOUBLE, DATE '2024-01-01', 1.10::DECIMAL(9, 2), true),
    (NULL, 'c', 0, NULL, NULL, NULL),
    (3, '', NULL, DATE '1900-02-03', -2, false),
    (4, NULL, 2, DATE '2024-01-02', 0, false),
    (5, 'é', 2, DATE '2024-01-02', 0, false)
) AS t(n, word, x, day, amount, flag)"""


def digest_after(change="SELECT 1"):
    with duckdb.connect() as connection:
        connection.execute(f"CREATE SCHEMA released; USE released; CREATE TABLE t AS {TABLE}")
        connection.execute(change)
        return digests.table_digest(connection, "t")


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE t SET n = CASE word WHEN 'ab' THEN NULL WHEN 'c' THEN 1 ELSE n END",
        "UPDATE t SET word = CASE word WHEN 'ab' THEN 'a' WHEN 'c' THEN 'bc' ELSE word END",
        "UPDATE t SET word = NULL WHERE word = ''",
        "UPDATE t SET word = 'e' WHERE n = 5",
        "UPDATE t SET x = nextafter(x, 1) WHERE n = 1",
        "UPDATE t SET day = day + 1 WHERE n = 3",
        "UPDATE t SET amount = 1.11 WHERE n = 1",
        "UPDATE t SET flag = true WHERE n = 4",
        "DELETE FROM t",
        "INSERT INTO t (n) VALUES (NULL)",
        "CREATE OR REPLACE TABLE t AS FROM t ORDER BY n DESC",
        "ALTER TABLE t RENAME n TO m",
        "ALTER TABLE t ALTER n TYPE INTEGER",
    ],
)
def test_any_edit_shows(change):
    assert digest_after(change) != digest_after()


@pytest.mark.parametrize("values", [6, 12, 10**6])
def test_a_stored_digest_holds_however_the_rows_are_read(monkeypatch, values):
    monkeypatch.setattr(digests, "VALUES_AT_ONCE", values)
    for change in ("SET arrow_large_buffer_size = true", "UPDATE t SET x = -x WHERE x = 0"):
        assert digest_after(change) == (
            "columns:2e595db81e5f8b7b800d38334bdc8df3f9500bf41f8d8272a837df16fa5a3ae3"
        )
