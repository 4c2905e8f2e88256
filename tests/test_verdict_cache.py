"""The cache of verdicts must never answer for a question that it was not asked."""

import pandas as pd

from expectations.summaries import validate
from expectations.verdicts import equal, none_of
from tests import verdict_cache


def test_only_a_repeat_is_answered_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(verdict_cache.FOLDER_VARIABLE, str(tmp_path))

    def failing(check, a, b):
        frame = pd.DataFrame({"subject": ["x", "y"], "a": a, "b": b})
        (verdict,) = validate("suite", frame, {"words": check})
        return verdict.failing, len(list(tmp_path.iterdir()))

    assert failing(none_of("a"), [0, 0], [0, 1]) == ((), 1)
    assert failing(none_of("a"), [0, 0], [1, 1]) == ((), 1)
    assert failing(none_of("a"), [1, 0], [0, 1]) == (("x",), 2)
    assert failing(none_of("b"), [1, 0], [0, 1]) == (("y",), 3)
    assert failing(equal("a", "b"), [0, 1], [0, 1]) == ((), 4)
    assert failing(equal("a", "b"), [0, 1], [0, 0]) == (("y",), 5)
