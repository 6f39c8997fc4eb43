"""The state of the Hamiltonian sampler, and the normal surrogate that steers it, compiled.

The sampler moves x = (φ, g), with η = base + Z·x. Given the latent variables, θⱼ ~ N(0, vⱼ).

    tall: g is θ, whose prior precision Λ is diag(1/v).
    wide: g is Vᵀθ, where V spans all that the rows see of θ. Λ is the inverse of Vᵀ·diag(v)·V.

The *surrogate* is the posterior of x if the log-likelihood were a fixed quadratic with Hessian −H.
Its precision is H + Λ = LLᵀ. It only shapes proposals: the true posterior judges them.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.samplers.algebra_kernel import (
    backward,
    cholesky,
    forward,
    invert,
    weighted_products,
)
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner
from bayesridge.ground.vector_kernel import add_first, combine, copy, dot, subtract


class Surrogate(NamedTuple):
    """One chain's quadratic, and what follows from it and v."""

    basis: Array  # V; it has no rows if the data are tall
    centre: Array  # where the quadratic is expanded
    gradient: Array  # its gradient there
    H: Array
    v: Array
    factored: Array  # the v that ``L`` and ``mean`` belong to; zeros if there is none
    multiplied: Array  # wide: the v that ``root`` and ``inverse`` belong to, a multiple of ``v``
    root: Array  # wide: the Cholesky factor of Vᵀ·diag(multiplied)·V
    inverse: Array  # wide: that matrix's inverse
    L: Array
    mean: Array


@inner
def _is_multiple(v: Array, other: Array, ratio: float) -> bool:
    apart = 0
    for j in range(len(v)):
        apart += not abs(v[j] - ratio * other[j]) <= 1e-13 * v[j]
    return apart == 0


@inner
def set_prior(surrogate: Surrogate) -> float:
    """Bring Λ up to date with v. Returns ½·log det Λ, or NaN on breakdown."""
    v, multiplied = surrogate.v, surrogate.multiplied
    root, inverse, total = surrogate.root, surrogate.inverse, 0.0
    if len(surrogate.basis) == 0:
        for j in range(len(v)):
            total -= np.log(v[j]) / 2
        return total
    size = len(root)
    if not _is_multiple(v, multiplied, v[0] / multiplied[0]):
        multiplied[0] = 0
        weighted_products(surrogate.basis, v, root)
        if not cholesky(root):
            return np.nan
        invert(root, inverse)
        copy(multiplied, v)
    for i in range(size):
        total -= np.log(root[i, i])
    return total - size * np.log(v[0] / multiplied[0]) / 2


@inner
def add_prior(surrogate: Surrogate, x: Array, gradient: Array, out: Array) -> float:
    """Write ``gradient`` plus the prior's own at x to ``out``. Returns −½gᵀΛg."""
    v, inverse, is_wide = surrogate.v, surrogate.inverse, len(surrogate.basis) > 0
    free = len(x) - (len(inverse) if is_wide else len(v))
    g, shrink, total = x[free:], surrogate.multiplied[0] / v[0], 0.0
    copy(out, gradient)
    for j in range(len(g)):
        shrinkage = shrink * dot(inverse[j], g) if is_wide else g[j] / v[j]
        out[free + j] -= shrinkage
        total -= shrinkage * g[j] / 2
    return total


@inner
def factor(surrogate: Surrogate) -> float:
    """Bring L and the mean up to date with Λ. Returns log det L, or NaN on breakdown."""
    v, L, H, mean = surrogate.v, surrogate.L, surrogate.H, surrogate.mean
    if not _is_multiple(v, surrogate.factored, 1.0):
        surrogate.factored[0] = 0
        copy(L, H)
        if len(surrogate.basis):
            free, shrink = len(L) - len(surrogate.inverse), surrogate.multiplied[0] / v[0]
            for i in range(len(L) - free):
                subtract(L[free + i][free:], -shrink, surrogate.inverse[i])
        else:
            free = len(L) - len(v)
            for j in range(len(v)):
                L[free + j, free + j] += 1 / v[j]
        if not cholesky(L):
            return np.nan
        add_prior(surrogate, surrogate.centre, surrogate.gradient, mean)
        forward(L, mean)
        backward(L, mean)
        subtract(mean, -1.0, surrogate.centre)
        copy(surrogate.factored, v)
    total = 0.0
    for i in range(len(L)):
        total += np.log(L[i, i])
    return total


@inner
def whiten(L: Array, mean: Array, x: Array, u: Array) -> None:
    """u = Lᵀ(x − mean), which is standard normal under the surrogate."""
    for i in range(len(x)):
        u[i] = 0
        add_first(u, x[i] - mean[i], L[i], i + 1)


@inner
def unwhiten(L: Array, mean: Array, u: Array, x: Array) -> None:
    """The inverse of ``whiten``."""
    copy(x, u)
    backward(L, x)
    subtract(x, -1.0, mean)


@inner
def draw_theta(surrogate: Surrogate, x: Array, room: Array, theta: Array, rng: Generator) -> None:
    """θ given g. On wide data it is a draw from the prior, corrected so that Vᵀθ = g."""
    v, basis, root = surrogate.v, surrogate.basis, surrogate.root
    if len(basis) == 0:
        copy(theta, x[len(x) - len(v) :])
        return
    for j in range(len(v)):
        theta[j] = np.sqrt(v[j]) * rng.standard_normal()
    excess = room[: len(root)]
    combine(theta, basis, excess)
    subtract(excess, 1.0, x[len(x) - len(root) :])
    forward(root, excess)
    backward(root, excess)
    for j in range(len(v)):
        theta[j] -= surrogate.multiplied[j] * dot(basis[j], excess)
