"""A cheap way to move the latent variables on wide data, compiled.

The symbols are those of ``state_kernel.py``.
"""

from typing import Any

import numpy as np

from bayesridge.bayesian.samplers.state_kernel import SIGMA, TAU, Chain, Model
from bayesridge.ground.compiled import inner
from bayesridge.ground.random_kernel import normal
from bayesridge.ground.vector_kernel import dot, subtract


@inner
def stir(model: Model, chain: Chain, redraw: Any, variances: Any, rng: int) -> None:
    """Redraw the latent variables, and then one θⱼ at a time, keeping the residual up to date.

    It costs m·p, where finding L costs m²·p.
    """
    theta, residual, sigma, tau = (
        chain.theta,
        chain.residual,
        chain.scales[SIGMA],
        chain.scales[TAU],
    )
    redraw(theta, chain.latent, model.constants, tau, 0.0, rng)
    variances(chain.latent, model.constants, tau, chain.v)
    gain, drift = chain.v, chain.pull  # found first, so that a step need not wait for them
    for j in range(len(theta)):
        drift[j] = normal(rng)
    for j in range(len(theta)):
        restraint = sigma * sigma / chain.v[j]
        gain[j] = 1 / (model.squares[j] + restraint)
        drift[j] = sigma * np.sqrt(gain[j]) * drift[j] - gain[j] * restraint * theta[j]
    for j in range(len(theta)):
        step = drift[j] + gain[j] * dot(model.columns[j], residual)
        theta[j] += step
        subtract(residual, step, model.columns[j])
