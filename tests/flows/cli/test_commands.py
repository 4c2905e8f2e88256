"""The command line, as a steward uses it, against a real Prefect server."""

import re
import shlex
import sqlite3
import subprocess
import sys
from fractions import Fraction
from itertools import accumulate

import duckdb
import pandas as pd
import pytest

from diffgen.methods import paper
from tests import downloads
from tests.support import COLUMNS, ROOT, Site, free_port, people, until

pytestmark = pytest.mark.slow

TASKS = ["plan", "validate", "charge", "draw", "check output", "store", "publish"]


def test_the_demo_starts_its_own_server_and_exits_cleanly(tmp_path):
    said = Site(tmp_path).cli("demo", env={"PREFECT_HOME": str(tmp_path / "prefect")}, fresh=True)
    for words in ("Made up", "Published visits v1", "cap 3, spent 1, left 2", "SELECT ward"):
        assert words in said
    assert re.search(r"diffgen ask --warehouse \S*warehouse\.public\.duckdb", said)
    assert not re.search("warning|error", said, re.IGNORECASE)
    with sqlite3.connect(tmp_path / "prefect" / "prefect.db") as prefect:
        tasks = prefect.execute("SELECT name, state_type FROM task_run").fetchall()
    assert dict(tasks) == dict.fromkeys(TASKS, "COMPLETED")


def test_adult_from_load_to_refusal(tmp_path, prefect_server):
    """The rule in the rows beats the majority class by 0.33, on thousands of rows a cell."""
    site, spec = Site(tmp_path), downloads.ADULT_SPEC
    downloads.adult(30_000).to_csv(tmp_path / "train.csv.gz", index=False)
    downloads.adult(seed=1).to_csv(tmp_path / "test.csv.gz", index=False)
    site.cli("load", "train.csv.gz", "--table", "adult")
    site.cli("budget", "set", "adult", "1.5")
    result = site.cli("release", spec, "--json", server=prefect_server)
    until(lambda: prefect_server.tasks(result["flow_run_id"]) == dict.fromkeys(TASKS, "Completed"))
    with duckdb.connect(site.public_file, read_only=True) as public:
        assert (
            28_000 < public.sql("SELECT sum(_count) FROM released.adult").fetchall()[0][0] < 32_000
        )
        assert public.sql("SELECT name, epsilon FROM audit.releases").fetchall() == [("adult", 1)]
        said = site.cli("release", spec, code=4, server=prefect_server)
    assert "asked 1, left 0.5, shortfall 0.5" in said
    assert "No ε was spent" in said
    site.cli("load", "test.csv.gz", "--table", "held")
    scores = site.cli("evaluate", "adult", "--holdout", "held", "--json")
    for judged in ("release", "ceiling"):
        assert scores[judged]["accuracy"] > scores["floor"]["accuracy"] + 0.15


def test_the_tutorial_and_the_example(tmp_path, prefect_server):
    """Runs every command of the tutorial, then of the example's page."""
    site = Site(tmp_path)
    stays = downloads.diabetes()[["patient_nbr", "race", "diag_1", "num_medications", "readmitted"]]
    copies = (stays.assign(patient_nbr=stays["patient_nbr"] + k) for k in range(9))
    pd.concat(copies).to_csv(tmp_path / "diabetic_data.csv", index=False)
    downloads.download("adult.data", tmp_path)
    (tmp_path / "spec.yaml").symlink_to(downloads.ADULT_SPEC)
    pages = (ROOT / "docs" / "tutorial.md", ROOT / "examples" / "adult" / "README.md")
    blocks = re.findall(r"```sh\n(.*?)```", "".join(page.read_text() for page in pages), re.S)
    for line in "".join(blocks).replace("\\\n", "").splitlines():
        program, *words = shlex.split(line, comments=True)
        if program == "diffgen" and ">" in words:
            process = site.start(*words[:-2], server=prefect_server)
            (tmp_path / words[-1]).write_text(process.communicate()[0])
        elif program == "diffgen":
            site.cli(*words, server=prefect_server)
    assert "The guarantee" in (tmp_path / "diabetes.html").read_text()
    names = [row["name"] for row in site.public("FROM audit.releases")]
    assert names == ["diabetes_query_domains", "diabetes", "adult"]
    assert (tmp_path / "adult.html").exists()
    assert set(pd.read_csv(tmp_path / "rows.csv")) >= set(stays) - {"patient_nbr"}


def test_a_query_is_charged_once(tmp_path, prefect_server):
    site, frame = Site.create(tmp_path, cap=1000), people()
    words = ["query", site.write_spec(), "--by", "rich", "--epsilon", 1000, "--json"]
    words += ["--where", "job=Office,cook", "--where", "age>=40"]
    first, again = (site.cli(*words, server=prefect_server, fresh=new) for new in (False, True))
    true = frame[(frame["job"] != "driver") & (frame["age"] >= 40)]["rich"].value_counts()
    assert {row["rich"]: row["_noisy_count"] for row in first["rows"]} == true.to_dict()
    assert (again["rows"], again["charged"]) == (first["rows"], False)
    (charge,) = site.cli("audit", "--json")["charges"]
    assert "counts of rich where age is [40, 90] and job is Office or cook" in charge["purpose"]


def test_a_tree_is_charged_and_its_sql_scores_rows(tmp_path, prefect_server):
    site = Site.create(tmp_path, cap=1000)
    words = ["tree", site.write_spec(), "--depth", 3, "--epsilon", 1000, "--criterion", "gini"]
    result = site.cli(*words, "--json", server=prefect_server)
    assert site.sql(f"SELECT avg(({result['sql']} = rich)::INT) AS a FROM people")[0]["a"] > 0.9
    site.cli("export", "people_tree", "tree.svg")
    assert "<svg" in (tmp_path / "tree.svg").read_text()
    assert site.charges() == ["1000"]
    assert site.cli("audit", "--json")["ok"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["release", "absent.yaml"], "Cannot read absent.yaml"),
        (["release", "spec.yaml", "--epsilon", "0"], "positive number"),
        (["release", "spec.yaml", "--period", "2024-01"], "has no `period`"),
        (["release", "spec.yaml", "--warehouse", "absent.duckdb"], "no warehouse at"),
        (["--warehouse", "spec.yaml", "budget", "show"], "does not open as a DuckDB file"),
        (["budget", "set", "people", "-1"], "positive number"),
        (["budget", "set", "peeple", "1"], "Did you mean `people`"),
        (["budget", "set", "people"], "either EPSILON or --shares"),
        (["query", "spec.yaml", "--by", "age"], "--epsilon"),
        (["tree", "spec.yaml", "--depth", "0"], "depth must be"),
        (["serve", "spec.yaml", "--host", "0.0.0.0"], "PREFECT_SERVER_API_AUTH_STRING"),
        (["plan", "spec.yaml", "--simulate", "people"], "private source"),
    ],
)
def test_bad_usage_exits_2_and_changes_nothing(site, words, said):
    site.write_spec()
    assert said in site.cli(*words, code=2)
    assert site.charges() == []


def test_a_server_that_is_down_costs_nothing(site):
    down = {
        "PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api",
        "PREFECT_CLIENT_MAX_RETRIES": "0",
    }
    said = site.cli("release", site.write_spec(), code=1, env=down)
    assert "does not answer" in said
    assert site.charges() == []


def test_a_view_is_told_to_share(site):
    site.sql("CREATE VIEW young AS FROM people WHERE age < 30")
    assert "--shares" in site.cli("budget", "set", "young", "1", code=2)
    assert site.cli("budget", "set", "young", "--shares", "PEOPLE", "--json")["cap"] == 10


@pytest.mark.parametrize("method", ["paper", "adaptive"])
def test_the_plan_comes_from_public_facts_alone(site, method):
    site.write_spec(method=method, epsilon=3, keep=["job"])
    plan = site.cli("plan", "spec.yaml", "--json")
    assert plan["left_out"] == ["person", "seen_on"]
    assert (plan["budget"]["left_after"], plan["budget"]["runs_that_fit"]) == ("7", 3)
    site.sql("DELETE FROM people")
    assert site.cli("plan", "spec.yaml", "--json") == plan


@pytest.mark.parametrize("method", ["paper", "adaptive"])
@pytest.mark.parametrize("strays", [False, True], ids=["as planned", "control"])
def test_a_release_takes_the_steps_of_its_plan(site, monkeypatch, method, strays):
    """Each stage of the plan must end where a step of the real run does."""
    # With a number, some of the split points or closer looks in the plan may not be needed.
    columns = {name: COLUMNS[name] for name in ("job", "rich")}
    keys = {"method": method, "epsilon": 3, "keep": ["job"], "columns": columns}
    keys |= {"specializations": 2} if method == "paper" else {}
    with monkeypatch.context() as patch:
        if strays:
            patch.setattr("diffgen.methods.adaptive.plan.whole_parts", lambda _: Fraction(1, 11))
            patch.setattr(paper.Paper, "choice_cost", lambda _, budget: budget / 9)
        site.release(**keys)
    # The adaptive method's shares follow from its first noisy count.
    first = "SELECT sum(_noisy_count) AS n FROM released.people_counts WHERE _table = 'rich'"
    rows = site.public(first)[0]["n"] or 3000
    plan = site.cli("plan", site.write_spec(**keys), "--expected-rows", rows, "--json")

    def ends(steps):
        return [round(end, 9) for end in accumulate(step["epsilon"] for step in steps)]

    planned = ends(plan["steps"])
    if method == "adaptive":
        # Choosing tables and counting them take turns.
        del planned[-5]
    assert (set(planned) <= set(ends(site.public("FROM audit.steps ORDER BY step")))) != strays


def test_simulate_and_evaluate_publish_nothing(site):
    site.release()
    site.sql("CREATE TABLE old AS FROM people")
    published = site.public_file.read_bytes()
    points = site.cli("plan", site.write_spec(method="paper"), "--simulate", "old", "--json")
    assert [p["epsilon"] for p in points["simulation"]["points"]] == [0.05, 0.1, 0.25, 0.5, 1, 2, 4]
    said = site.cli("evaluate", "people")
    assert all(words in said for words in ("They are private", "majority", *COLUMNS))
    assert (site.charges(), site.public_file.read_bytes()) == (["1"], published)


def test_quick_commands_import_nothing_slow(site):
    code = "import sys, atexit; from flows.cli.main import main; "
    code += "atexit.register(lambda: print('loaded', *sys.modules)); main()"
    for words in (["--help"], ["budget", "show"], ["plan", site.write_spec()]):
        done = subprocess.run(
            [sys.executable, "-c", code, *words],
            cwd=site.folder,
            capture_output=True,
            text=True,
            check=True,
        )
        loaded = set(done.stdout.partition("loaded")[2].split())
        assert "click" in loaded
        assert not loaded & {"prefect", "great_expectations", "sklearn", "scipy", "pandas"}
