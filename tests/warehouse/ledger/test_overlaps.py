"""A view of the warehouse gets no second budget for the rows of a table that has one."""

from fractions import Fraction

import pytest
from click.testing import CliRunner

from diffgen.errors import SpecError, UsageError
from flows import steward
from flows.cli.budget import budget
from flows.run.jobs import query_job
from tests.support import Site, make_spec, people
from warehouse.ledger import charges


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    site = Site.create(tmp_path_factory.mktemp("site"), people().head(50))
    site.sql("CREATE TABLE others AS FROM people")
    return site


@pytest.fixture
def site(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    return site


def ask(site, source, key=None, **keys):
    spec = make_spec(name=source, source=source, **keys)
    return site.run(query_job(spec, "job", []), key=key)["charged"]


def cap_unchecked(site, source):
    """As a warehouse of format 2 may have it."""
    with site.opened() as warehouse:
        charges.set_cap(warehouse, source, Fraction(5), Fraction("1e-9"))


@pytest.mark.parametrize(
    "definitions",
    [
        "CREATE VIEW v AS FROM PEOPLE WHERE age < 30",
        'CREATE VIEW "a AS b"(n) AS FROM warehouse.main.people; CREATE VIEW v AS FROM "a AS b"',
        "CREATE VIEW v AS SELECT COLUMNS('a.*') FROM others JOIN people USING (age)",
        "CREATE VIEW v AS WITH people AS (FROM people) FROM people",
        "CREATE MACRO everyone() AS TABLE FROM people; CREATE VIEW v AS FROM everyone()",
        "CREATE MACRO oldest() AS (SELECT max(age) FROM people); CREATE VIEW v AS SELECT oldest()",
        "CREATE MACRO m(t) AS TABLE FROM query_table(t); CREATE VIEW v AS FROM m(people)",
        "CREATE VIEW v AS FROM query('FROM people')",
        "CREATE VIEW v AS PIVOT people ON age IN (30, 40) USING count(*) GROUP BY job",
        "ALTER TABLE people RENAME TO base; CREATE VIEW people AS FROM base; "
        "CREATE VIEW v AS FROM base",
    ],
)
def test_a_view_of_budgeted_rows_is_refused_until_it_shares(site, definitions):
    site.sql(definitions)
    with pytest.raises(UsageError, match="`diffgen budget set v --shares people`"):
        steward.set_budget("v", 1)
    assert [row["source"] for row in steward.budgets()] == ["people"]
    assert steward.share_budget("v", "people")["notes"] == []
    with pytest.raises(UsageError, match="--shares people"):
        steward.set_budget("v", 1)


@pytest.mark.parametrize(
    "definitions",
    [
        "CREATE VIEW v AS SELECT age AS people, 'people' AS kind FROM others AS people",
        "CREATE SCHEMA s; CREATE TABLE s.people AS FROM others; CREATE VIEW v AS FROM s.people",
    ],
)
def test_a_view_that_only_holds_the_name_has_its_own_budget(site, definitions):
    site.sql(definitions)
    assert steward.set_budget("v", 1)["notes"] == []


def test_a_table_is_refused_after_its_view_even_once_that_is_dropped(site):
    site.sql("CREATE VIEW v AS FROM others")
    steward.set_budget("v", 1)
    with pytest.raises(UsageError, match="set others --shares v"):
        steward.set_budget("others", 1)
    ask(site, "v")
    site.sql("DROP VIEW v")
    with pytest.raises(UsageError, match="set others --shares v"):
        steward.set_budget("others", 1)


def test_a_redefined_view_is_refused_before_the_charge(site):
    site.sql("CREATE VIEW v AS FROM others")
    steward.set_budget("v", 1)
    site.sql("CREATE OR REPLACE VIEW v AS FROM people")
    for source in ("v", "people"):
        with pytest.raises(SpecError, match="two budgets would pay"):
            ask(site, source)
    assert site.charges() == []
    assert "releases are refused" in steward.set_budget("people", 3)["notes"][0]
    steward.share_budget("v", "people")
    assert [ask(site, "v"), ask(site, "people")] == [True, True]


def test_a_view_of_files_overlaps_a_source_that_reads_them(site):
    (site.folder / "files").mkdir()
    people().head(50).to_parquet(site.folder / "files/a.parquet")
    site.sql("CREATE VIEW v AS FROM read_parquet(['files/*.parquet'])")
    site.sql("CREATE VIEW w AS FROM 'files/a.parquet'")
    steward.set_budget("v", 1)
    with pytest.raises(UsageError, match="--shares v"):
        steward.set_budget("w", 1)
    steward.set_budget("folder", 1, external=True)
    with pytest.raises(SpecError, match="--external --shares v"):
        ask(site, "folder", read={"parquet": str(site.folder / "files")})


def test_a_declaration_is_published_lasts_and_covers_only_those_that_it_names(site):
    site.sql("CREATE VIEW young AS FROM others WHERE age < 40")
    site.sql("CREATE VIEW older AS FROM others WHERE age >= 40")
    steward.set_budget("young", 1)
    ask(site, "people")
    backup = site.path.read_bytes()
    done = CliRunner().invoke(budget, ["set", "older", "2", "--separate", "YOUNG"])
    assert done.exit_code == 0, done.output
    declared = site.public("SELECT source, separate_from FROM audit.budgets ORDER BY entry")[-1]
    assert declared == {"source": "older", "separate_from": '["young"]'}
    site.path.write_bytes(backup)
    steward.recover()
    steward.set_budget("older", 3)
    assert [ask(site, "young"), ask(site, "older")] == [True, True]
    site.sql("CREATE OR REPLACE VIEW older AS FROM people")
    with pytest.raises(SpecError, match="--separate people"):
        ask(site, "older", key="again")
    assert site.problems() == []


def test_declaring_keeps_the_caps_and_needs_two_budgets(site):
    site.sql("CREATE VIEW v AS FROM people")
    for source, other, words in (
        ("v", "people", "Give its EPSILON"),
        ("people", "others", "no budget to be separate from"),
        ("people", "people", "from itself"),
    ):
        with pytest.raises(UsageError, match=words):
            steward.separate_budget(source, other)
    cap_unchecked(site, "v")
    assert CliRunner().invoke(budget, ["set", "v", "--separate", "people"]).exit_code == 0
    row = steward.budgets()[-1]
    assert (row["cap"], row["delta_cap_exact"], ask(site, "v")) == (5, "1e-9", True)


@pytest.mark.parametrize("reads", ["read_file('{}')", "read_parquet('file://{}')"])
def test_a_file_is_traced_through_a_macro_and_as_a_url(site, reads):
    file = site.folder.resolve() / "people.parquet"
    site.sql(f"COPY people TO '{file}'; CREATE MACRO read_file(p) AS TABLE FROM read_parquet(p)")
    site.sql(f"CREATE VIEW v AS FROM {reads.format(file)}; CREATE VIEW w AS FROM '{file}'")
    steward.set_budget("w", 1, warehouse=site.path)
    with pytest.raises(UsageError, match="--shares"):
        steward.set_budget("v", 1, warehouse=site.path)
