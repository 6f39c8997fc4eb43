"""Gibbs sampling of one coefficient at a time, compiled. It needs tall data and a known τ.

A pass over the coefficients costs p², where factoring costs p³/3. On columns that are not
collinear a few passes, each in a new random order, forget as much as one draw of all θ at once.
"""

from typing import Any

import numpy as np

from bayesridge.bayesian.samplers.gibbs_kernel import conjugate_sigma, record
from bayesridge.bayesian.samplers.state_kernel import SIGMA, TAU, Chain, Model, misfit
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import kernel
from bayesridge.ground.random_kernel import normal, uniform
from bayesridge.ground.vector_kernel import dot


@kernel
def sweep(
    model: Model,
    chain: Chain,
    redraw: Any,
    variances: Any,
    passes: int,
    order: Array,
    out: Array,
    rng: int,
) -> bool:
    """As ``gibbs_kernel.sweep``. ``order`` is any permutation of the coefficients."""
    theta, scales, pull, gram = chain.theta, chain.scales, chain.pull, chain.core
    p, scale = len(theta), model.hyperpriors[SIGMA]
    misfit(model, theta, chain.residual)
    rss = dot(chain.residual, chain.residual)
    for j in range(p):
        pull[j] = dot(model.columns[j], chain.residual)
    for draw in range(len(out)):
        for _ in range(passes):
            redraw(theta, chain.latent, model.constants, scales[TAU], 0.0, rng)
            variances(chain.latent, model.constants, scales[TAU], chain.v)
            if scale > 0:
                scales[SIGMA] = conjugate_sigma(rss, model.dof, scales[SIGMA], scale, rng)
            for i in range(p):
                pick = i + int(uniform(rng) * (p - i))
                j = order[pick]
                order[pick], order[i] = order[i], j
                restraint = scales[SIGMA] ** 2 / chain.v[j]
                precision = gram[j, j] + restraint
                step = (pull[j] - restraint * theta[j]) / precision
                step += scales[SIGMA] * normal(rng) / np.sqrt(precision)
                theta[j] += step
                rss += step * (step * gram[j, j] - 2 * pull[j])
                for k in range(p):
                    pull[k] -= step * gram[j, k]
        record(chain, out[draw])
    return True
