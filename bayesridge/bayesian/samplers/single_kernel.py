"""The wide sampler's passes over A in single precision, compiled. They take half the time.

They serve only where ``gibbs_plan.reuses`` finds that no θⱼ fits much more than the noise. Rounding
is then far below the Monte Carlo error. Columns have length 1 here, and fits are in units of σ, so
that nothing overflows. The symbols are those of ``state_kernel.py``.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.samplers.algebra_kernel import STRIP, weighted_products
from bayesridge.bayesian.samplers.state_kernel import SIGMA, Chain, Model
from bayesridge.ground.arrays import Array, row_squares
from bayesridge.ground.compiled import inner
from bayesridge.ground.vector_kernel import combine, project


class Single(NamedTuple):
    """A copy of A, padded with zeros to suit the processor, and one chain's working space."""

    columns: Array
    lengths: Array  # of A's own columns
    overlaps: Array  # the cross-products within each run of four columns
    residual: Array  # (y − Aθ)/σ
    strip: Array
    core: Array
    scratch: Array  # three numbers for each column


def new_single(columns: Array) -> Single:
    """``columns`` is Aᵀ."""
    lengths, (p, m) = np.sqrt(row_squares(columns)), columns.shape
    padded = np.zeros((p + -p % 4, m + -m % 8), np.float32)
    padded[:p, :m] = columns / np.where(lengths > 0, lengths, 1)[:, None]
    runs, (p, m) = padded.reshape(len(padded) // 4, 4, padded.shape[1]), padded.shape
    room = (np.zeros(shape, np.float32) for shape in (m, (STRIP, m), (m, m), (3, p)))
    return Single(padded, lengths, runs @ runs.transpose(0, 2, 1), *room)


@inner
def single_core(single: Single, chain: Chain) -> None:
    """Write the lower triangle of A·diag(v)·Aᵀ to the chain's ``core``."""
    shares, sigma, core = single.scratch[0], chain.scales[SIGMA], chain.core
    for j in range(len(chain.v)):
        shares[j] = chain.v[j] * (single.lengths[j] / sigma) ** 2
    weighted_products(single.columns, shares, single.strip, single.core)
    for i in range(len(core)):
        for j in range(i + 1):
            core[i, j] = sigma * sigma * single.core[i, j]


@inner
def single_misfit(single: Single, model: Model, chain: Chain, out: Array) -> None:
    """Write y − Aθ, and keep it as the ``residual``."""
    fits, residual, sigma = single.scratch[0], single.residual, chain.scales[SIGMA]
    for j in range(len(chain.theta)):
        fits[j] = chain.theta[j] * single.lengths[j] * (1 / sigma)
    combine(fits, single.columns, residual)
    for i in range(len(out)):
        out[i] = model.y[i] - sigma * residual[i]
        residual[i] = out[i] / sigma


@inner
def single_pull(single: Single, chain: Chain) -> None:
    """Write Aᵀx to the chain's ``pull``, for an x in units of 1/σ."""
    pulls, sigma = single.scratch[0], chain.scales[SIGMA]
    for i in range(len(chain.x)):
        single.residual[i] = sigma * chain.x[i]
    project(single.columns, single.residual, pulls)
    for j in range(len(chain.pull)):
        chain.pull[j] = pulls[j] * single.lengths[j] * (1 / sigma)


@inner
def stir(single: Single, chain: Chain, rng: Generator) -> None:
    """Redraw one θⱼ at a time, keeping the ``residual`` up to date.

    It costs m·p, where finding L costs m²·p. Step j is driftⱼ + gainⱼ·aⱼᵀ(y − Aθ).
    """
    theta, drift, sigma = chain.theta, chain.pull, chain.scales[SIGMA]
    gain, lengths = chain.v, single.lengths  # v is spent
    for j in range(len(theta)):
        drift[j] = rng.standard_normal()
    for j in range(len(theta)):
        restraint = sigma * sigma / gain[j]
        gain[j] = 1 / (lengths[j] * lengths[j] + restraint)
        drift[j] = sigma * np.sqrt(gain[j]) * drift[j] - gain[j] * restraint * theta[j]
    drifts, gains, pulls = single.scratch[0], single.scratch[1], single.scratch[2]
    for j in range(len(theta)):
        drifts[j], gains[j] = drift[j] * lengths[j] * (1 / sigma), gain[j] * lengths[j] * lengths[j]
    _take_steps(single.columns, single.overlaps, drifts, gains, single.residual, pulls)
    for j in range(len(theta)):
        theta[j] += drift[j] + gain[j] * lengths[j] * sigma * pulls[j]


@inner
def _take_steps(
    columns: Array, overlaps: Array, drifts: Array, gains: Array, residual: Array, pulls: Array
) -> None:
    """Write the pull that each step meets. Four go together, or each would wait for the last."""
    for run in range(len(overlaps)):
        j, products = 4 * run, overlaps[run]
        a, b, c, d = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
        on_a = on_b = on_c = on_d = np.float32(0)
        for i in range(len(residual)):
            on_a += a[i] * residual[i]
            on_b += b[i] * residual[i]
            on_c += c[i] * residual[i]
            on_d += d[i] * residual[i]
        s = drifts[j] + gains[j] * on_a
        on_b -= s * products[1, 0]
        t = drifts[j + 1] + gains[j + 1] * on_b
        on_c -= s * products[2, 0] + t * products[2, 1]
        u = drifts[j + 2] + gains[j + 2] * on_c
        on_d -= s * products[3, 0] + t * products[3, 1] + u * products[3, 2]
        w = drifts[j + 3] + gains[j + 3] * on_d
        pulls[j], pulls[j + 1], pulls[j + 2], pulls[j + 3] = on_a, on_b, on_c, on_d
        for i in range(len(residual)):
            residual[i] -= s * a[i] + t * b[i] + u * c[i] + w * d[i]
