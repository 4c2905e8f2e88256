"""A query: one table of noisy counts, or of a number's noisy sum and mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from diffgen.errors import UsageError
from diffgen.methods.query import Query
from diffgen.privacy.budget import Cost
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec
from flows.run.arguments import AnySpec, as_spec
from flows.run.jobs.counting import CountingData, CountingJob
from flows.run.jobs.job import HIDDEN
from warehouse.releases.output import Output, of_answer


def query_job(
    spec: AnySpec,
    by: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    sum: str | None = None,
) -> "QueryJob":
    spec = as_spec(spec).root_alone().without_delta()
    if not by and sum is None:
        raise UsageError("Name the columns to count --by, or a number to --sum, or both.")
    query = Query.parse(
        spec.domain, by or (), [where] if isinstance(where, str) else where or (), sum
    )
    summed = (query.summed.column,) if query.summed else ()
    return QueryJob(spec.with_domain(replace(spec.domain, summed=summed)), query)


@dataclass(frozen=True)
class QueryJob(CountingJob):
    """The job that answers one question with pure ε. The same question again is free."""

    kind = command = "query"
    name_suffix = "_query"
    reuses_answers = True

    query: Query

    @property
    def method(self) -> str:
        return "laplace"

    @property
    def request(self) -> str:
        return self.query.describe(self.spec.domain)

    @property
    def identity(self) -> object:
        return [[axis.column, axis.groups] for axis in self.query.where]

    def measure(self, spec: Spec, data: CountingData) -> Output:
        meter = Meter(Cost(spec.epsilon))
        measured = self.query.measure(spec.table, data.counter, meter)
        return of_answer(spec.table, measured, meter.steps)

    @classmethod
    def redact(cls, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """A filter names values of a spec that may never be published."""
        return super().redact(parameters) | ({"where": HIDDEN} if parameters.get("where") else {})
