"""Draw a whole release: measure its marginals, and check its synthetic rows against the source."""

from collections.abc import Mapping

import pandas as pd

from diffgen.errors import UsageError
from diffgen.measurements.records import Distance
from diffgen.methods.link_check import check_links
from diffgen.methods.release_steps import distance_cost, links_cost, measure_table
from diffgen.methods.row_distance import measure_distance
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec
from diffgen.synthesis.release import Release


def anonymize(frame: pd.DataFrame | Mapping[str, pd.DataFrame], spec: Spec) -> Release:
    """Spend `spec.epsilon` on the whole frame, whatever the spec's `source` and `period` say.

    The frame may come in a dict, under the name of its source.
    No ledger records it. Each call spends that ε again, and keeping count is up to you.
    """
    if not isinstance(spec, Spec):
        raise UsageError("Expected a Spec. Build one with diffgen.Spec.from_file(path).")
    spec.require_reviewed()
    if isinstance(frame, Mapping):
        if spec.source not in frame:
            raise UsageError(f"Expected a DataFrame, or a dict that has one under {spec.source!r}.")
        frame = frame[spec.source]
    return draw_release(spec, FrameCounter.of(frame, spec.schema))


def draw_release(spec: Spec, counter: Counter) -> Release:
    """Spend the spec's whole budget on the rows that the counter holds."""
    meter = Meter(Cost(spec.epsilon), delta=spec.delta)
    checking = meter.set_aside(cost) if (cost := links_cost(spec)) else None
    sizing = meter.set_aside(cost) if (cost := distance_cost(spec)) else None
    release = Release(spec, measure_table(spec, counter, meter), ())
    if checking:
        codes = release.first_chunk.rows.codes
        near = check_links(spec.table, codes, release.total, counter, checking, release.sizes)
        release.checked_pairs = {release.estimator.revision: near}
    unmeasured = Distance(release.estimator.revision)
    release.distance = measure_distance(release, counter, sizing) if sizing else unmeasured
    release.steps = tuple(meter.steps)
    return release
