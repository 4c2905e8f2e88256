"""Ordinary SQL gives DuckDB's own answer, and each figure the formula's margin."""

import numpy as np
import pandas as pd
import pytest

from diffgen.errors import UsageError
from tests.replicated import COUNT, EMPTY, FACTOR, WARDS, PublicFile, resampled, stays
from warehouse.asking.opening import ask_file

BY_WARD = "SELECT ward, count(*) AS n, avg(age) AS m FROM big GROUP BY ward"
# Each query, and which of its columns are figures. `big` has only groups that all replicates have.
QUERIES = {
    "SELECT ward, count(*), avg(age), sum(cost) FROM big GROUP BY ALL;": ".xxx",
    "FROM big SELECT age // 30 AS band, count(*) n GROUP BY band": ".x",
    'SELECT nights, "AGE" > 50, sum(age) FROM BIG GROUP BY 1, 2 -- a remark': "..x",
    "SELECT sex, nights, grouping(sex), count(*) FROM big GROUP BY ROLLUP (sex, nights)": "...x",
    "SELECT count(*) FILTER (smokes) / count(*) FROM big": "x",
    "SELECT avg(age) FILTER (smokes) - avg(age) FROM big": "x",
    "SELECT count(DISTINCT person), regr_slope(cost, age), stddev(age), age.sum() FROM big": "xxxx",
    "SELECT nights, count(*) / nights, sum(age) * 1e20::HUGEINT FROM big GROUP BY 1": ".xx",
    "SELECT ward, count(*) AS n, n / 2, ln(n) FROM big GROUP BY ward": ".xxx",
    """SELECT nights, 100 * count(*) / sum(count(*)) OVER (), sum(sum(cost)) OVER (ORDER BY nights),
        avg(age) - lag(avg(age)) OVER (ORDER BY nights) FROM big GROUP BY 1""": ".xxx",
    "SELECT DISTINCT ward, avg(age) OVER (PARTITION BY ward) FROM big": ".x",
    f"SELECT * FROM ({BY_WARD})": ".xx",
    f"SELECT * EXCLUDE (n) REPLACE (2 * m AS m) RENAME (ward AS w) FROM ({BY_WARD})": ".x",
    f"SELECT avg(n), max(n), sum(n), min(m) FROM ({BY_WARD})": "xxxx",
    f"FROM ({BY_WARD}) a JOIN ({BY_WARD}) b USING (ward)": ".xxxx",
    f"SELECT ward, age, age - m FROM big JOIN ({BY_WARD}) USING (ward) WHERE age = 7": "..x",
    """SELECT k, count(*) FROM (SELECT count(*) FILTER (smokes) k FROM big GROUP BY person)
        GROUP BY k""": ".x",
    "SELECT avg(oldest) FROM (SELECT max(age) AS oldest FROM big GROUP BY person)": "x",
    "SELECT a.sex, b.sex, count(*) FROM big a, big b WHERE a.person = b.person GROUP BY ALL": "..x",
    "SELECT value, count(*) FROM big JOIN t_cut ON low <= age AND age < high GROUP BY 1": ".x",
    "SELECT sex, count(*) / (SELECT count(*) FROM big) FROM big GROUP BY 1": ".x",
    "SELECT sex, t, count(*) / t FROM big, (SELECT count(*) t FROM big) GROUP BY sex, t": ".xx",
    "SELECT sex, count(*) / max(t) FROM big, (SELECT count(*) t FROM big) GROUP BY sex": ".x",
    "SELECT w, (SELECT avg(age) FROM big WHERE ward = w) FROM (VALUES ('A'), ('B')) v(w)": ".x",
    """SELECT sex, count(*) n FROM big GROUP BY 1
        UNION SELECT 'all', avg(age) FROM big ORDER BY n""": ".x",
    "SELECT count(*) n, 'a' k FROM big UNION ALL BY NAME SELECT 'b' k, sum(age) n FROM big": "x.",
    "PIVOT big ON sex USING count(*), avg(age) AS age GROUP BY _weight": ".xxxx",
    "PIVOT (SELECT sex, age // 50 * 8 + 2 AS band FROM big) ON band": ".xx",
    "FROM (SELECT sex, nights, cost FROM big) PIVOT (sum(cost) FOR nights IN (1, 2))": ".xx",
    "SELECT avg(COLUMNS('age|cost')) FROM big": "xx",
    "SELECT count(*) x, count(*) x, count(*), count(*) FROM big": "xxxx",
    "SELECT date_trunc('quarter', day), sum(cost) FROM big GROUP BY 1": ".x",
}


def of_big(query, source="released.t_rows"):
    return (
        f"WITH big AS (FROM {source} WHERE ward NOT IN ('rare', 'spare') OR ward IS NULL) {query}"
    )


def replicate(number, name="t"):
    table = f"released.{name}_replicates"
    return f"(SELECT * EXCLUDE (_replicate) FROM {table} WHERE _replicate = {number})"


def run(connection, query):
    with connection.cursor() as cursor:
        return cursor.execute("USE public_file.released").sql(query).df()


def by_formula(changes, factor=FACTOR):
    return factor * np.sqrt(np.mean(np.square(changes), axis=0))


def ward_sizes(ward):
    return np.array([(each.ward == ward).sum() for each in resampled(stays())])


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_the_values_are_duckdbs_and_the_margins_the_formulas(ask, connection, query):
    found, plain = ask(of_big(query)), run(connection, of_big(query))
    figures = [name for name, kind in zip(plain, QUERIES[query], strict=True) if kind == "x"]
    keys = [name for name in plain if name not in figures]
    assert list(found.frame) == [
        each for name in plain for each in (name, f"{name}_margin")[: 1 + (name in figures)]
    ]

    def in_order(frame):
        return frame.sort_values(keys).reset_index(drop=True)

    pd.testing.assert_frame_equal(in_order(found.frame)[list(plain)], in_order(plain))

    def numbers(frame, columns=figures):
        return in_order(frame.drop_duplicates())[columns].to_numpy(float, na_value=np.nan)

    each = [run(connection, of_big(query, replicate(r + 1))) for r in range(COUNT)]
    expected = by_formula([numbers(frame) - numbers(plain) for frame in each])
    margins = numbers(found.frame, list(found.margins.values()))
    assert margins == pytest.approx(np.nan_to_num(expected, nan=np.inf))


def test_the_order_of_rows_is_kept_and_unselected_keys_still_match(ask):
    found = ask(
        "SELECT count(*) AS n FROM t_rows GROUP BY ward ORDER BY ward DESC NULLS LAST"
    ).frame
    wards = ["rare", "D", "C", "B", "A"]
    assert list(found.n) == [WARDS[ward] for ward in [*wards, None]]
    expected = [by_formula(ward_sizes(ward) - WARDS[ward]) for ward in wards[1:]]
    assert list(found.n_margin[1:5]) == pytest.approx(expected)


def test_a_subtotal_is_not_taken_for_the_group_of_nulls(ask):
    found = ask("SELECT ward, count(*) n FROM t_rows GROUP BY ROLLUP (ward) ORDER BY n").frame
    each = resampled(stays())
    expected = [
        by_formula([frame.ward.isna().sum() - WARDS[None] for frame in each]),
        by_formula([len(frame) - len(stays()) for frame in each]),
    ]
    assert list(found[found.ward.isna()].n_margin) == pytest.approx(expected)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT ward, count(*) n FROM t_rows GROUP BY 1 ORDER BY n DESC LIMIT 2",
        "SELECT ward, count(*) n FROM t_rows GROUP BY 1 HAVING n >= 700",
        "SELECT ward, count(*) n FROM t_rows GROUP BY 1 QUALIFY rank() OVER (ORDER BY n DESC) < 3",
        "FROM (SELECT ward, count(*) n FROM t_rows GROUP BY 1) WHERE n >= 700 AND ward <> 'D'",
        "WITH top AS (SELECT ward, count(*) n FROM t_rows GROUP BY 1 HAVING n >= 700) FROM top",
        """SELECT ward, count(*) n FROM t_rows WHERE ward IN (
            SELECT ward FROM t_rows GROUP BY 1 ORDER BY count(*) DESC LIMIT 2) GROUP BY 1""",
        """SELECT t.ward, count(*) n FROM t_rows t JOIN (
            SELECT ward, count(*) k FROM t_rows GROUP BY 1 ORDER BY k DESC LIMIT 2
        ) top ON t.ward = top.ward GROUP BY 1""",
    ],
    ids=range(7),
)
def test_a_group_that_a_replicate_filters_out_keeps_its_value_there(ask, query):
    assert (ward_sizes("B") < np.minimum(700, ward_sizes("C"))).any()
    found = ask(query).frame.set_index("ward")
    assert sorted(found.index) == ["A", "B"]
    assert found.n_margin["B"] == pytest.approx(by_formula(ward_sizes("B") - 700))


def test_a_group_that_a_replicate_lacks_is_empty_there(tmp_path):
    rows = stays()
    file = PublicFile(tmp_path / "w.public.duckdb").add("t", rows, [rows[rows.ward != "D"], rows])
    for source in ("t_rows", "t_rows t JOIN (VALUES (1)) v(one) ON t.nights >= one"):
        found = ask_file(
            file.path,
            f"""SELECT ward, count(*) n, sum(age) s, n / sum(n) OVER () AS share, avg(age) m,
                sum(n) OVER (ORDER BY ward) running FROM {source} GROUP BY ward""",
        ).frame.set_index("ward")
        for figure in ("n", "s", "share"):
            assert found[f"{figure}_margin"]["D"] == pytest.approx(
                by_formula([found[figure]["D"], 0])
            )
        assert found.running_margin["D"] == pytest.approx(by_formula([300, 0]))
        assert found.m_margin["D"] == np.inf


def test_groups_that_only_replicates_have_are_noted(ask):
    found = ask("SELECT ward, count(*) FROM t_rows GROUP BY 1")
    assert "spare" not in list(found.frame.ward)
    assert [note for note in found.notes if note.endswith("give one: spare")]
    assert ask("SELECT sex, count(*) FROM t_rows GROUP BY 1").notes == []


def test_a_row_that_finds_a_partner_only_in_a_replicate(tmp_path):
    rows = stays()
    file = PublicFile(tmp_path / "w.public.duckdb").add("t", rows[rows.ward != "D"], [rows])
    query = """SELECT ward, coalesce(n, 0) AS n FROM (VALUES ('D'), ('none')) v(ward)
        LEFT JOIN (SELECT ward, count(*) n FROM t_rows GROUP BY 1) USING (ward) ORDER BY 1"""
    assert list(ask_file(file.path, query).frame.n_margin) == [FACTOR * 300, EMPTY]


def test_a_margin_gives_way_to_a_column_of_its_name(ask):
    found = ask("SELECT count(*) AS x, 1 AS X_margin FROM t_rows")
    assert list(found.frame) == ["x", "x_margin_1", "X_margin"]
    assert (found.frame.X_margin[0], found.margins) == (1, {"x": "x_margin_1"})
    assert "x_margin_1" in found.notes[0]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT age, row_number() OVER () FROM t_rows LIMIT 3",
        "SELECT DISTINCT nights FROM t_rows",
        "SELECT median(day) FROM t_rows",
    ],
)
def test_an_answer_with_no_figures_says_so(ask, connection, query):
    found = ask(query)
    assert (found.margins, found.frame.shape) == ({}, run(connection, query).shape)
    assert "no margins" in found.notes[0]


def test_an_answer_with_no_rows_has_its_columns(ask):
    found = ask("SELECT sex, median(age) m FROM t_rows WHERE age > 200 GROUP BY 1").frame
    assert (list(found), len(found)) == (["sex", "m", "m_margin"], 0)


def test_versions_samples_periods_and_several_releases(tmp_path):
    rows, file = stays(), PublicFile(tmp_path / "w.public.duckdb")
    file.add("t", rows, [rows[10:], rows[20:]], factor=3, period="2024-01")
    file.add("t", rows, [rows[30:]] * 3, version=2, factor=8, period="2024-02")
    file.run("""CREATE VIEW t_v2_sample AS
            SELECT * REPLACE (2993.0 AS _weight) FROM t_v2_rows LIMIT 1;
        CREATE VIEW t_periods_rows AS FROM t_v1_rows UNION ALL FROM t_v2_rows;
        CREATE VIEW t_periods_replicates AS FROM t_v1_replicates UNION ALL FROM t_v2_replicates
        UNION ALL SELECT * REPLACE (3 AS _replicate) FROM t_v1_replicates WHERE _replicate = 1""")
    first, second = by_formula([10, 20], 3), 8 * 30
    size = "(SELECT sum(_weight) FROM {})".format
    query = f"""SELECT {size("t_v1_rows")} a, {size("T_ROWS")} b,
        {size("t_v2_rows")} - {size("released.t_v1_rows")} d, {size("t_periods_rows")} e"""
    margins = ask_file(file.path, query).frame.filter(like="_margin").iloc[0]
    expected = [first, second, first + second, by_formula([40, 50, 40], 8)]
    assert list(margins) == pytest.approx(expected)
    assert ask_file(file.path, f"SELECT {size('t_v2_sample')} c").frame.c_margin[0] == second
    for table, is_noted in (("t_rows", True), ("t_v2_rows", False), ("t_periods_rows", False)):
        notes = " ".join(ask_file(file.path, f"SELECT count(*) FROM {table}").notes)
        assert ("only the period 2024-02. t_periods_rows has" in notes) == is_noted
    file.add("t", rows, [], version=3, period="2024-03")
    with pytest.raises(UsageError, match=r"t v3 has no replicates.*other periods"):
        ask_file(file.path, "SELECT count(*) FROM t_periods_rows")


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("SELEC 1", "syntax error"),
        ("", "one SELECT"),
        ("SELECT sum(agee) FROM t_rows", "agee"),
        ("SELECT sum(ward::INT) FROM t_rows", "Conversion"),
        ("FROM t_row", "Did you mean `t_rows`"),
        ("SELECT count(*) FROM t_v7_rows", "no version 7"),
        ("SELECT count(*) FROM t_rows WHERE age > ?", "parameters"),
        ("SELECT count(*) AS _diffgen_1 FROM t_rows", "Choose another"),
        ("SELECT count(*) FROM t_rows EXCEPT SELECT 1", "through EXCEPT"),
        ("UNPIVOT (SELECT count(*) a, sum(age) b FROM t_rows) ON a, b", "through UNPIVOT"),
        ("SUMMARIZE t_rows", "SUMMARIZE"),
        ("PIVOT t_rows ON sex IN (SELECT 'f')", "list the values"),
    ],
)
def test_errors_name_their_cause(ask, query, said):
    with pytest.raises(UsageError, match=said):
        ask(query)
