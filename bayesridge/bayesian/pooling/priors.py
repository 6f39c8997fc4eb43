"""The priors of the random terms' scales.

Each sd is half Student-t. Its scale is the sd at which the term alone would account for y's spread,
or for a spread of 1 on a link's scale. Each correlation matrix is uniform, which is LKJ(1).
"""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.random_terms import RandomDesign

# A smooth's prior variance is nearly all in its first bend. Several bends need a far larger sd.
_FOR_BENDS = 10.0


def sd_scales(pooling: Pooling, y_sd: float) -> Array:
    is_smooth = np.arange(len(pooling.units)) >= len(pooling.Z.factors.lengths)
    return y_sd / pooling.units * np.where(is_smooth, _FOR_BENDS, 1)


def partial_shapes(Z: RandomDesign) -> Array:
    """Under LKJ(1), each (1 + partial correlation)/2 is Beta(a, a). These are the a."""
    ends = {j: run.stop for run in Z.runs for j in range(run.start, run.stop)}
    return np.array([(ends[j] - j) / 2 for _, j in Z.pairs])
