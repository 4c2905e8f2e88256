"""`ask` changes nothing, and reads nothing but the public file."""

import duckdb
import pandas as pd
import pytest

from diffgen.errors import UsageError
from warehouse.asking.opening import ask_file, open_locked

OUTSIDE = pd.DataFrame({"secret": [1]})
# DuckDB itself refuses each of these, and `ask` does so before that.
REACHING = [
    "FROM read_csv('{folder}/other.csv')",
    "FROM '{folder}/other.csv'",
    "SELECT (SELECT count(*) FROM read_text('{folder}/other.csv')) FROM released.t_rows",
    "FROM glob('{folder}/*')",
    "FROM query('FROM ''{folder}/other.csv''')",
    "PIVOT '{folder}/other.csv' ON secret",
    "FROM OUTSIDE",
    "SELECT getenv('HOME')",
    "COPY released.t_rows TO '{folder}/new.csv'",
    "SELECT 1; COPY released.t_rows TO '{folder}/new.csv'",
    "EXPORT DATABASE '{folder}/new'",
    "ATTACH '{folder}/new.duckdb'",
    "LOAD '{folder}/other.duckdb_extension'",
    "SET enable_external_access = true",
    "DELETE FROM released.t_v1_rows",
    "WITH gone AS (DELETE FROM released.t_v1_rows RETURNING *) FROM gone",
    "CREATE TABLE released.mine AS SELECT 1",
]


@pytest.mark.parametrize("query", REACHING)
def test_nothing_else_is_reached(ask, connection, tmp_path, query):
    (tmp_path / "other.csv").write_text("secret\n1\n")
    query = query.format(folder=tmp_path)
    with pytest.raises(UsageError):
        ask(query)
    with pytest.raises(duckdb.Error):
        connection.execute(query).fetchall()
    assert [file.name for file in tmp_path.iterdir()] == ["other.csv"]


def test_an_open_database_would_reach_them(tmp_path):
    (tmp_path / "other.csv").write_text("secret\n1\n")
    with duckdb.connect() as connection:
        for query in (REACHING[0], REACHING[1], "FROM OUTSIDE"):
            assert connection.execute(query.format(folder=tmp_path)).fetchall() == [(1,)]


@pytest.mark.parametrize(
    "query",
    ["EXPLAIN SELECT 1", "CALL range(1)", "SELECT 1; SELECT 2", "FROM enable_logging()", "BEGIN"],
)
def test_only_one_select_is_taken(ask, query):
    with pytest.raises(UsageError, match="`ask`"):
        ask(query)


def test_this_process_may_hold_the_file(public, tmp_path):
    path = tmp_path / "copy.public.duckdb"
    path.write_bytes(public.path.read_bytes())
    for read_only in (True, False):
        with duckdb.connect(path, read_only=read_only) as own, open_locked(path):
            assert ask_file(path, "SELECT count(*) AS n FROM t_rows").frame.n_margin[0] > 0
            assert own.execute("SELECT current_setting('enable_external_access')").fetchall()[0][0]
