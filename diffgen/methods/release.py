"""Draw a whole release: measure its marginals, and check its synthetic rows against the source."""

from collections.abc import Mapping

import pandas as pd

from diffgen.errors import UsageError
from diffgen.measurements.records import Distance, Measurements
from diffgen.methods.link_check import check_links
from diffgen.methods.release_steps import distance_cost, links_cost, measure_tables, step_prefix
from diffgen.methods.row_distance import measure_distance
from diffgen.methods.table_shares import with_shares
from diffgen.model.estimators import ESTIMATORS
from diffgen.privacy.budget import Cost, release_budget, with_budget
from diffgen.privacy.counting import Counter
from diffgen.privacy.families import family_counters
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec
from diffgen.spec.public_tables import with_public_keys
from diffgen.synthesis.family_sampler import TableModels
from diffgen.synthesis.release import Release


def anonymize(frame: pd.DataFrame | Mapping[str, pd.DataFrame], spec: Spec) -> Release:
    """Spend `spec.epsilon` on the whole frame, whatever the spec's `source` and `period` say.

    Related tables come in a dict, each under the name of its source. So may a single one.
    With `series`, it spends one release's part. No ledger records it. Each call spends that again,
    and keeping count is up to you.
    """
    if not isinstance(spec, Spec):
        raise UsageError("Expected a Spec. Build one with diffgen.Spec.from_file(path).")
    spec.require_reviewed()
    frames = frame if isinstance(frame, Mapping) else {spec.source: frame}
    stated = (spec.document.public_tables or {}).items()
    public = {name: _frame_of(frames, keys.source or name, name).copy() for name, keys in stated}
    spec = with_public_keys(spec, public)
    private = [_frame_of(frames, own.source, own.table.name) for own in spec.table_specs]
    release = draw_release(spec, *family_counters(private, spec.schema))
    release.public_tables = public
    return release


def _frame_of(frames: Mapping[str, pd.DataFrame], source: str, name: str) -> pd.DataFrame:
    if (frame := frames.get(source, frames.get(name))) is None:
        raise UsageError(f"Expected a DataFrame for each table, in a dict that has {source!r}.")
    if not isinstance(frame, pd.DataFrame):
        raise UsageError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
    return frame


def draw_release(spec: Spec, *counters: Counter) -> Release:
    """Spend one release's budget on the rows that the counters hold, one for each table."""
    single = with_budget(spec, budget := release_budget(spec))
    meter, specs = Meter(budget, delta=single.delta), with_shares(single)

    def aside(own: Spec, cost: Cost) -> Meter | None:
        return meter.labelled(step_prefix(own)).set_aside(cost) if cost else None

    checking = aside(spec, links_cost(specs[0]))
    sizing = [aside(own, distance_cost(own)) for own in specs]
    models = TableModels(spec.schema, ESTIMATORS[spec.method], Measurements())
    release = Release(spec, measure_tables(single, counters, meter, models), ())
    # The parents' models are fitted already.
    release.models = models
    if checking:
        codes = release.first_chunk.rows.codes
        near = check_links(spec.table, codes, release.total, counters[0], checking, release.sizes)
        release.checked_pairs = {release.estimator.revision: near}
    release.distance, *below = (
        measure_distance(release, counter, paying, position)
        if paying
        else Distance(release.estimator.revision)
        for position, (counter, paying) in enumerate(zip(counters, sizing, strict=True))
    )
    release.child_distances, release.steps = tuple(below), tuple(meter.steps)
    return release
