"""The mixed model's confidence intervals for the columns' coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesridge.frequentist.intervals import joint
from bayesridge.frequentist.intervals.base import confidence_columns
from bayesridge.frequentist.intervals.least_squares import least_squares, ols_variance
from bayesridge.frequentist.pooling.estimate import Mixed
from bayesridge.frequentist.pooling.information import observed_problem
from bayesridge.frequentist.pooling.problem import Joint
from bayesridge.frequentist.pooling.reml import STEP, Scales
from bayesridge.frequentist.pooling.scoring import maximize
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase
from bayesridge.linear.absorbed import Absorbed, absorb, marginal_problem
from bayesridge.linear.predictor import rebased
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingDesign, WorkingProblem

# t's quantile is about z·(1 + (z² + 1)/(4·df)). To raise it by exp(b/2) at 95%, 2/df gains this·b.
_BIAS_AS_SPREAD = 4 / (1.96**2 + 1)


@dataclass(frozen=True)
class OnMarginal:
    """``inner`` was built on a problem with the levels out. This takes the reference's targets."""

    inner: Any  # ``Intervals``, or ``ConfidenceIntervals`` if the rest is to be read
    reference: WorkingDesign
    local: WorkingDesign

    def at(self, targets: Targets, level: float) -> Columns:
        return self.inner.at(rebased(targets, self.reference, self.local), level)

    def test(self, columns: Array) -> joint.JointTest:
        return self.inner.test(columns)

    def promise(self, level: str) -> str:
        return self.inner.promise(level)

    @property
    def label(self) -> str:
        return self.inner.label

    @property
    def approximate(self) -> bool:
        return self.inner.approximate

    @property
    def warnings(self) -> list[str]:
        return self.inner.warnings


def unpenalized_fit(mixed: Mixed) -> Joint:
    def step(absorbed: Absorbed) -> Array:
        local = marginal_problem(mixed.problem.reference, absorbed)
        return mixed.coefficients(local, least_squares(local).theta)

    columns = mixed.columns(mixed.problem.rows.X)
    return maximize(mixed.problem, columns, mixed.ratios, step, lambda _: 0.0)


@dataclass(frozen=True)
class MixedIntervals:
    """Generalized least squares, or a family's Wald intervals, with Satterthwaite's df.

    A variance that is estimated like a χ² with df degrees of freedom has a logarithm of variance
    2/df. So df follows from the uncertainty of the scales, by the delta method.

    With few levels, maximum likelihood understates a variance, by a factor exp(b) against REML.
    The standard error stays the usual one, and df falls until t's quantile makes up for that.
    """

    mixed: Mixed
    scales: Scales
    known_sigma: bool
    label = "mixed model"

    @property
    def approximate(self) -> bool:
        return self.mixed.problem.family is not None

    @lazy
    def _locals(self) -> list[WorkingProblem]:
        """The problem that gives the intervals, then the working one at the scales' neighbours."""
        cost = (12 if self.approximate else 6) * self.mixed.problem.pass_cost
        return phase("Confidence intervals", self._linearize, cost)

    def _linearize(self) -> list[WorkingProblem]:
        problem = self.mixed.problem
        fit = unpenalized_fit(self.mixed) if problem.family else None
        cells = problem.cells(self.mixed.columns(problem.rows.X), fit and fit.eta)

        def working(ratios: Array) -> WorkingProblem:
            return marginal_problem(problem.reference, absorb(cells, ratios))

        near = [working(each.ratios) for each in self.scales.neighbours]
        if fit and problem.nodes:
            return [observed_problem(self.mixed, fit, self.scales), *near]
        return [working(self.scales.ratios), *near]

    def at(self, targets: Targets, level: float) -> Columns:
        local, design = self._locals[0], self.mixed.problem.reference.design
        targets = rebased(targets, design, local.design)
        se = self.scales.sigma * np.sqrt(ols_variance(local.design, targets))
        estimate = np.where(np.isnan(se), np.nan, targets.at(local, least_squares(local).theta))
        df = self._df(targets)
        return confidence_columns(estimate, se, level, df) | {"confidence_df": df}

    def _df(self, targets: Targets) -> Array:
        """Of targets in the coordinates of the first local problem."""
        scales, (here, *others) = self.scales, (local.design for local in self._locals)

        def log_variance(design: WorkingDesign, sigma: float) -> Array:
            return np.log(ols_variance(design, rebased(targets, here, design))) + 2 * np.log(sigma)

        with np.errstate(divide="ignore", invalid="ignore"):
            sigmas = [near.sigma for near in scales.neighbours]
            logs = np.array(list(map(log_variance, others, sigmas)))
            above, below = logs.reshape(2, len(others) // 2, len(targets))
            slopes = (above - below) / (2 * STEP)
            spread = np.einsum("it,ij,jt->t", slopes, scales.covariance, slopes)
            if scales.nodes and not scales.runs_off:
                spread += _BIAS_AS_SPREAD * np.maximum(self._restricted_move @ slopes, 0)
            return 2 / (np.maximum(spread, 0) + (0 if self.known_sigma else 2 / scales.dof))

    @lazy
    def _restricted_move(self) -> Array:
        """One Newton step in t toward REML, whose deviance adds the information's log det."""
        designs, rank = [local.design for local in self._locals[1:]], self._locals[0].design.rank
        logs = [2 * np.log(np.r_[np.diag(d.R), d.spectrum.s[:rank]]).sum() for d in designs]
        above, below = np.reshape(logs, (2, len(logs) // 2))
        return -self.scales.covariance / 2 @ (above - below) / (2 * STEP)

    def test(self, columns: Array) -> joint.JointTest:
        """F, whose denominator's df is the harmonic mean of those of independent contrasts."""
        local = self._locals[0]
        design, spectrum = local.design, local.design.balanced
        estimate, weights = joint.beyond_others(local, columns)
        free, on_y = np.split(weights, [len(design.R)], axis=1)
        loading, zeros = (on_y * spectrum.s) @ spectrum.V.T * design.lengths, np.zeros(len(weights))
        with np.errstate(divide="ignore"):
            df = float(1 / np.mean(1 / self._df(Targets(zeros, zeros, loading, free))))
        return joint.wald(estimate / self.scales.sigma, np.eye(len(estimate)), df)

    def promise(self, level: str) -> str:
        method = "maximum likelihood" if self.mixed.problem.nodes else "REML"
        return (
            f"from the mixed model with no penalty on the columns ({method}, with Satterthwaite's "
            f"degrees of freedom). It covers the true, fixed coefficient in about {level} of "
            "samples that have new levels too. p tests that the coefficient is 0."
        )

    @property
    def warnings(self) -> list[str]:
        return []
