"""The estimator that turns each method's measurements into rows."""

from collections.abc import Mapping
from typing import Any

from diffgen.model.interface import Estimator
from diffgen.model.loglinear.estimator import LogLinearEstimator
from diffgen.model.uniform_cut import UniformCutEstimator

ESTIMATORS: Mapping[str, Estimator[Any]] = {
    "adaptive": LogLinearEstimator(),
    "paper": UniformCutEstimator(),
}
