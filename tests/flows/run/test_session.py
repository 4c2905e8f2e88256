"""What a session refuses, whichever flow, task or command opened it."""

import pytest

from diffgen.errors import SpecError


def test_an_unreviewed_draft_is_not_released(site):
    with pytest.raises(SpecError, match=r"unreviewed draft.*No ε was spent"):
        site.release(reviewed=False)
    assert site.charges() == []
