"""Great Expectations works without its other backends, which stay there for everything else."""

import subprocess
import sys

import pytest

from tests.support import ROOT

PROGRAM = """
import sys
import flows
import pandas as pd
from flows.cli.slow_imports import load_great_expectations
from expectations.summaries import validate
from expectations.verdicts import none_of

load_great_expectations()
frame = pd.DataFrame({"subject": ["a", "b"], "faults": [0, 1]})
(verdict,) = validate("suite", frame, {"none": none_of("faults")})
print("sqlalchemy" in sys.modules, verdict)
import sqlalchemy
"""


@pytest.mark.slow
def test_in_a_new_interpreter():
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=ROOT, text=True)
    assert said.startswith("False")
    assert "('b',)" in said
