"""`export --all`, read as an analyst without DuckDB reads it."""

import hashlib
import json

import pandas as pd
import pytest

from diffgen.errors import UsageError
from flows import steward
from flows.run.jobs import query_job
from tests.support import MONTHLY, make_spec


def test_the_package_has_every_table_and_the_guarantee(site):
    unit = {"column": "person", "max_rows": 2}
    site.release(unit=unit, period=MONTHLY, on="2024-02", epsilon=4, keep=["job"], totals=["gain"])
    site.path.unlink()
    site.cli("export", "--all", "out/feb")
    folder = site.folder / "out" / "feb"
    package = json.loads((folder / "datapackage.json").read_text())
    privacy = package["privacy"]
    assert (privacy["epsilon"], privacy["delta"], privacy["period"]) == (4, 0, "2024-02")
    assert "ε=4, for adding or removing one person, with all of" in package["description"]
    assert str(site.folder) not in json.dumps(package)
    tables = site.public("FROM audit.tables ORDER BY ALL")
    assert len(list(folder.iterdir())) == len(tables) + 1
    for resource, table in zip(package["resources"], tables, strict=True):
        file = folder / resource["path"]
        frame, rows = pd.read_parquet(file), site.public(f"FROM released.{table['table_name']}")
        assert frame.astype(object).where(frame.notna(), None).to_dict("records") == rows
        assert [field["name"] for field in resource["schema"]["fields"]] == list(frame.columns)
        assert resource["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    (rows,) = (r for r in package["resources"] if r["name"] == "people_rows")
    types = [field["type"] for field in rows["schema"]["fields"]]
    assert types == ["integer", "string", "number", "string", "number"]


def test_it_never_mixes_two_releases_or_guesses_which(site):
    site.release()
    site.run(query_job(make_spec(), "job"))
    assert "people, people_query" in site.cli("export", "--all", "out", code=2)
    assert "people_query.parquet" in site.cli("export", "people_query", "--all", "out")
    before = sorted((site.folder / "out").iterdir())
    with pytest.raises(UsageError, match="there already"):
        steward.export_all("people", site.folder / "out", warehouse=site.path)
    assert sorted((site.folder / "out").iterdir()) == before
