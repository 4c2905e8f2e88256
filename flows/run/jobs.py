"""What spends budget: a release, a query or a tree. `discovering.py` has the fourth kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from diffgen.errors import UsageError
from diffgen.methods.trees.settings import TreeSettings
from diffgen.spec import Spec
from diffgen.spec.partial import Partial
from flows.arguments import AnySpec, as_spec

if TYPE_CHECKING:
    from diffgen.methods.query import Query


@dataclass(frozen=True)
class Job:
    """`request` is what was asked beyond the spec, in words that may be published.

    `identity` has whatever else tells two requests apart.
    """

    spec: Spec
    kind: str
    method: str
    asked: "Query | TreeSettings | Partial | None" = None
    request: str | None = None
    identity: object = None

    @property
    def name(self) -> str:
        return published_name(self.spec, self.kind)


def published_name(spec: Spec, kind: str) -> str:
    """No spec's own name may hold `_query` or `_tree`, in any format."""
    endings = {"release": "", "discovery": "_query_domains"}
    return spec.name + endings.get(kind, f"_{kind}")


def release_job(spec: AnySpec) -> Job:
    spec = as_spec(spec)
    return Job(spec, "release", spec.method)


def query_job(
    spec: AnySpec,
    by: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    sum: str | None = None,
) -> Job:
    # It brings in pandas, which `diffgen plan` does without.
    from diffgen.methods.query import Query

    spec = as_spec(spec).without_delta()
    if not by and sum is None:
        raise UsageError("Name the columns to count --by, or a number to --sum, or both.")
    query = Query.parse(
        spec.domain, by or (), [where] if isinstance(where, str) else where or (), sum
    )
    summed = (query.summed.column,) if query.summed else ()
    spec = spec.with_domain(replace(spec.domain, summed=summed))
    identity = [[axis.column, axis.groups] for axis in query.where]
    return Job(spec, "query", "laplace", query, query.describe(spec.domain), identity)


def tree_job(spec: AnySpec, settings: TreeSettings) -> Job:
    spec = as_spec(spec).without_delta()
    spec = spec.with_domain(replace(spec.domain, summed=()))
    settings.check(spec.name, spec.table)
    request = f"depth {settings.depth}, by {settings.score}"
    request += f", at most {settings.max_size} rows" if settings.max_size else ""
    return Job(spec, "tree", settings.algorithm, settings, request, settings.algorithm)
