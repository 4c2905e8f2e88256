"""Names for the kinds of NumPy array that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
# Single precision, in which the model is fitted.
Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]
# A table of leaf codes: a line for each row, and a column for each column of its domain.
Codes = NDArray[np.int16]
