"""Blocked Gibbs sampling of the lasso posterior, compiled.

A Laplace prior is a scale mixture of normals: θⱼ ~ N(0, τ²uⱼ) with uⱼ ~ Exponential(mean 2).
Each sweep draws u given θ, then σ and τ, then all of θ at once. It factors one matrix of the
smaller dimension:

    tall: AᵀA + σ²·diag(1/(τ²u))        wide: τ²·A·diag(u)·Aᵀ + σ²I   (Bhattacharya et al. 2016)

Where θ nearly determines σ or τ, they are drawn with θ integrated out, by slice sampling.

``data`` is (Aᵀ, y, AᵀA or an empty matrix, residual degrees of freedom). ``scales`` is [σ, τ],
and ``priors`` holds their priors' scales, with 0 for one that is known.
"""

from typing import Any

import numpy as np

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import kernel

Observed = tuple[Array, Array, Array, float]

_HANDWRITTEN = 96  # above this order LAPACK factors faster
_STRIP = 256  # columns of A that are scaled and multiplied while in cache


@kernel
def _inner(a: Array, b: Array, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@kernel
def cholesky(L: Array) -> bool:
    """Factor the lower triangle in place, four rows at a time. False if it is not definite."""
    size = len(L)
    if size > _HANDWRITTEN:
        try:
            factor = np.linalg.cholesky(L)
        except Exception:
            return False
        for i in range(size):
            for j in range(i + 1):
                L[i, j] = factor[i, j]
        return True
    for j in range(size):
        pivot = L[j, j] - _inner(L[j], L[j], j)
        if not pivot > 1e-15 * L[j, j]:
            return False
        L[j, j] = np.sqrt(pivot)
        scale, row = 1 / L[j, j], L[j]
        for i in range(j + 1, size - 3, 4):
            a = b = c = d = 0.0
            for k in range(j):
                a += L[i, k] * row[k]
                b += L[i + 1, k] * row[k]
                c += L[i + 2, k] * row[k]
                d += L[i + 3, k] * row[k]
            L[i, j], L[i + 1, j] = (L[i, j] - a) * scale, (L[i + 1, j] - b) * scale
            L[i + 2, j], L[i + 3, j] = (L[i + 2, j] - c) * scale, (L[i + 3, j] - d) * scale
        for i in range(size - (size - j - 1) % 4, size):
            L[i, j] = (L[i, j] - _inner(L[i], row, j)) * scale
    return True


@kernel
def _forward(L: Array, x: Array) -> None:
    for i in range(len(x)):
        x[i] = (x[i] - _inner(L[i], x, i)) / L[i, i]


@kernel
def _backward(L: Array, x: Array) -> None:
    for i in range(len(x) - 1, -1, -1):
        value = x[i] = x[i] / L[i, i]
        for k in range(i):
            x[k] -= value * L[i, k]


@kernel
def mixing_variance(size: float, normal: float, uniform: float) -> float:
    """u given |θ|/τ = size. 1/u is inverse Gaussian; this form of its draw never cancels."""
    half = normal * normal / 2
    root = size + half + np.sqrt(half * (2 * size + half))
    return max(root if uniform * (root + size) <= root else size * size / root, 1e-100)


@kernel
def _residual(data: Observed, theta: Array, out: Array) -> None:
    columns, y = data[0], data[1]
    for i in range(len(y)):
        out[i] = y[i]
    for j in range(len(theta)):
        value = theta[j]
        for i in range(len(y)):
            out[i] -= value * columns[j, i]


@kernel
def _weighted_products(columns: Array, u: Array, out: Array, syrk: Any) -> None:
    """The lower triangle of A·diag(u)·Aᵀ. Numba's ``dot`` would compute both triangles."""
    p, m = columns.shape
    strip = np.empty((_STRIP, m))
    letters, sizes, factors = np.array([85, 78], np.uint8), np.array([m, 0], np.int32), np.ones(2)
    for start in range(0, p, _STRIP):
        sizes[1], factors[1] = min(_STRIP, p - start), start > 0
        for j in range(sizes[1]):
            scale = np.sqrt(u[start + j])
            for i in range(m):
                strip[j, i] = scale * columns[start + j, i]
        upper, plain, order, depth = (
            letters.ctypes,
            letters[1:].ctypes,
            sizes.ctypes,
            sizes[1:].ctypes,
        )
        syrk(
            upper,
            plain,
            order,
            depth,
            factors.ctypes,
            strip.ctypes,
            order,
            factors[1:].ctypes,
            out.ctypes,
            order,
        )


@kernel
def _factor(core: Array, u: Array, scales: Array, wide: bool, L: Array) -> bool:
    sigma2, tau2 = scales[0] ** 2, scales[1] ** 2
    weight = tau2 if wide else 1.0
    for i in range(len(L)):
        for j in range(i + 1):
            L[i, j] = weight * core[i, j]
        L[i, i] += sigma2 if wide else sigma2 / (tau2 * u[i])
    return cholesky(L)


@kernel
def _log_prior(value: float, scale: float) -> float:
    """Of the log of a half-t variable."""
    return np.log(value) - (NU + 1) / 2 * np.log1p((value / scale) ** 2 / NU)


@kernel
def _log_marginal(data: Observed, work: Any, scales: Array, wide: bool) -> float:
    """log p(y | u, σ, τ), up to a constant. It leaves the factor for these scales in ``L``."""
    core, u, L, x, theta, residual, pull = work
    if not _factor(core, u, scales, wide, L):
        return -np.inf
    sigma2, tau2 = scales[0] ** 2, scales[1] ** 2
    total = -(data[3] - len(L)) * np.log(scales[0])
    if wide:
        for i in range(len(x)):
            x[i] = data[1][i]
        _forward(L, x)
        total -= _inner(x, x, len(x)) / 2
    else:
        # Expanded around the current θ, so that a close fit does not cancel to noise.
        squares = _inner(residual, residual, len(residual))
        for j in range(len(x)):
            ridge = sigma2 / (tau2 * u[j]) * theta[j]
            x[j] = pull[j] - ridge
            squares += ridge * theta[j]
        _forward(L, x)
        total -= (squares - _inner(x, x, len(x))) / (2 * sigma2) + len(x) * np.log(scales[1])
    for i in range(len(L)):
        total -= np.log(L[i, i])
    return total


@kernel
def _slice(
    data: Observed, work: Any, scales: Array, priors: Array, which: int, wide: bool, rng: Any
) -> None:
    """Update log σ or log τ by stepping out and shrinking (Neal 2003)."""
    start, width = scales[which], 1.0 if which else 8 / np.sqrt(min(data[3], 64.0))
    floor = _log_marginal(data, work, scales, wide) + _log_prior(start, priors[which])
    floor -= rng.standard_exponential()
    left = -width * rng.random()
    right, side = left + width, 0
    for _ in range(400):
        offset = left if side == 0 else right if side == 1 else left + (right - left) * rng.random()
        scales[which] = start * np.exp(offset)
        height = _log_marginal(data, work, scales, wide) + _log_prior(scales[which], priors[which])
        if side < 2 and height <= floor:
            side += 1
        elif side == 0:
            left -= width
        elif side == 1:
            right += width
        elif height > floor:
            return
        elif offset < 0:
            left = offset
        else:
            right = offset
    scales[which] = start


@kernel
def _conjugate_sigma(rss: float, dof: float, sigma: float, scale: float, rng: Any) -> float:
    """A half-t prior is an inverse-gamma mixture of inverse gammas, so both steps are exact."""
    rate = NU * rng.standard_gamma((NU + 1) / 2) / (NU / sigma**2 + 1 / scale**2)
    return np.sqrt((rss / 2 + rate) / rng.standard_gamma((dof + NU) / 2))


@kernel
def _redraw_tau(theta: Array, tau: float, scale: float, rng: Any) -> float:
    """τ given θ with u integrated out: an inverse-gamma proposal, accepted on the prior's ratio."""
    total = 0.0
    for value in theta:
        total += abs(value)
    new = total / rng.standard_gamma(float(len(theta)))
    gain = _log_prior(new, scale) - _log_prior(tau, scale)
    return new if total > 0 and gain > -rng.standard_exponential() else tau


@kernel
def sweep(
    data: Observed, theta: Array, scales: Array, priors: Array, out: Array, rng: Any, syrk: Any
) -> bool:
    """Advance a chain in place, writing [θ, σ, τ] to each row of ``out``. False on breakdown."""
    columns, _, gram, dof = data
    p, m = columns.shape
    wide = len(gram) == 0
    size = m if wide else p
    core, L = np.zeros((m, m)) if wide else gram, np.zeros((size, size))
    u, x, residual, pull = np.empty(p), np.empty(size), np.empty(m), np.empty(p)
    work = (core, u, L, x, theta, residual, pull)
    collapse_sigma = priors[0] > 0 and dof < 2 * p

    for row in out:
        if priors[1] > 0:
            scales[1] = _redraw_tau(theta, scales[1], priors[1], rng)
        for j in range(p):
            u[j] = mixing_variance(abs(theta[j]) / scales[1], rng.standard_normal(), rng.random())
        if wide:
            _weighted_products(columns, u, core, syrk)
        else:
            _residual(data, theta, residual)
            for j in range(p):
                pull[j] = _inner(columns[j], residual, m)
        if priors[0] > 0 and not collapse_sigma:
            if wide:
                _residual(data, theta, residual)
            scales[0] = _conjugate_sigma(
                _inner(residual, residual, m), dof, scales[0], priors[0], rng
            )
        for which in range(2):
            if collapse_sigma if which == 0 else priors[1] > 0:
                _slice(data, work, scales, priors, which, wide, rng)
        if not _factor(core, u, scales, wide, L):
            return False

        sigma, tau2 = scales[0], scales[1] ** 2
        if wide:  # draw from the prior, then correct by the misfit to noisy data
            for j in range(p):
                theta[j] = np.sqrt(tau2 * u[j]) * rng.standard_normal()
            _residual(data, theta, x)
            for i in range(m):
                x[i] -= sigma * rng.standard_normal()
            _forward(L, x)
            _backward(L, x)
            for j in range(p):
                theta[j] += tau2 * u[j] * _inner(columns[j], x, m)
        else:
            for j in range(p):
                x[j] = pull[j] - sigma**2 / (tau2 * u[j]) * theta[j]
            _forward(L, x)
            for j in range(p):
                x[j] += sigma * rng.standard_normal()
            _backward(L, x)
            for j in range(p):
                theta[j] += x[j]
        for j in range(p):
            row[j] = theta[j]
        row[p], row[p + 1] = scales[0], scales[1]
    return True
