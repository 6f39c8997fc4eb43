"""The negative binomial likelihood with dispersion k, compiled."""

import numpy as np

from bayesridge.frequentist.families.base import LARGEST_ETA
from bayesridge.frequentist.families.loss_kernel import compiled_derivatives, compiled_loss
from bayesridge.ground.arrays import Array


@compiled_loss
def loss(table: Array, k: float, eta: Array, out: Array) -> None:
    for i in range(len(eta)):
        w, y = table[0, i], table[1, i]
        out[i] = w * ((y + k) * np.logaddexp(0.0, eta[i] - np.log(k)) - y * eta[i])


@compiled_derivatives
def derivatives(table: Array, k: float, eta: Array, score: Array, information: Array) -> None:
    for i in range(len(eta)):
        w, y = table[0, i], table[1, i]
        mean = np.exp(min(eta[i], LARGEST_ETA))
        share = k / (k + mean)
        score[i], information[i] = w * (y - mean) * share, w * (1 + y / k) * mean * share**2
