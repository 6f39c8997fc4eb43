"""The gamma likelihood with shape k, compiled."""

import numpy as np

from bayesridge.frequentist.families.base import LARGEST_ETA
from bayesridge.frequentist.families.loss_kernel import compiled_derivatives, compiled_loss
from bayesridge.ground.arrays import Array


@compiled_loss
def loss(table: Array, k: float, eta: Array, out: Array) -> None:
    for i in range(len(eta)):
        w, y = table[0, i], table[1, i]
        excess = np.log(y) - eta[i]
        out[i] = w * k * (np.exp(min(excess, LARGEST_ETA)) - 1 - excess)


@compiled_derivatives
def derivatives(table: Array, k: float, eta: Array, score: Array, information: Array) -> None:
    for i in range(len(eta)):
        w, y = table[0, i], table[1, i]
        information[i] = w * k * np.exp(min(np.log(y) - eta[i], LARGEST_ETA))
        score[i] = information[i] - w * k
