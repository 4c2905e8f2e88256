import pytest

from tests.replicated import PublicFile, resampled, stays
from warehouse.asking.answering import answer
from warehouse.asking.opening import open_locked


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    """`t` has replicates. `steady` has replicates that hardly differ from its rows."""
    rows = stays()
    file = PublicFile(tmp_path_factory.mktemp("asking") / "w.public.duckdb")
    file.add("t", rows, resampled(rows)).add("steady", rows, [rows, rows[1:]])
    file.run("""CREATE TABLE t_by_ward AS
            SELECT ward, count(*) AS _noisy_count FROM t_rows GROUP BY 1;
        CREATE TABLE t_cut AS
            FROM (VALUES ('young', 0, 50), ('old', 50, 100)) v(value, low, high)""")
    return file


@pytest.fixture(scope="module")
def connection(public):
    with open_locked(public.path) as opened:
        yield opened


@pytest.fixture
def ask(connection):
    return lambda query: answer(connection, query)
