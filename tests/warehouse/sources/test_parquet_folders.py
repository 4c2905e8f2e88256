"""Outside sources in DuckDB. tests/warehouse/test_spark.py takes the same folders through Spark."""

from fractions import Fraction

import pytest

from diffgen.errors import SpecError, UsageError
from flows.run.jobs import query_job, release_job
from tests.folders import FOLDERS, check_folder
from tests.support import make_spec
from warehouse.ledger import charges
from warehouse.ledger.bindings import check_bindings


@pytest.mark.parametrize("name", FOLDERS)
def test_folders(site, name):
    check_folder(site, name)


@pytest.fixture
def places(site):
    for name in ("here", "there"):
        site.sql(f"COPY people TO '{site.folder}/{name}.parquet'")
    return [{"parquet": str(site.folder / f"{name}.parquet")} for name in ("here", "there")]


def test_a_key_is_refused_for_another_place(site, places):
    assert site.release(key="k", read=places[0])["charged"]
    assert not site.release(key="k", read=places[0])["charged"]
    for other in (places[1], None):
        with pytest.raises(UsageError, match="different spec, `read`"):
            site.release(key="k", read=other)


def test_a_query_of_another_place_is_another_question(site, places):
    jobs = [query_job(make_spec(read=read), "job", []) for read in places * 2]
    answers = [(result["version"], result["charged"]) for result in map(site.run, jobs)]
    assert answers == [(1, True), (2, True), (1, False), (2, False)]


@pytest.mark.parametrize("other", ["s3a://b/v", "S3N://B//v/", "s3a://key:secret@b/v/ward=A"])
def test_a_bucket_is_one_place_under_every_scheme(site, other):
    def claim(source, place):
        spec = make_spec(name=source, source=source, read={"parquet": place, "spark": "local"})
        return release_job(spec).claim(warehouse, None, None, None)

    with site.opened() as warehouse:
        charges.set_cap(warehouse, "first", Fraction(1))
        charges.charge(warehouse, claim("first", "s3://b/v"), charges.DateInterpretation())
        check_bindings(warehouse, claim("second", "s3://b/w"))
        with pytest.raises(SpecError, match="charged to the source first"):
            check_bindings(warehouse, claim("second", other))
