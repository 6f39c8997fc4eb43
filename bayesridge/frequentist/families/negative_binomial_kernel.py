"""The negative binomial likelihood of one row, with dispersion k, compiled."""

import numpy as np

from bayesridge.frequentist.families.base import LARGEST_ETA
from bayesridge.frequentist.families.loss_kernel import compiled_derivatives, compiled_loss


@compiled_loss
def loss(y: float, eta: float, k: float) -> float:
    return (y + k) * np.logaddexp(0.0, eta - np.log(k)) - y * eta


@compiled_derivatives
def derivatives(y: float, eta: float, k: float) -> tuple[float, float]:
    mean = np.exp(min(eta, LARGEST_ETA))
    share = k / (k + mean)
    return (y - mean) * share, (1 + y / k) * mean * share**2
