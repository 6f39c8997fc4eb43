"""Ridge's criteria from the curvature at each fit, in two passes for many λ at once.

z is a row of [F, BV], where V spans the directions of θ that the rows see. With c the row's
weighted curvature and s its weighted score, the objective's Hessian is H = Σ c·zzᵀ + λ on θ's part.
One Newton step from the fit predicts a row that is left out (Rahnama Rad and Maleki 2020):

    η − s·v/(1 − c·v),   where v = zᵀH⁻¹z.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.estimate import FamilyPath
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.ground.arrays import Array, row_squares, slices
from bayesridge.ground.parallel import advance
from bayesridge.linear.predictor import predictor
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingDesign

_NUMBERS = 4e6  # in the Hessians of one pass
_ALONE = 1e-10  # a leverage this close to 1 means that the row alone determines a free term
_sum = partial(np.sum, axis=0)


def leave_one_out(fits: FamilyPath, lams: Array) -> Array:
    """The approximate mean deviance of a row that is predicted from the others."""
    rows, totals = fits.problem.rows, []
    for some in _batches(fits, lams):
        inverses = np.array([lapack.dtrtri(factor)[0] for factor in _factors(fits, some)])
        totals.append(rows.reduce(partial(some.left_out, inverses), _sum))
    return np.concatenate(totals) / fits.problem.design.n


def log_evidence(fits: FamilyPath, lams: Array) -> Array:
    """Laplace's approximation of log p(y | λ), with a flat prior of density 1 on each free term."""
    design, volumes = fits.problem.design, []
    for some in _batches(fits, lams):
        volumes += [np.log(np.diag(factor)).sum() for factor in _factors(fits, some)]
    prior = (design.spectrum.rank * np.log(lams) - lams * row_squares(fits.thetas.T)) / 2
    flat = len(design.R) * np.log(2 * np.pi) / 2 - np.log(np.diag(design.R)).sum()
    return fits.problem.log_likelihood(fits.rss) + prior + flat - np.array(volumes)


class _Batch(NamedTuple):
    design: WorkingDesign
    family: Family
    lams: Array
    phis: Array
    thetas: Array

    def _read(self, block: Rows) -> tuple[Array, Array]:
        """The rows' z, and their η with one row for each λ."""
        parts = predictor(self.design, block.X)
        eta = with_offset(block, parts.at(self.phis, self.thetas))
        return np.hstack([parts.F, parts.B @ self.design.spectrum.V]), np.ascontiguousarray(eta.T)

    def hessians(self, block: Rows) -> Array:
        Z, etas = self._read(block)
        hessians = []
        for roots in np.sqrt(block.w * self.family.curvature(block.y, etas)):
            advance(0)
            whitened = Z * roots[:, None]
            hessians.append(whitened.T @ whitened)
        return np.array(hessians)

    def left_out(self, inverses: Array, block: Rows) -> Array:
        block = block.alike()  # one observation is left out, not all its copies
        (Z, etas), family = self._read(block), self.family
        variances = np.array([row_squares(Z @ inverse) for inverse in inverses])
        variances *= block.w / block.copies
        room = 1 - family.curvature(block.y, etas) * variances
        moves = family.score(block.y, etas) * variances / np.where(room > _ALONE, room, np.nan)
        with np.errstate(invalid="ignore"):
            return family.deviance(block.y, etas - moves) @ block.w


def _batches(fits: FamilyPath, lams: Array) -> list[_Batch]:
    design, family = fits.problem.design, fits.problem.family
    size = len(design.R) + design.spectrum.rank
    return [
        _Batch(design, family, lams[part], fits.phis[:, part], fits.thetas[:, part])
        for part in slices(len(lams), _NUMBERS / size**2)
    ]


def _factors(fits: FamilyPath, batch: _Batch) -> list[Array]:
    """The upper Cholesky factor of each H; NaN where H is singular to rounding."""
    hessians = fits.problem.rows.reduce(batch.hessians, _sum)
    held = np.arange(len(batch.design.R), hessians.shape[1])
    hessians[:, held, held] += batch.lams[:, None]
    return [
        factor * np.nan if failed else factor for factor, failed in map(lapack.dpotrf, hessians)
    ]
