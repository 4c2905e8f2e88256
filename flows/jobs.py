"""The three things that spend budget: a release, a query and a tree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from diffgen._domain.spec import Spec
from diffgen._domain.tree_settings import TreeSettings

if TYPE_CHECKING:
    from diffgen._metered.counting import Counter
    from warehouse.encoding import SourceColumn
    from warehouse.publication import Publication

    Types = Mapping[str, SourceColumn] | None


@dataclass(frozen=True)
class Job:
    """`request` is what was asked beyond the spec, in words that may be published."""

    spec: Spec
    kind: str
    method: str
    request: str | None
    draw: Callable[["Counter", "Types"], "Publication"]
    identity: object = None

    @property
    def name(self) -> str:
        return self.spec.name if self.kind == "release" else f"{self.spec.name}_{self.kind}"


def release_job(spec: Spec) -> Job:
    def draw(counter: "Counter", types: "Types") -> "Publication":
        from diffgen._metered.methods import draw_tables
        from diffgen._noisy.release import Release
        from warehouse.publication import of_release

        return of_release(Release(spec, *draw_tables(spec, counter)), types)

    return Job(spec, "release", spec.method, None, draw)


def query_job(spec: Spec, by: str, filters: Sequence[str]) -> Job:
    from diffgen._domain.query import Query

    query = Query.parse(spec, by, filters)

    def draw(counter: "Counter", _: "Types") -> "Publication":
        from diffgen._metered.methods import draw_answer
        from warehouse.publication import of_answer

        return of_answer(spec, *draw_answer(spec, counter, query))

    identity = [[axis.column, axis.groups] for axis in query.where]
    return Job(spec, "query", "laplace", query.describe(spec), draw, identity)


def tree_job(spec: Spec, settings: TreeSettings) -> Job:
    settings.check(spec)

    def draw(counter: "Counter", _: "Types") -> "Publication":
        from diffgen._metered.mechanisms import Meter
        from diffgen._metered.tree_growth import grow_tree
        from warehouse.publication import of_tree

        meter = Meter(spec.epsilon, spec._max_rows)
        return of_tree(spec, grow_tree(spec, counter, meter, settings), meter.steps)

    request = f"depth {settings.depth}, by {settings.score}"
    request += f", at most {settings.max_size} rows" if settings.max_size else ""
    return Job(spec, "tree", settings.algorithm, request, draw, settings.algorithm)
