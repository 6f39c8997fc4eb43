"""Gibbs sampling of one coefficient at a time, compiled. It needs tall data and a known τ.

A pass over the coefficients costs p², where factoring costs p³/3. On columns that are not
collinear a few passes, each in a new random order, forget as much as one draw of all θ at once.
Each step is correlated negatively with the last (Adler 1981), which makes them forget faster.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.samplers.gibbs_kernel import conjugate_sigma, record
from bayesridge.bayesian.samplers.state_kernel import SIGMA, TAU, Chain, Model, misfit
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import dot, project

OVERSHOOT = 0.5


@inner
def _step(chain: Chain, j: int, pull: float, rng: Generator) -> tuple[float, float]:
    """Move θⱼ. Returns by how much, and what that adds to the RSS."""
    sigma, own = chain.scales[SIGMA], chain.core[j, j]
    restraint = sigma * sigma / chain.v[j]
    variance = 1 / (own + restraint)  # in units of σ²
    step = (1 + OVERSHOOT) * variance * (pull - restraint * chain.theta[j])
    step += sigma * np.sqrt((1 - OVERSHOOT**2) * variance) * rng.standard_normal()
    chain.theta[j] += step
    return step, step * (step * own - 2 * pull)


@inner
def _one_pass(chain: Chain, order: Array, rng: Generator) -> float:
    """Returns what it adds to the RSS. The pulls follow four steps at once, to spare the memory."""
    pull, gram, steps, p, total = chain.pull, chain.core, chain.x, len(order), 0.0
    for i in range(p):
        pick = i + int(rng.random() * (p - i))
        order[pick], order[i] = order[i], order[pick]
    for first in range(0, p, 4):
        for i in range(4):
            steps[i] = 0.0
            if first + i < p:
                j = order[first + i]
                now = pull[j]
                for k in range(i):
                    now -= steps[k] * gram[j, order[first + k]]
                steps[i], rise = _step(chain, j, now, rng)
                total += rise
        a, b = gram[order[first]], gram[order[(first + 1) % p]]
        c, d = gram[order[(first + 2) % p]], gram[order[(first + 3) % p]]
        s, t, u, w = steps[0], steps[1], steps[2], steps[3]
        for k in range(p):
            pull[k] -= s * a[k] + t * b[k] + u * c[k] + w * d[k]
    return total


@kernel
def sweep(
    model: Model,
    chain: Chain,
    redraw: Any,
    variances: Any,
    passes: int,
    order: Array,
    out: Array,
    rng: Generator,
) -> bool:
    """As ``gibbs_kernel.sweep``. ``order`` is any permutation of the coefficients."""
    scales, scale = chain.scales, model.hyperpriors[SIGMA]
    misfit(model, chain.theta, chain.residual)
    rss = dot(chain.residual, chain.residual)
    project(model.columns, chain.residual, chain.pull)
    for draw in range(len(out)):
        for _ in range(passes):
            redraw(chain.theta, chain.latent, model.constants, scales[TAU], 0.0, NU, rng)
            variances(chain.latent, model.constants, scales[TAU], chain.v)
            if scale > 0:
                scales[SIGMA] = conjugate_sigma(rss, model.dof, scales[SIGMA], scale, rng)
            rss += _one_pass(chain, order, rng)
        record(chain, out[draw])
    return True
