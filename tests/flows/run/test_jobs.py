"""The `Job` interface: a new kind needs one module, and each kind hides its own parameters."""

import sys
from pathlib import Path

import pytest

from diffgen.errors import BudgetError
from flows import steward
from flows.run import jobs
from flows.run.messages import how_to_decide
from tests.support import as_receipt, make_spec

FIFTH_KIND = """
from dataclasses import dataclass

from diffgen.methods.query import Query
from diffgen.privacy.budget import Cost
from diffgen.privacy.meter import Meter
from flows.run.jobs.counting import CountingJob
from warehouse.releases.output import of_answer


def classes_job(spec):
    return ClassesJob(spec)


@dataclass(frozen=True)
class ClassesJob(CountingJob):
    kind = command = "classes"
    name_suffix = "_query_classes"
    method = "laplace"

    def measure(self, spec, data):
        meter = Meter(Cost(spec.epsilon))
        query = Query.parse(spec.domain, [spec.label], [], None)
        return of_answer(spec.table, query.measure(spec.table, data.counter, meter), meter.steps)

    @classmethod
    def how_to_review(cls, name, version):
        return "Count the classes"
"""


@pytest.fixture
def _fifth_kind(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("jobs")
    (folder / "classes.py").write_text(FIFTH_KIND)
    monkeypatch.setattr(jobs, "__path__", [*jobs.__path__, str(folder)])
    yield
    sys.modules.pop("flows.run.jobs.classes", None)


@pytest.mark.usefixtures("_fifth_kind")
def test_one_module_adds_a_kind_that_is_charged_held_and_published(site):
    job = jobs.classes_job(make_spec(epsilon=6, approval="required"))
    assert how_to_decide(as_receipt(site.run(job, key="k"))).startswith("Count the classes, then")
    steward.approve(job.name, by="o", warehouse=site.path)
    again = site.run(job, key="k")
    assert (again["kind"], again["status"], again["charged"]) == ("classes", "published", False)
    counted = site.public("SELECT rich FROM released.people_query_classes ORDER BY rich")
    assert [row["rich"] for row in counted] == ["no", "yes"]
    with pytest.raises(BudgetError):
        site.run(job)
    assert (site.charges(), site.problems()) == (["6"], [])


ADDRESS = "postgresql://user:secret@db/clinic"


@pytest.mark.parametrize(
    ("kind", "given", "shown"),
    [
        ("release", {"spec": Path("a.yaml"), "key": None, "period": "2024"}, {}),
        ("release", {"spec": make_spec(), "key": "k"}, {"spec": "<Spec>", "key": "<hidden>"}),
        ("tree", {"spec": {"a": 1}, "key": "", "depth": 2}, {"spec": "<dict>", "key": "<hidden>"}),
        ("query", {"spec": "a.yaml", "by": "job", "where": ()}, {}),
        ("query", {"key": "k", "where": ["job=cook"]}, {"key": "<hidden>", "where": "<hidden>"}),
        ("discovery", {"table": "t", "postgres": "CLINIC", "partial": "a.yaml"}, {}),
        ("discovery", {"table": ADDRESS, "key": "k"}, {"table": "<hidden>", "key": "<hidden>"}),
        ("discovery", {"table": "t", "postgres": ADDRESS}, {"postgres": "<hidden>"}),
        ("discovery", {"table": [1], "partial": {}}, {"table": "<list>", "partial": "<dict>"}),
    ],
)
def test_what_prefects_server_is_shown(kind, given, shown):
    before = dict(given)
    assert jobs.job_class(kind).redact(given) == before | shown
    assert given == before
