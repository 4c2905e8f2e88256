"""An auditor's copy, which must not change."""

import shutil

import pytest

from tests.support import MONTHLY, Site


@pytest.mark.parametrize("locked", ["files", "folder"])
@pytest.mark.parametrize("version", [1, 2])
def test_audit_and_budget_show_write_nothing(tmp_path, version, locked):
    site = Site.of_format(tmp_path, version)
    for path in [tmp_path] if locked == "folder" else tmp_path.iterdir():
        path.chmod(0o555)

    def state():
        return {file: (file.read_bytes(), file.stat().st_mode) for file in tmp_path.iterdir()}

    before = state()
    assert len(site.cli("audit", "--json")["charges"]) == 4
    for file in (site.path, site.public_file):
        assert site.cli("budget", "show", "--json", "--warehouse", file)[0]["spent"] == 5.75
    assert state() == before
    tmp_path.chmod(0o700)


def test_a_copy_is_read_with_its_log(site, tmp_path):
    site.release(period=MONTHLY, on="2024-02")
    copy = Site(tmp_path / "copy")
    copy.folder.mkdir()
    with site.opened() as warehouse:
        warehouse.connection.execute("UPDATE audit.ledger SET epsilon_exact = '0.1'")
        for file in site.folder.glob("warehouse.duckdb*"):
            if file.is_file():
                shutil.copy(file, copy.folder)
    assert (copy.folder / "warehouse.duckdb.wal").exists()
    copy.path.chmod(0o444)
    assert "charge 1 was edited" in copy.cli("audit", code=1)
    assert "for 2024-02, the dearest. A new period has 10" in site.cli("budget", "show")
