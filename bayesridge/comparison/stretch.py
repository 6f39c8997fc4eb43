"""Credible intervals under a sandwich.

A target's posterior variance is the sampling variance of its posterior mean, plus the squared bias
that the prior expects. The first part is replaced by the sandwich's: the draws are stretched about
their mean to the variance

    posterior variance − model's sampling variance + sandwich's sampling variance,

and are never narrowed. The posterior mean is taken to move with y as that of a Gaussian prior
does, which is a ridge estimate. For a Gaussian prior with known scales that is exact.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from bayesridge.comparison.reference import mixed
from bayesridge.frequentist.families.linearization import Linearization
from bayesridge.frequentist.intervals.base import quantile, quantiles
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.sandwich import Sandwich
from bayesridge.frequentist.pooling.basis_columns import BasisColumns
from bayesridge.ground.arrays import Array, row_squares
from bayesridge.ground.lazy import lazy
from bayesridge.linear.spectrum import decompose
from bayesridge.linear.targets import Targets


class Factors(NamedTuple):
    """What each target's posterior is stretched by. Both are at least 1."""

    sd: Array
    limits: Array  # with the t quantile too, so it is the draws' own factor


class Stretch(Protocol):
    def factors(self, targets: Targets, sd: Array, level: float) -> Factors:
        """``sd`` is the posterior's own."""


@dataclass(frozen=True)
class SandwichStretch:
    local: Linearization
    errors: Errors
    prior_sd: Array  # of each θ, in the Gaussian prior that stands for the real one
    sigma: float

    @lazy
    def _ridge(self) -> tuple[Array, Sandwich]:
        """The weights of θ's posterior mean, as in ``row_basis.py``, and its sandwich."""
        problem, root = self.local.problem, self.prior_sd / self.sigma
        design = problem.design
        spectrum = decompose(design.A * root, design.norms * root)
        on_U = root[:, None] * spectrum.V * (spectrum.s / (spectrum.d + 1))
        rows = self.local.under(self.errors)
        theta, shares = on_U @ (problem.y @ spectrum.U), spectrum.d / (spectrum.d + 1)
        return on_U @ (spectrum.U.T @ design.balanced.U), rows.around(theta, spectrum.U, shares)

    @property
    def sandwich(self) -> Sandwich:
        return self._ridge[1]

    def weights(self, targets: Targets) -> Array:
        targets = self.local.rebased(targets)
        return np.hstack([targets.free, targets.loading @ self._ridge[0]])

    def factors(self, targets: Targets, sd: Array, level: float) -> Factors:
        weights = self.weights(targets)
        model = self.sigma * np.sqrt(row_squares(weights))
        if self.local.problem.design.terms.bounds:  # they narrow the sampling variances as well
            sd = np.maximum(sd, model)
        return stretch_factors(sd, model, *self.sandwich.spread(weights), level)


@dataclass(frozen=True)
class CurveSandwich:
    """Stretches for the targets of ``columns``.

    A smooth's confidence band allows for its bias as a credible band does, so it is stretched too.
    """

    columns: BasisColumns
    errors: Errors
    prior_sd: Array  # of the other penalized columns
    sigma: float

    @lazy
    def credible(self) -> SandwichStretch:
        return self._under(self.prior_sd)

    @lazy
    def confidence(self) -> SandwichStretch:
        """The other columns have next to no prior."""
        norms = self.columns.local.problem.design.lengths[: len(self.prior_sd)]
        return self._under(1e4 * self.sigma / norms)

    def _under(self, plain: Array) -> SandwichStretch:
        prior_sd = self.columns.prior_sd(plain, self.sigma)
        return SandwichStretch(self.columns.local, self.errors, prior_sd, self.sigma)


def stretch_factors(sd: Array, model: Array, sandwich: Array, df: Array, level: float) -> Factors:
    """From the posterior's sd and the two standard errors. Without a sandwich nothing changes."""
    with np.errstate(divide="ignore", invalid="ignore"):
        estimated = (sandwich / sd) ** 2
        variance = np.maximum(1 - (model / sd) ** 2, 0) + estimated
        # Only the sandwich's share of that variance is noisy (Satterthwaite).
        t = quantiles(level, df * (variance / estimated) ** 2) / quantile(level, np.inf)
        ratio = np.where(sd > 0, np.sqrt(variance), 1)
    return Factors(np.fmax(ratio, 1), np.fmax(ratio * t, 1))


def stretched(targets: Targets, mean: Array, factor: Array) -> Targets:
    """The targets mean + factor·(target − mean), whose draws are the stretched ones."""
    scaled = mixed(sparse.diags_array(factor, format="csr"), targets)
    return replace(scaled, fixed=scaled.fixed + (1 - factor) * mean)
