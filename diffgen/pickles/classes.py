"""What each class in an earlier pickle becomes today.

A class has either only moved, or changed its fields, or was part of a cache. One that has changed
is loaded as a stand-in, which turns into today's class when it gets its state.
"""

from importlib import import_module
from typing import Any

from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Measurement, Measurements, Total
from diffgen.schema.domain import Domain
from diffgen.schema.tables import Table
from diffgen.spec import Spec
from diffgen.synthesis.release import Release

# Today's module for each class that has only moved.
MOVED = {
    "anonymity.models": "AlphaKAnonymity CKSafety DistinctDiversity EntropyDiversity KAnonymity "
    "TCloseness",
    "measurements.noise": "Noise",
    "measurements.steps": "Step",
    "methods.trees.labels": "Classes",
    "methods.trees.tree": "Tree TreeNode",
    "schema.axes": "Axis",
    "schema.calendar": "Period Span",
    "schema.columns": "Column Scale",
    "schema.domain": "Domain",
    "schema.rules.conditions": "Compare IsNull Joined Listed Not Rule Term",
    "schema.rules.gaps": "Gap",
    "schema.taxonomy": "Taxonomy",
    "spec.document": "Bands ColumnKeys Document PeriodKeys Person Read Schedule",
    "synthesis.legend": "Legend",
    "synthesis.links": "Link",
    "synthesis.transformer": "CutTransformer",
}
# These were cached by a release, a domain or a column, or are now read from the spec's keys.
DROPPED = (
    "Agreement Bound Conditional Constraint Factor Guard Judge Matcher Model Node Restriction "
    "RowSource Rows Rulebook Unit Whole rows_from_cut"
)
# The estimators that gave format 2's verdicts. Those hold for no other.
LOG_LINEAR_REVISION, CUT_REVISION = "log-linear 1", "uniform within the cut 1"


def todays_class(name: str) -> type:
    if name in _CHANGED:
        return _CHANGED[name]
    if name in DROPPED.split():
        return _Dropped
    for module, names in MOVED.items():
        if name in names.split():
            found: type = getattr(import_module(f"diffgen.{module}"), name)
            return found
    raise AttributeError(name)


class _Dropped:
    """Takes any state, and lets it go."""

    def __setstate__(self, state: object) -> None:
        pass

    def sample(self) -> None:
        """Format 2 pickled this method of its model, and a pickle looks a method up by name."""


class _Clip:
    """The one range that format 2 held a sum's values to: `low`, `high` and `unit`."""


class _Measurement:
    """It had bare axes, and format 1 gave its noise as a Laplace `scale`."""

    def on(self, table: Table) -> Measurement:
        old = vars(self)
        noise = old["noise"] if "noise" in old else Noise(old["scale"])
        counted = Measurement(old["role"], table.marginal(old["axes"]), old["counts"], noise)
        if "sums" not in old:
            return counted
        if "clip" in old:
            return Total.of_format_2(counted, old["sums"], old["sum_noise"], **vars(old["clip"]))
        sums = {name: old[name] for name in ("sums", "margins", "lows", "highs", "unseen_rows")}
        return Total(**vars(counted), **sums)


class _Spec:
    """Format 1's had bare columns. `Spec` itself reads the state of format 2."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        state |= {"domain": Domain(state.pop("_columns")), "document": state.pop("_keys")}
        _become(self, Spec).__setstate__(state)


class _Release:
    """Its fitted model was only a cache. Today's is fitted to the same counts when it is needed."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        spec, old = state["spec"], state.get("measurements") or state["_tables"]
        release = _become(self, Release)
        vars(release).update(
            spec=spec,
            measurements=Measurements(found.on(spec.table) for found in old),
            steps=state["steps"],
            row_order=state["row_order"] if "row_order" in state else state["_shuffle"],
            checked_pairs={LOG_LINEAR_REVISION: state.get("near_pairs", frozenset())},
            distance=None,
            child_distances=(),
            public_tables={},
        )
        if "verdicts" in state and release.estimator.revision in (
            LOG_LINEAR_REVISION,
            CUT_REVISION,
        ):
            vars(self)["link_verdicts"] = state["verdicts"]


def _become(instance: object, todays: type) -> Any:
    instance.__class__ = todays
    return instance


_CHANGED: dict[str, type] = {
    "Clip": _Clip,
    "Measurement": _Measurement,
    "NoisyTable": _Measurement,
    "Release": _Release,
    "Spec": _Spec,
    "Total": _Measurement,
}
