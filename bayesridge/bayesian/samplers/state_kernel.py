"""The state of a Gibbs chain for a Gaussian response, and the matrix that it factors.

Given the prior's latent variables, θⱼ ~ N(0, vⱼ). The matrix is that of the smaller dimension:

    tall: LLᵀ = AᵀA + σ²·diag(1/v)        wide: LLᵀ = A·diag(v)·Aᵀ + σ²I
"""

from typing import NamedTuple

from bayesridge.bayesian.samplers.algebra_kernel import cholesky, weighted_products
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner
from bayesridge.ground.vector_kernel import combine, copy, subtract

SIGMA, TAU = 0, 1  # positions in ``scales`` and ``hyperpriors``, and the moves of those scales
_MANY = 40  # columns, from which a call to BLAS pays


class Model(NamedTuple):
    """What stays the same throughout."""

    columns: Array  # Aᵀ
    y: Array
    dof: float
    wide: bool
    hyperpriors: Array  # the scales of σ's and τ's priors; 0 for one that is known
    constants: Array  # the prior's
    proportional: bool  # whether v is proportional to τ²
    banded: bool  # whether the scales are drawn from a tridiagonal form of the wide matrix
    conjugate: bool  # whether σ is drawn given θ
    shares: Array  # what a unit of each v adds to y's variance in a typical direction


class Chain(NamedTuple):
    """One chain's state, and its working space."""

    theta: Array
    scales: Array
    latent: Array
    v: Array
    core: Array  # tall: AᵀA. wide: A·diag(v)·Aᵀ, as it was at τ = core_tau[0]
    core_tau: Array
    L: Array
    normals: Array  # wide: the standard normals of the last draw from the prior
    x: Array  # scratch, as long as L
    strip: Array  # scratch, for ``weighted_products``
    residual: Array  # y − Aθ
    pull: Array  # Aᵀ·residual
    bordered: Array  # scratch, and ``core`` in tridiagonal form; both empty unless ``banded``
    bands: Array


@inner
def misfit(model: Model, theta: Array, out: Array) -> None:
    if len(theta) > _MANY:
        combine(theta, model.columns, out)
        for i in range(len(out)):
            out[i] = model.y[i] - out[i]
        return
    copy(out, model.y)
    for j in range(len(theta)):
        subtract(out, theta[j], model.columns[j])


@inner
def factor(model: Model, chain: Chain) -> bool:
    """Find L for the current v and σ. False on breakdown."""
    core, L, v = chain.core, chain.L, chain.v
    sigma2, tau, weight = chain.scales[SIGMA] ** 2, chain.scales[TAU], 1.0
    if model.wide:
        if not (model.proportional or chain.core_tau[0] == tau):
            weighted_products(model.columns, v, chain.strip, core)
            chain.core_tau[0] = tau
        weight = (tau / chain.core_tau[0]) ** 2
    for i in range(len(L)):
        for j in range(i + 1):
            L[i, j] = weight * core[i, j]
        L[i, i] += sigma2 if model.wide else sigma2 / v[i]
    return cholesky(L)
