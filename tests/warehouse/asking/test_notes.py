"""What `ask` says beside an answer: of links that the rows may have lost, and of a likely slip."""

import json

import pytest

from diffgen.errors import UsageError
from diffgen.spec import Spec
from tests.replicated import PublicFile, resampled, stays
from warehouse.asking.answering import answer
from warehouse.asking.opening import ask_file, open_locked
from warehouse.storage.formats.grids import stored_grid

NUMBER = {"type": "integer", "min": 0, "max": 200}
COLUMNS = {
    "person": {"type": "key"},
    "ward": {"values": ["A", "B"]},
    "sex": {"values": ["f", "m"]},
    "age": NUMBER,
    "nights": NUMBER,
    "cost": NUMBER,
    "day": {"values": ["a", "b", "c"]},
}
WARD, SEX, AGE, NIGHTS, COST = ([place, [0, 1]] for place in range(5))
LAYOUT = [
    {"role": "detail", "axes": [WARD, SEX, [2, [0, 0]]]},
    {"role": "detail", "axes": [NIGHTS, COST]},
    {"role": "detail", "axes": [WARD, [5, [0, 1, 1]]]},
    {"role": "total", "axes": [WARD, [4, [0, 0]]], "sums": []},
    {"role": "links", "axes": [SEX, AGE, NIGHTS], "pairs": [["kept", 0, 1], ["coarse", 0, 2]]},
]


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    rows = stays()
    file = PublicFile(tmp_path_factory.mktemp("notes") / "w.public.duckdb")
    file.add("t", rows, resampled(rows, 2))
    keys = {"name": "t", "source": "t", "epsilon": 1, "replicates": 2, "columns": COLUMNS}
    spec = Spec.from_dict(keys | {"unit": {"column": "person"}})
    file.run(f"""UPDATE audit.releases SET spec = '{spec.to_json()}',
        grid = '{stored_grid(spec)}', layout = '{json.dumps(LAYOUT)}'""")
    file.run("CREATE TABLE t AS SELECT ward, '0 to 99' AS age, 5 AS _count FROM t_rows GROUP BY 1")
    with open_locked(file.path) as connection:
        yield lambda query: " ".join(answer(connection, query).notes)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT regr_slope(cost, age) FROM t_rows",
        "SELECT avg(COST) FILTER (age > 50) FROM t_v1_rows",
        "SELECT age // 50 AS band, avg(cost) FROM t_rows GROUP BY ALL",
        "SELECT avg(cost) FROM (SELECT cost, age // 50 AS band FROM t_rows WHERE band = 1)",
        "SELECT count(*) FROM t_rows WHERE age > 50 AND cost > 50",
        "WITH old AS (SELECT cost AS c FROM t_rows WHERE age > 50) SELECT avg(c) FROM old",
        "SELECT (SELECT avg(cost) FROM t_rows WHERE age > 50)",
        "SELECT corr(a, c) FROM (SELECT max(age) a, sum(cost) c FROM t_rows GROUP BY person)",
        "SELECT avg(cost) FROM t_rows JOIN range(50) r(n) ON age = n",
        "SELECT avg(age) FROM t_rows UNION ALL SELECT avg(cost) FROM t_rows WHERE age > 50",
    ],
)
def test_a_figure_that_relates_an_unmeasured_pair(notes, query):
    assert "never measured `age` with `cost`. " in notes(query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT avg(age), avg(cost), sum(age) / sum(cost) FROM t_rows",
        "SELECT ward, sex, count(DISTINCT person) FROM t_rows GROUP BY ALL",
        "SELECT sex, avg(age) FROM t_rows GROUP BY 1",
        "SELECT ward, sum(cost) FROM t_rows GROUP BY 1",
        "SELECT ward, nights, count(*) FROM t_rows GROUP BY GROUPING SETS (ward, nights)",
        "SELECT avg(cost) FROM (SELECT age, cost FROM t_rows)",
        "SELECT n FROM (SELECT count(*) AS n, corr(age, cost) FROM t_rows)",
    ],
)
def test_a_figure_that_relates_none(notes, query):
    assert "measured" not in notes(query)


def test_only_a_few_pairs_are_named(notes):
    said = notes("SELECT ward, sex, nights, avg(age) FROM t_rows GROUP BY ALL")
    assert "`ward` with `age`, `ward` with `nights`, `sex` with `nights`, and 1 more." in said


def test_two_numbers_that_were_measured_and_not_confirmed(notes):
    said = notes("SELECT regr_slope(cost, nights) FROM t_rows")
    assert said.startswith("The release measured `nights` with `cost` only in ranges")


def test_categories_that_were_measured_only_in_groups(notes):
    said = notes("SELECT ward, day, count(*) FROM t_rows GROUP BY ALL")
    assert said.startswith("The release measured `ward` with `day` only in ranges or groups")


def test_the_generalized_table_is_not_the_rows(notes):
    assert "Did you mean t_rows?" in notes("SELECT count(*) FROM t")
    with pytest.raises(UsageError, match="Did you mean t_rows"):
        notes("SELECT avg(age) FROM t")


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("FROM t_rows LIMIT 1", "A single row"),
        ("SELECT ward FROM t_rows GROUP BY 1 ORDER BY avg(age) LIMIT 1", "Select that figure too"),
        ("SELECT format('{}', avg(age)) AS a, [avg(age)] AS b FROM t_rows", "`a`, `b` may be off"),
    ],
)
def test_why_an_answer_has_no_margins(notes, query, said):
    assert said in notes(query)
    assert ("single row" in notes(query)) == ("single row" in said)


@pytest.mark.parametrize("query", ["DESCRIBE t_rows", "SHOW TABLES", "FROM audit.releases"])
def test_what_is_not_of_the_rows_has_no_note(notes, query):
    assert notes(query) == ""


def test_a_warehouse_is_refused_under_any_name(tmp_path):
    file = PublicFile(tmp_path / "w.duckdb")
    (link := tmp_path / "x.public.duckdb").symlink_to(file.path)
    assert ask_file(link, "FROM audit.releases").frame.empty
    file.run("CREATE SCHEMA private")
    with pytest.raises(UsageError, match="not a public file"):
        ask_file(link, "FROM audit.releases")
