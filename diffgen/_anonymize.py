"""Release a DataFrame in memory."""

import pandas as pd

from diffgen._domain.spec import Spec
from diffgen._metered.frame import FrameCounter
from diffgen._metered.methods import draw_tables
from diffgen._noisy.release import Release
from diffgen.errors import UsageError


def anonymize(frame: pd.DataFrame, spec: Spec) -> Release:
    """Spend `spec.epsilon` on the whole frame, whatever the spec's `source` and `period` say.

    No ledger records it. Each call spends that ε again, and keeping count is up to you.
    """
    if not isinstance(spec, Spec):
        raise UsageError("Expected a Spec. Build one with diffgen.Spec.from_file(path).")
    spec._require_reviewed()
    return Release(spec, *draw_tables(spec, FrameCounter.of(frame, spec)))
