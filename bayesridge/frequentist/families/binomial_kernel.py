"""The binomial likelihood of one row, compiled."""

import numpy as np

from bayesridge.frequentist.families.loss_kernel import compiled_derivatives, compiled_loss


@compiled_loss
def loss(y: float, eta: float, _: float) -> float:
    return np.log1p(np.exp(-abs(eta))) + (1 - y if eta > 0 else -y) * eta


@compiled_derivatives
def derivatives(y: float, eta: float, _: float) -> tuple[float, float]:
    odds = np.exp(-abs(eta))
    likelier = 1 / (1 + odds)
    rarer = odds * likelier
    success, failure = (likelier, rarer) if eta > 0 else (rarer, likelier)
    return y * failure - (1 - y) * success, success * failure
