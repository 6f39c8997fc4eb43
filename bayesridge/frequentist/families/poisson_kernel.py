"""The Poisson likelihood of one row, compiled."""

import numpy as np

from bayesridge.frequentist.families.base import LARGEST_ETA
from bayesridge.frequentist.families.loss_kernel import compiled_derivatives, compiled_loss


@compiled_loss
def loss(y: float, eta: float, _: float) -> float:
    capped = min(eta, LARGEST_ETA)  # beyond the cap, the exponential goes on as its tangent
    return np.exp(capped) * (1 + (eta - capped)) - y * eta


@compiled_derivatives
def derivatives(y: float, eta: float, _: float) -> tuple[float, float]:
    mean = np.exp(min(eta, LARGEST_ETA))
    return y - mean, mean
