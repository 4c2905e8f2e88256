"""No one unit decides whether a period appears, and a stop leaves the period affordable."""

import json
import pickle
from fractions import Fraction

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffgen import Spec
from diffgen.errors import BudgetError, DataError, DiffgenError
from diffgen.methods.readiness import PARTS, ReadinessTest, SizeRequirements
from diffgen.privacy.budget import Cost
from diffgen.schema.calendar import Span
from flows import steward
from flows.run import stages
from flows.run.callbacks import using_callbacks
from flows.run.jobs import query_job, release_job
from flows.run.session import Attempt, open_session
from tests.support import COLUMNS, MONTHLY, STAGES, Site, people
from warehouse.ledger import schedules
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.request import ReadRequest
from warehouse.sources.snapshot import Snapshot

# At this ε the test's noise is a few hundredths of a row, so no verdict here is left to chance.
EPSILON = 2000
RULES = ["age >= 20 OR job <> 'manager'"]
PERSON = {"column": "person", "max_rows": 2}
FAULTS = {
    "a stray value": "job = 'astronaut'",
    "a number out of bounds": "age = 140",
    "a blank": "rich = NULL",
    "a broken rule": "age = 18, job = 'manager'",
    "no person": "person = NULL",
    "no date": "seen_on = NULL",
}


def spec_of(**keys):
    plain = {"name": "people", "source": "people", "epsilon": EPSILON, "unit": "row"}
    plain |= {"label": "rich", "method": "paper", "specializations": 1, "period": MONTHLY}
    return Spec.from_dict(plain | {"columns": COLUMNS, "rules": RULES} | keys)


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    """Six months of about 500 rows, under a cap of just one release each."""
    frame = people()
    frame.loc[frame["age"] < 20, "age"] = 20
    return Site.create(tmp_path_factory.mktemp("site"), frame, cap=EPSILON)


def release(site, month="2024-02", stages=STAGES, **keys):
    return site.run(release_job(spec_of(**keys)), stages, period=month)


def spoil(site, change, rows=1):
    site.sql(
        f"UPDATE people SET {change} WHERE rowid IN "
        f"(SELECT rowid FROM people WHERE month(seen_on) = 2 ORDER BY 1 LIMIT {rows})"
    )


def load_july(site):
    site.sql(
        "INSERT INTO people SELECT * REPLACE (seen_on + INTERVAL 6 MONTH AS seen_on) FROM people "
        "WHERE month(seen_on) = 1"
    )


def spent(site):
    return sum(map(Fraction, site.charges()))


def is_stopped(site, month="2024-02", **keys):
    try:
        release(site, month, STAGES[:3], **keys)
    except DataError as error:
        assert "too few rows" in str(error)  # noqa: PT017 - either outcome is an answer.
        return True
    return False


@pytest.mark.parametrize("fault", FAULTS)
def test_one_faulty_row_is_left_out_and_only_the_steward_is_told(site, fault):
    keys = {"unit": PERSON | {"max_rows": 3}} if fault == "no person" else {}
    (before,) = site.sql("SELECT count(*) AS n FROM people WHERE month(seen_on) = 2")
    spoil(site, FAULTS[fault])
    said = []
    with (
        open_session(release_job(spec_of(**keys)), site.path, None, "2024-02", Attempt()) as run,
        using_callbacks(on_message=said.append),
    ):
        for name in STAGES:
            run = getattr(stages, name)(run)
    (counted,) = site.public("SELECT sum(_noisy_count) AS n FROM released.people")
    assert (counted["n"], run.epsilon, site.problems()) == (before["n"] - 1, EPSILON, [])
    (finding,) = site.sql("FROM private.findings")
    assert finding["message"] == "1 faulty row is left out of people for 2024-02."
    assert finding["message"] in said[0]
    assert "private.findings" in said[0]
    public = [site.public(f"FROM audit.{table}") for table in ("releases", "ledger", "steps")]
    for words in ("left out", "astronaut", "findings"):
        assert words not in f"{public}{run.to_dict()}"
    with pytest.raises(DataError, match="failed its checks"):
        steward.check(spec_of(**keys), period="2024-02", warehouse=site.path)


def test_a_schedule_alone_is_enough_and_a_spec_with_neither_stays_exact(site):
    spoil(site, FAULTS["a stray value"])
    with pytest.raises(DataError, match="fails for job"):
        release(site, None, period=None)
    assert site.charges() == []
    assert release(site, None, period=None, schedule="@monthly")["charged"]


@pytest.mark.parametrize(
    ("fault", "keys"),
    [
        ("a blank", {"columns": COLUMNS | {"rich": COLUMNS["rich"] | {"otherwise": "fail"}}}),
        ("a broken rule", {"rules": [{"check": RULES[0], "otherwise": "fail"}]}),
    ],
)
def test_an_explicit_fail_stays_exact_and_free_and_survives_the_published_spec(site, fault, keys):
    spoil(site, FAULTS[fault])
    for spec in (
        own := spec_of(**keys),
        Spec.from_dict(own.to_dict()),
        pickle.loads(pickle.dumps(own)),
    ):
        with pytest.raises(DataError, match=r"failed its checks.*No ε was spent"):
            site.run(release_job(spec), period="2024-02")
    assert site.charges() == []
    assert not is_stopped(site, **json.loads(spec_of().to_json()))


@pytest.mark.parametrize("fault", [fault for fault in FAULTS if fault != "no date"])
def test_many_faulty_rows_stop_the_run_whatever_min_rows_says(site, fault):
    spoil(site, FAULTS[fault], rows=50)
    assert is_stopped(site, min_rows=0, unit=PERSON if fault == "no person" else "row")


def test_undated_rows_reach_no_periods_test_as_each_would_spend_on_them_again(site):
    site.sql("UPDATE people SET seen_on = NULL WHERE month(seen_on) <> 3")
    assert (is_stopped(site, "2024-02"), is_stopped(site, "2024-03")) == (True, False)


def test_a_late_month_stays_owed_and_affordable_however_often_it_is_tried(site):
    for said in ("ε=100 was spent on the readiness test", *["No ε was spent"] * 5):
        with pytest.raises(DataError, match=f"2024-07 stays owed.*{said}") as stop:
            release(site, "2024-07")
        assert (stop.value.exit_code, spent(site)) == (3, EPSILON / 20)
    july = Span.parse("2024-07", "month")
    with site.opened() as warehouse:
        assert schedules.unreleased_periods(warehouse, spec_of().name, july, july) == [
            schedules.UnreleasedPeriod(july, 0)
        ]
    assert [c["status"] for c in steward.audit(warehouse=site.path).charges] == ["stopped"]
    budget = steward.plan(spec_of(), period="2024-07", warehouse=site.path)["budget"]
    assert (budget["left_after"], budget["runs_that_fit"]) == ("0", 1)
    load_july(site)
    receipt = release(site, "2024-07")
    assert (site.charges(), receipt["epsilon"]) == (["100", "1900"], EPSILON)
    assert sum(Fraction(step["epsilon_exact"]) for step in receipt["steps"]) == EPSILON
    audit = steward.audit(warehouse=site.public_file)
    assert ([c["status"] for c in audit.charges], audit.problems) == (["published"] * 2, [])
    with pytest.raises(BudgetError):
        release(site, "2024-07")


def test_one_threshold_serves_all_tries_and_never_outlives_a_pass(site, monkeypatch):
    drawn, tried, passes = iter(range(7, 100)), [], ReadinessTest.passes
    monkeypatch.setattr(ReadinessTest, "draw_threshold", lambda _: next(drawn))
    monkeypatch.setattr(ReadinessTest, "passes", lambda *a: tried.append(a[-2:]) or passes(*a))
    steward.set_budget("people", 2 * EPSILON, warehouse=site.path)
    assert is_stopped(site, "2024-07")
    assert is_stopped(site, "2024-08")
    assert is_stopped(site, "2024-07", min_rows=5)
    load_july(site)
    assert not is_stopped(site, "2024-07")
    assert not is_stopped(site, "2024-07")
    assert tried == [(7, 0), (8, 0), (7, 1), (7, 2), (9, 0)]
    assert site.charges() == ["100", "100", "1900", "100", "1900"]


def test_a_run_that_dies_just_after_a_pass_leaves_no_threshold_to_use_again(site, monkeypatch):
    assert is_stopped(site, "2024-07")
    load_july(site)
    with monkeypatch.context() as patch:
        patch.setattr(stages.charges, "charge", lambda *_: 1 / 0)
        with pytest.raises(Exception, match="ZeroDivisionError"):
            release(site, "2024-07")
    assert site.sql("FROM private.thresholds") == []
    assert release(site, "2024-07")["epsilon"] == EPSILON
    assert (site.charges(), site.problems()) == (["100", "100", "1800"], [])


@pytest.mark.parametrize(
    ("first", "then", "charges"),
    [
        (800, 2000, ["40", "60", "1900"]),
        (2000, 1000, ["100", "900"]),
        (2000, 160, ["100", "8", "152"]),
    ],
)
def test_another_epsilon_at_a_later_try_is_still_paid_for_exactly(site, first, then, charges):
    assert is_stopped(site, "2024-07", epsilon=first)
    load_july(site)
    assert release(site, "2024-07", epsilon=then)["epsilon"] == then
    assert (site.charges(), site.problems()) == (charges, [])


def test_a_restored_backup_pays_for_a_new_threshold(site):
    release(site, "2024-01")
    backup = site.path.read_bytes()
    assert is_stopped(site, "2024-07")
    site.path.write_bytes(backup)
    steward.recover(warehouse=site.path)
    load_july(site)
    assert release(site, "2024-07")["epsilon"] == EPSILON
    assert (site.charges()[2:], site.problems()) == (["100", "100", "1800"], [])


@pytest.mark.parametrize("is_folder", [True, False], ids=["folder", "appended"])
@pytest.mark.parametrize("first_id", [0, 2**53])
def test_one_blank_id_in_a_parquet_file_holds_no_period_back(tmp_path, is_folder, first_id):
    site, frame = Site.create(tmp_path, cap=EPSILON), people(900).query("age >= 20")
    (tmp_path / "lake").mkdir()
    for month in (1, 2, 3):
        rows = frame[frame["seen_on"].dt.month == month].reset_index(drop=True)
        ids = (rows["person"] + first_id).mask((rows.index == 0) & (month == 2))
        rows.assign(person=ids).to_parquet(tmp_path / "lake" / f"{month}.parquet")
    steward.set_budget("t", EPSILON, external=True, warehouse=site.path)

    def release_february():
        for month in () if is_folder else (1, 2, 3):
            file, mode = tmp_path / "lake" / f"{month}.parquet", "append" if month > 1 else "create"
            steward.load(file, "t", mode, warehouse=site.path)
        read = {"parquet": tmp_path / "lake"} if is_folder else None
        return release(site, source="t", unit=PERSON, read=read)

    if first_id:
        with pytest.raises(DiffgenError, match="too long"):
            release_february()
    else:
        assert release_february()["charged"]


def test_one_word_among_a_parquet_files_amounts_is_one_faulty_row(site):
    (site.folder / "lake").mkdir()
    frame = people(300).query("age >= 20").assign(seen_on="2024-02-02")
    words = frame.astype({"age": str})
    words.iloc[0, words.columns.get_loc("age")] = "refused"
    for name, rows in (("whole", frame), ("float", frame.astype({"age": float})), ("text", words)):
        rows.to_parquet(site.folder / "lake" / f"{name}.parquet")
    release(site, read={"parquet": site.folder / "lake"})
    (counted,) = site.public("SELECT sum(_noisy_count) AS n FROM released.people")
    assert counted["n"] == 3 * len(frame) - 1


@pytest.mark.parametrize(
    ("otherwise", "fates"), [(None, ["is left out"]), ("clamp", ["nearer bound"]), ("fail", [])]
)
def test_a_sum_says_where_it_ends_unless_no_value_can_lie_past_that(site, otherwise, fates):
    columns = COLUMNS | {"age": COLUMNS["age"] | {"otherwise": otherwise}}
    advice = release(site, columns=columns, totals=["age"])["advice"]
    ends = [line for line in advice if line.startswith("A sum of age covers values from 18 to 90")]
    assert all(fate in line for fate, line in zip(fates, ends, strict=True))


def test_a_test_cannot_pay_for_two_releases_unseen(site):
    release(site, "2024-01")
    release(site, "2024-02")
    site.sql("UPDATE audit.ledger SET tests = [1] WHERE charge_id = 4")
    assert "release 2 has no charge of its own that matches it" in site.problems()


def test_one_person_with_many_rows_does_not_meet_min_rows(site):
    site.sql("CREATE OR REPLACE TABLE people AS FROM people WHERE person % 2 = 0 LIMIT 600")
    site.sql("UPDATE people SET person = rowid, seen_on = '2024-02-02'")
    site.sql("INSERT INTO people SELECT * REPLACE (-1 AS person) FROM people LIMIT 400")
    assert is_stopped(site, unit=PERSON, min_rows=1000)
    assert not is_stopped(site, unit=PERSON, min_rows=590)


def test_min_rows_0_releases_an_empty_month_and_a_run_that_nothing_can_stop_has_no_test(site):
    assert release(site, "2024-07", min_rows=0)["charged"]
    columns = {name: keys | {"otherwise": "drop"} for name, keys in COLUMNS.items()}
    assert release(site, "2024-08", min_rows=0, columns=columns, rules=None)["charged"]
    assert site.charges() == ["100", "1900", "2000"]


def test_a_query_has_a_floor_only_until_its_period_is_known_to_be_loaded(site):
    def ask(month):
        return site.run(query_job(spec_of(epsilon=900), "job"), period=month)

    spoil(site, FAULTS["a stray value"])
    assert ask("2024-02")["epsilon"] == 900
    with pytest.raises(DataError, match="too few rows"):
        ask("2024-07")
    release(site, "2024-07", epsilon=1000, min_rows=0)
    assert ask("2024-07")["epsilon"] == 900
    assert site.problems() == []


def test_check_and_plan_say_what_the_test_would_do(site):
    small = spec_of(epsilon=1)
    plan = steward.plan(small, period="2024-02", warehouse=site.path)
    assert (plan["steps"][0]["purpose"], plan["steps"][0]["epsilon"]) == ("readiness test", 0.05)
    assert sum(step["epsilon"] for step in plan["steps"]) == pytest.approx(1)
    assert "fewer than 1,0" in plan["notes"][0]
    notes = [
        steward.check(s, period="2024-02", warehouse=site.path).notes for s in (small, spec_of())
    ]
    assert "would stop a first try with a chance of 8" in notes[0][0]
    assert (notes[1], site.charges()) == ([], [])


ROWS = st.tuples(
    st.sampled_from(["2024-02-10", "2024-03-10", None]),
    st.sampled_from([18, 40, 140]),
    st.sampled_from(["clerk", "manager", "astronaut"]),
)


@given(
    others=st.lists(st.tuples(st.sampled_from([1, 2, 3, None]), ROWS), max_size=8),
    own=st.lists(ROWS, min_size=1, max_size=8),
    by_person=st.booleans(),
)
def test_one_unit_moves_each_margin_by_at_most_one_unit(others, own, by_person):
    columns = {"age": COLUMNS["age"] | {"otherwise": "drop"}, "job": COLUMNS["job"]}
    spec = spec_of(unit=PERSON if by_person else "row", columns=columns, label="job")
    test, scores = ReadinessTest(Cost(Fraction(50))), []
    for rows in (others, others + [(9, row) for row in own[: None if by_person else 1]]):
        with duckdb.connect() as connection:
            connection.execute("CREATE TABLE t (person INT, seen_on DATE, age INT, job VARCHAR)")
            for person, row in rows:
                connection.execute("INSERT INTO t VALUES (?, ?, ?, ?)", [person, *row])
            engine = DuckDBEngine(connection, "t")
            found = {column.name: column for column in engine.columns()}
            snapshot = Snapshot(engine, ReadRequest.of(spec, Span.parse("2024-02", "month")), found)
            snapshot.take()
            counts = snapshot.unit_counts()
        asked = (False, 0), (True, 0), (False, 1000)
        scores.append(
            [test.score(counts, SizeRequirements(*a, spec.table.max_rows), 0) for a in asked]
        )
        scores[-1].append(PARTS * counts.kept)
    assert max(abs(a - b) for a, b in zip(*scores, strict=True)) <= PARTS
    if not any(day == "2024-02-10" for day, *_ in own):
        assert scores[0] == scores[1]
