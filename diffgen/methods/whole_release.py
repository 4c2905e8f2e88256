"""Draw a release, and then check its synthetic rows against the source."""

from diffgen.methods.link_check import check_links
from diffgen.methods.releasing import draw_tables, links_cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.mechanisms import Meter
from diffgen.results.release import Release
from diffgen.spec import Spec


def draw_release(spec: Spec, counter: Counter) -> Release:
    meter = Meter(spec.cost, spec.unit.max_rows, spec.delta)
    checking = meter.set_aside(cost) if (cost := links_cost(spec)) else None
    release = Release(spec, draw_tables(spec, counter, meter), ())
    if checking:
        release.near_pairs = check_links(release, counter, checking)
    release.steps = tuple(meter.steps)
    return release
