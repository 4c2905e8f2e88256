"""Whatever holds true data is its owner's alone, and the public file is not."""

import os
import stat

import pytest

from tests.support import Site
from warehouse.storage.database import open_warehouse


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    assert os.umask(before) == 0o022


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_log_is_private_each_time_that_it_is_made(tmp_path):
    site, log = Site(tmp_path), tmp_path / "warehouse.duckdb.wal"
    with site.opened() as warehouse:
        for table in ("a", "b"):
            warehouse.connection.execute("CHECKPOINT")
            assert not log.exists()
            warehouse.connection.execute(f"CREATE TABLE {table} AS SELECT 'MARKER' AS x")
            assert b"MARKER" in log.read_bytes()
            assert {path.name for path in tmp_path.iterdir() if mode(path) & 0o077} <= {
                "warehouse.duckdb.lock"
            }


def test_a_copied_warehouse_is_closed_to_others_with_a_word(site):
    site.path.chmod(0o664)
    said = []
    for _ in range(2):
        with open_warehouse(site.path, say=said.append):
            assert mode(site.path) == 0o600
    assert said == ["warehouse.duckdb holds true data, so only its owner can read it now."]


@pytest.mark.slow
def test_analysts_can_still_read_what_is_theirs(site):
    site.release()
    site.cli("report", "people")
    site.cli("export", "people", "out.csv")
    public = site.public_file.resolve()
    for file in (public, site.folder / "out.csv", *site.folder.glob("*.html")):
        assert mode(file) & 0o044 == 0o044
    assert [mode(folder) for folder in public.parents[:2]] == [0o755] * 2
