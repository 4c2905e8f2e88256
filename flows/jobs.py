"""The three things that spend budget: a release, a query and a tree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from diffgen.methods.trees.settings import TreeSettings
from diffgen.spec import Spec

if TYPE_CHECKING:
    from diffgen.privacy.counting import Counter
    from warehouse.releases.output import Output
    from warehouse.sources.cell_sql import SourceColumn

    Types = Mapping[str, SourceColumn] | None


@dataclass(frozen=True)
class Job:
    """`request` is what was asked beyond the spec, in words that may be published."""

    spec: Spec
    kind: str
    method: str
    request: str | None
    draw: Callable[["Counter", "Types"], "Output"]
    identity: object = None

    @property
    def name(self) -> str:
        return self.spec.name if self.kind == "release" else f"{self.spec.name}_{self.kind}"


def release_job(spec: Spec) -> Job:
    def draw(counter: "Counter", types: "Types") -> "Output":
        from diffgen.methods.releasing import draw_tables
        from diffgen.results.release import Release
        from warehouse.releases.output import of_release

        return of_release(Release(spec, *draw_tables(spec, counter)), types)

    return Job(spec, "release", spec.method, None, draw)


def query_job(spec: Spec, by: str, filters: Sequence[str]) -> Job:
    from diffgen.methods.query import Query

    query = Query.parse(spec.domain, by, filters)

    def draw(counter: "Counter", _: "Types") -> "Output":
        from diffgen.privacy.mechanisms import Meter
        from warehouse.releases.output import of_answer

        meter = Meter(spec.cost, spec.unit.max_rows)
        return of_answer(spec, query.run(spec.domain, counter, meter), meter.steps)

    identity = [[axis.column, axis.groups] for axis in query.where]
    return Job(spec, "query", "laplace", query.describe(spec.domain), draw, identity)


def tree_job(spec: Spec, settings: TreeSettings) -> Job:
    settings.check(spec)

    def draw(counter: "Counter", _: "Types") -> "Output":
        from diffgen.methods.trees.growth import grow_tree
        from diffgen.privacy.mechanisms import Meter
        from warehouse.releases.output import of_tree

        meter = Meter(spec.cost, spec.unit.max_rows)
        return of_tree(spec, grow_tree(spec, counter, meter, settings), meter.steps)

    request = f"depth {settings.depth}, by {settings.score}"
    request += f", at most {settings.max_size} rows" if settings.max_size else ""
    return Job(spec, "tree", settings.algorithm, request, draw, settings.algorithm)
