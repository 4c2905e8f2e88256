"""With no label, a number or a label of many values, a command works or is refused for free."""

import duckdb
import numpy as np
import pytest

import diffgen
from diffgen.baselines import KAnonymity, top_down_specialization
from diffgen.errors import SpecError
from diffgen.trees import DiffPC45
from flows import steward
from flows.run.jobs import query_job, release_job
from tests.support import COLUMNS, Site, local_page, make_spec, people

TOWNS = [f"town {i}" for i in range(60)]
WITH_TOWNS = COLUMNS | {"town": {"values": TOWNS}}
LABELS = pytest.mark.parametrize("label", [None, "age", "town"])


def with_towns():
    frame = people()
    return frame.assign(town=np.array(TOWNS)[frame["age"] % len(TOWNS)])


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    return Site.create(tmp_path_factory.mktemp("site"), with_towns(), cap=1000)


def spec_file(site, label, **keys):
    file = site.folder / site.write_spec(label=label, columns=WITH_TOWNS, **keys)
    file.write_text(file.read_text().replace("label: null\n", ""))
    return file


@LABELS
def test_what_needs_classes_is_refused_before_any_charge(site, label):
    said = site.cli("tree", spec_file(site, label), code=2)
    assert "a tree" in said
    assert site.charges() == []
    spec = make_spec(label=label, columns=WITH_TOWNS)
    with pytest.raises(SpecError, match="a tree"):
        DiffPC45(spec).fit(with_towns())
    with pytest.raises(SpecError, match="a classifier"):
        top_down_specialization(with_towns(), spec, KAnonymity(5))


@LABELS
def test_checks_and_queries_need_no_classes(site, label):
    spec, at = spec_file(site, label), {"warehouse": site.path}
    assert all(verdict.passed for verdict in steward.check(spec, **at).verdicts)
    steward.write_suite(spec, site.folder / "suite.json", **at)
    assert "town" in (site.folder / "suite.json").read_text()
    site.run(query_job(spec, "job"))
    assert len(site.public("FROM released.people_query")) == 4


@pytest.mark.slow
@LABELS
def test_from_a_release_to_its_report(site, prefect_server, browser, label):
    spec = spec_file(site, label, epsilon=100)
    assert "would spend ε=100" in site.cli("plan", spec)
    assert "Published people v1" in site.cli("release", spec, server=prefect_server)

    said = site.cli("evaluate", "people")
    assert all(words in said for words in ("worst pairs", "worst averages", "real average"))
    assert ("R²" in said, "AUC" in said) == (label == "age", label == "town")
    site.cli("export", "people", "rows.csv", "--rows", 50)
    assert len((site.folder / "rows.csv").read_text().splitlines()) == 51
    assert steward.risk("people", ["age", "town"], release="people", warehouse=site.path).groups

    with duckdb.connect(site.public_file, read_only=True) as public:
        cut = public.sql("FROM released.people_cut").df()
    mapped = diffgen.CutTransformer(cut, output="ordinal").fit_transform(with_towns())
    assert list(mapped) == [name for name in WITH_TOWNS if name != label]
    assert mapped.min().min() == 0

    site.cli("report", "people")
    page = local_page(browser, viewport={"width": 360, "height": 740})
    page.goto((site.folder / "people.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert set(WITH_TOWNS) <= set(page.locator(".card:has(.error) h3").all_text_contents())
    assert page.locator("#cross-tab td.number").count() >= 4
    for query in page.locator("pre:not(#ask-command)").all_text_contents():
        assert site.public(query)


@pytest.mark.slow
@pytest.mark.parametrize(("label", "bar"), [(None, "pair error"), ("age", "R²")])
def test_a_simulation_needs_no_classes(site, label, bar):
    site.sql("CREATE TABLE old AS FROM people")
    said = site.cli("plan", spec_file(site, label), "--simulate", "old")
    assert bar in said.partition("A bar")[2].splitlines()[0]
    assert ("guessing" in said, "AUC" in said) == (label is not None, False)


@pytest.mark.slow
def test_a_release_of_one_column(site):
    site.run(release_job(make_spec(label=None, columns={"age": COLUMNS["age"]})))
    assert steward.evaluate("people", warehouse=site.path)["pairs"] is None
    assert "real average" in site.cli("evaluate", "people")
    assert (
        "SQL to copy"
        in steward.report("people", site.folder / "p.html", warehouse=site.path).read_text()
    )
