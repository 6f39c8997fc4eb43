"""The Poisson likelihood, compiled."""

import numpy as np

from bayesridge.frequentist.families.base import LARGEST_ETA
from bayesridge.frequentist.families.loss_kernel import compiled_derivatives, compiled_loss
from bayesridge.ground.arrays import Array


@compiled_loss
def loss(table: Array, _: float, eta: Array, out: Array) -> None:
    for i in range(len(eta)):
        w, y = table[0, i], table[1, i]
        capped = min(eta[i], LARGEST_ETA)  # beyond the cap, the exponential goes on as its tangent
        out[i] = w * (np.exp(capped) * (1 + (eta[i] - capped)) - y * eta[i])


@compiled_derivatives
def derivatives(table: Array, _: float, eta: Array, score: Array, information: Array) -> None:
    for i in range(len(eta)):
        w, y = table[0, i], table[1, i]
        mean = np.exp(min(eta[i], LARGEST_ETA))
        score[i], information[i] = w * (y - mean), w * mean
