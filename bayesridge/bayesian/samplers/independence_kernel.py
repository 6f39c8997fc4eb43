"""The loop of ``independence.py``, compiled."""

from typing import Any

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.priors.mixture_kernel import HalfT
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import kernel


@kernel
def choose(
    thetas: Array,
    log_weights: Array,
    latent: Array,
    constants: Array,
    tau_prior: HalfT,
    redraw: Any,
    variances: Any,
    held: Array,
    taus: Array,
    rng: Generator,
) -> None:
    """Write which proposal the chain holds after each step, and its τ. It starts at the first.

    A log weight is the log-likelihood less the proposal's log density.
    """
    v = np.empty(thetas.shape[1])
    for new in range(1, len(thetas)):
        old = held[new - 1]
        taus[new] = redraw(thetas[old], latent, constants, taus[new - 1], tau_prior, rng)
        variances(latent, constants, taus[new], v)
        gain = log_weights[new] - log_weights[old]
        for j in range(len(v)):
            gain -= (thetas[new, j] ** 2 - thetas[old, j] ** 2) / (2 * v[j])
        held[new] = new if gain > -rng.standard_exponential() else old
