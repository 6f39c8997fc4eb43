"""The gamma likelihood of one row, with shape k, compiled."""

import numpy as np

from bayesridge.frequentist.families.base import LARGEST_ETA
from bayesridge.frequentist.families.loss_kernel import compiled_derivatives, compiled_loss


@compiled_loss
def loss(y: float, eta: float, k: float) -> float:
    excess = np.log(y) - eta
    return k * (np.exp(min(excess, LARGEST_ETA)) - 1 - excess)


@compiled_derivatives
def derivatives(y: float, eta: float, k: float) -> tuple[float, float]:
    curvature = k * np.exp(min(np.log(y) - eta, LARGEST_ETA))
    return curvature - k, curvature
