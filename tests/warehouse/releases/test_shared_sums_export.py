"""Two sums that share a column, from the source to an export."""

import duckdb
import pytest

from flows import steward
from flows.run.jobs import release_job
from tests.diffgen.synthesis.test_shared_sums import TWO, broken, case
from tests.support import Site


@pytest.mark.usefixtures("hasty_interim_fits")
def test_stored_and_exported_rows_are_varied(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, spec = case("one whole", 0)
    site = Site.create(tmp_path, frame)
    site.run(release_job(spec))
    (stored,) = site.public(
        "SELECT count(*) AS n FROM (SELECT DISTINCT * FROM released.people_rows)"
    )
    assert stored["n"] > 0.9 * len(frame)
    steward.export("people", "rows.parquet", rows=10_000)
    rows = duckdb.sql("FROM 'rows.parquet'").df()
    assert not broken(rows, TWO)
    assert len(rows.drop_duplicates()) > 9800
