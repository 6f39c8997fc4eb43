"""The ordinal likelihood on its stacked rows, compiled."""

import numpy as np

from bayesridge.frequentist.families.base import LARGEST_ETA
from bayesridge.frequentist.families.loss_kernel import compiled_derivatives, compiled_loss
from bayesridge.frequentist.families.ordinal import CROSSED, FIRM, LEAST_GAP
from bayesridge.ground.arrays import Array
from bayesridge.linear.stacking import ABOVE, BETWEEN


@compiled_loss
def loss(table: Array, _: float, eta: Array, out: Array) -> None:
    for i in range(len(eta)):
        w, y = table[0, i], table[1, i]
        if y <= ABOVE:
            out[i] = w * np.logaddexp(0.0, -eta[i] if y == ABOVE else eta[i])
        elif y == BETWEEN:
            out[i] = w * (-np.log(-np.expm1(-eta[i])) if eta[i] > LEAST_GAP else CROSSED)
        else:
            out[i] = 0


@compiled_derivatives
def derivatives(table: Array, _: float, eta: Array, score: Array, information: Array) -> None:
    for i in range(len(eta)):
        w, y = table[0, i], table[1, i]
        score[i] = information[i] = 0
        if y <= ABOVE:
            sign = 2 * y - 1
            odds = np.exp(min(sign * eta[i], LARGEST_ETA))
            score[i], information[i] = w * sign / (1 + odds), w * odds / (1 + odds) ** 2
        elif y == BETWEEN and eta[i] > LEAST_GAP:
            slope = 1 / np.expm1(min(eta[i], LARGEST_ETA))
            score[i], information[i] = w * slope, w * slope * (1 + slope)
        elif y == BETWEEN:
            score[i], information[i] = w * FIRM * (0.01 - 2 * eta[i]), w * FIRM
