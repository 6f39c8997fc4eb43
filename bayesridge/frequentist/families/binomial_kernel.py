"""The binomial likelihood, compiled."""

import numpy as np

from bayesridge.frequentist.families.loss_kernel import compiled_derivatives, compiled_loss
from bayesridge.ground.arrays import Array


@compiled_loss
def loss(table: Array, _: float, eta: Array, out: Array) -> None:
    for i in range(len(eta)):
        w, y = table[0, i], table[1, i]
        out[i] = w * (np.log1p(np.exp(-abs(eta[i]))) + (1 - y if eta[i] > 0 else -y) * eta[i])


@compiled_derivatives
def derivatives(table: Array, _: float, eta: Array, score: Array, information: Array) -> None:
    for i in range(len(eta)):
        w, y = table[0, i], table[1, i]
        odds = np.exp(-abs(eta[i]))
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        success, failure = (likelier, rarer) if eta[i] > 0 else (rarer, likelier)
        score[i], information[i] = w * (y * failure - (1 - y) * success), w * success * failure
