"""The mean response averaged over the distribution of pooled levels' effects."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from bayesridge.ground.arrays import Array
from bayesridge.linear.random_terms import RandomDesign

_SOBOL = 6  # as a power of 2


class Nodes(NamedTuple):
    """Standard normal points, each with a row for every block of η or one for all; and weights."""

    points: Array
    weights: Array

    def average(self, mean: Callable[[Array], Array], eta: Array, sd: Array) -> Array:
        """``eta`` has the blocks first. ``sd`` is that of each row's summed effects."""
        shape = (-1,) + (1,) * (eta.ndim - 1)
        terms = (w * mean(eta + z.reshape(shape) * sd) for z, w in zip(*self, strict=True))
        return sum(terms, np.zeros(1))


def nodes_for(sd: Array, independent: int) -> Nodes:
    """For effects of about these sds, in so many ``independent`` blocks."""
    largest = float(np.quantile(sd, 0.99))
    return _nodes(0 if not largest else min(int(5 + 7 * largest), 40), independent)


@cache
def _nodes(count: int, independent: int) -> Nodes:
    if not count:
        return Nodes(np.zeros((1, 1)), np.ones(1))
    if independent == 1:
        points, weights = scipy.special.roots_hermitenorm(count)
        return Nodes(points[:, None], weights / weights.sum())
    points = scipy.special.ndtri(scipy.stats.qmc.Sobol(independent, seed=0).random_base2(_SOBOL))
    return Nodes(
        (points - points.mean(axis=0)) / points.std(axis=0), np.full(len(points), 2.0**-_SOBOL)
    )


def level_sds(Z: RandomDesign, cholesky: Array) -> Array:
    """Of each row's summed effects. ``cholesky`` is ``RandomDesign``'s, with any axis of draws."""
    values = np.hstack([np.empty((Z.rows, 0)), *(term.values for term in Z.factors.terms)])
    count = values.shape[1]
    return np.linalg.norm(np.tensordot(values, cholesky[:count, :count], 1), axis=1)
