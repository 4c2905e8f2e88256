"""A tree: a private decision tree that predicts a spec's label."""

from dataclasses import dataclass, replace

from diffgen.methods.trees.growth import grow_tree
from diffgen.methods.trees.settings import TreeSettings
from diffgen.privacy.budget import Cost
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec
from flows.run.arguments import AnySpec, as_spec
from flows.run.jobs.counting import CountingData, CountingJob
from warehouse.releases.output import Output, of_tree


def tree_job(spec: AnySpec, settings: TreeSettings) -> "TreeJob":
    spec = as_spec(spec).root_alone().without_delta()
    spec = spec.with_domain(replace(spec.domain, summed=()))
    settings.check(spec.name, spec.table)
    return TreeJob(spec, settings)


@dataclass(frozen=True)
class TreeJob(CountingJob):
    """The job that grows one tree with pure ε, and publishes its rules, drawing and SQL."""

    kind = command = "tree"
    name_suffix = "_tree"

    settings: TreeSettings

    @property
    def method(self) -> str:
        return self.settings.algorithm

    @property
    def request(self) -> str:
        settings = self.settings
        bound = f", at most {settings.max_size} rows" if settings.max_size else ""
        return f"depth {settings.depth}, by {settings.score}{bound}"

    @property
    def identity(self) -> object:
        return self.settings.algorithm

    def measure(self, spec: Spec, data: CountingData) -> Output:
        meter = Meter(Cost(spec.epsilon))
        tree = grow_tree(spec.table, data.counter, meter, self.settings)
        return of_tree(spec.name, spec.table, tree, meter.steps)
