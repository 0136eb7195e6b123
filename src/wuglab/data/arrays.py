"""Array types, and the codes that stand for a trial's label."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

# A label is the category's position in the space, or one of these.
UNLABELED = -1
FROZEN = -2  # a probe: predicted, and nothing is learned
NO_RESPONSE = -1

# Distances this close are equal, so that a change of units cannot break a tie by rounding.
SAME_DISTANCE = 1e-9
