"""Files that a released diffgen wrote still open, whole. Never write an old folder again.

For a new format, run `python -m tests.warehouse.test_formats`.
"""

import lzma
import tempfile
from pathlib import Path

import pytest

from diffgen._domain.cut import labels
from diffgen._domain.tree_settings import TreeSettings
from flows.jobs import query_job, tree_job
from flows.report.page import render
from tests.support import COLUMNS, Site, make_spec, people
from warehouse.auditing import audit_public, audit_warehouse
from warehouse.exporting import export_rows
from warehouse.public import open_public
from warehouse.schema import FORMAT_VERSION
from warehouse.stored import find_release

FORMATS = Path(__file__).with_name("formats")
MONTHLY = {"column": "seen_on", "every": "month", "dates_never_change": True}
DATED = COLUMNS | {"seen_on": {"type": "date", "min": "2024-01-01", "max": "2024-06-30"}}
FIRST = {"method": "adaptive", "epsilon": 4, "columns": DATED, "keep": [["job"]], "key": "first"}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def old(request, tmp_path):
    site = Site(tmp_path)
    for file in (site.path, site.public_file):
        packed = FORMATS / str(request.param) / f"{file.name}.xz"
        file.write_bytes(lzma.decompress(packed.read_bytes()))
    return site


def test_an_old_public_file_reads_as_it_did(old):
    with open_public(old.public_file) as public:
        assert audit_public(public).problems == []
        stored = find_release(public, "people")
        assert export_rows(stored, 50, old.folder / "rows.csv") == 50
        assert "people_v1" in render(stored, old.public_file.name)
        named = {
            (stored.spec.column_names[axis.column], label)
            for table in stored.noisy_tables()
            for axis in table.axes
            for label in labels(stored.spec._columns[axis.column], axis)
        }
    bins = old.public("SELECT column_name, value FROM released.people_bins")
    assert named == {tuple(row.values()) for row in bins}


def test_an_old_warehouse_keeps_its_ledger_and_keys_and_goes_on(old):
    assert not old.release(**FIRST)["charged"]
    result = old.release()
    assert (result["version"], result["budget"]["spent_exact"]) == (2, "6.75")
    with old.opened() as warehouse:
        assert audit_warehouse(warehouse).problems == []


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        site = Site.create(Path(folder), people(600))
        site.release(**FIRST)
        site.release(name="monthly", period=MONTHLY, on="2024-02")
        site.run(query_job(make_spec(epsilon="0.25"), "job", ["age>=40"]))
        site.run(tree_job(make_spec(epsilon="0.5"), TreeSettings("diffp-c45", 2)))
        (FORMATS / str(FORMAT_VERSION)).mkdir(parents=True)
        for file in (site.path, site.public_file):
            packed = FORMATS / str(FORMAT_VERSION) / f"{file.name}.xz"
            packed.write_bytes(lzma.compress(file.read_bytes()))
