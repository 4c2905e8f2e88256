"""Release a DataFrame in memory."""

import pandas as pd

from diffgen.errors import UsageError
from diffgen.methods.whole_release import draw_release
from diffgen.privacy.frame import FrameCounter
from diffgen.results.release import Release
from diffgen.spec import Spec


def anonymize(frame: pd.DataFrame, spec: Spec) -> Release:
    """Spend `spec.epsilon` on the whole frame, whatever the spec's `source` and `period` say.

    No ledger records it. Each call spends that ε again, and keeping count is up to you.
    """
    if not isinstance(spec, Spec):
        raise UsageError("Expected a Spec. Build one with diffgen.Spec.from_file(path).")
    spec.require_reviewed()
    return draw_release(spec, FrameCounter.of(frame, spec.domain))
