"""The mixed model's confidence intervals for the columns' coefficients."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesridge.frequentist.families.linearization import Linearization
from bayesridge.frequentist.intervals import joint
from bayesridge.frequentist.intervals.base import ConfidenceIntervals, confidence_columns
from bayesridge.frequentist.intervals.least_squares import least_squares, ols_variance
from bayesridge.frequentist.pooling.estimate import Mixed
from bayesridge.frequentist.pooling.information import with_observed_information
from bayesridge.frequentist.pooling.problem import Joint
from bayesridge.frequentist.pooling.reml import STEP, Scales
from bayesridge.frequentist.pooling.scoring import maximize
from bayesridge.ground.arrays import Array, Columns, slices
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase
from bayesridge.linear.absorbed import Absorbed, Precision, absorb, marginal_problem
from bayesridge.linear.mixed_rows import MixedRows
from bayesridge.linear.predictor import rebased
from bayesridge.linear.random_terms import RandomDesign
from bayesridge.linear.targets import Targets, combinations
from bayesridge.linear.working import WorkingDesign, WorkingProblem

# t's quantile is about z·(1 + (z² + 1)/(4·df)). To raise it by exp(b/2) at 95%, 2/df gains this·b.
_BIAS_AS_SPREAD = 4 / (1.96**2 + 1)


def unpenalized_fit(mixed: Mixed) -> Joint:
    def step(absorbed: Absorbed) -> Array:
        local = marginal_problem(mixed.problem.reference, absorbed)
        return mixed.coefficients(local, least_squares(local).theta)

    columns = mixed.columns(mixed.problem.rows.X)
    return maximize(mixed.problem, columns, mixed.root, step, lambda _: 0.0)


class AtLevels(NamedTuple):
    """η at new rows, with their levels' effects.

    A level's BLUP is its fit of y less its fit of the columns. So η is a target of the columns,
    plus an error whose variance is that of the levels given the coefficients.
    """

    targets: Targets
    known: Array  # the variance from the levels that the fit saw
    unknown: Array  # and from the others
    level_df: float  # of a factor's variance
    residual_df: float

    def confidence(self, view: ConfidenceIntervals, level: float) -> Columns:
        """Henderson's prediction interval, with Satterthwaite's degrees of freedom."""
        found = view.at(self.targets, level)
        own = found["confidence_se"] ** 2
        total = own + self.known + self.unknown
        spread = own**2 / found["confidence_df"] + self.unknown**2 / self.level_df
        with np.errstate(divide="ignore"):
            df = np.minimum(total**2 / spread, self.residual_df)
        return confidence_columns(found["confidence_estimate"], np.sqrt(total), level, df) | {
            "confidence_df": df
        }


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

    @property
    def label(self) -> str:
        return "mixed model" if self.mixed.problem.Z.factors.terms else "additive model"

    @property
    def approximate(self) -> bool:
        return not self.mixed.problem.family.is_quadratic

    @lazy
    def fit(self) -> tuple[Array, Array] | tuple[None, None]:
        """The unpenalized coefficients and z, where the working problem depends on them."""
        if not self.approximate:
            return None, None
        cost = 12 * self.mixed.problem.pass_cost
        fit = phase("Confidence intervals", partial(unpenalized_fit, self.mixed), cost)
        return fit.coefficients, fit.z

    @lazy
    def _working(self) -> tuple[Array, Array]:
        return self.mixed.working(*self.fit)

    @lazy
    def rows(self) -> MixedRows:
        return self.mixed.stacked(self._working).shortened()

    @lazy
    def linearization(self) -> Linearization:
        """The problem that gives the intervals."""
        coefficients, z = self.fit
        if self.mixed.problem.nodes and coefficients is not None and z is not None:
            return with_observed_information(self.mixed, self.scales, coefficients, z)
        return self.mixed.linearization(self._working, self.absorbed)

    @lazy
    def _locals(self) -> list[WorkingProblem]:
        """That problem, then the working one at each of the scales' neighbours."""
        reference = self.mixed.problem.reference
        near = (absorb(self.rows, each.root) for each in self.scales.neighbours)
        return [self.linearization.problem, *(marginal_problem(reference, each) for each in near)]

    @lazy
    def absorbed(self) -> Absorbed:
        return absorb(self.rows, self.mixed.root)

    @lazy
    def precision(self) -> Precision:
        return Precision(self.rows, self.mixed.root)

    def at_levels(
        self, X: Array, offset: Array, seen: RandomDesign, new: RandomDesign, mix: Any = None
    ) -> AtLevels:
        """``seen`` has the rows' columns of Z, and ``new`` those for levels that the fit lacks.

        With ``mix``, the targets are those sums of the rows.
        """
        mixed, scales = self.mixed, self.scales
        if mix is None and not mixed.problem.family.is_coupled:
            known = self.precision.row_variances(seen)
        else:
            known = self._variances(seen.matrix if mix is None else mix @ seen.matrix)
        mix = sparse.eye_array(len(X), format="csr") if mix is None else mix
        targets = self.targets(mix @ mixed.columns(X), mix @ seen.at(mixed.root @ self.absorbed.z))
        targets = replace(targets, fixed=targets.fixed + mix @ offset)
        shares = zip(new.terms, mixed.root.blocks, strict=True)
        unknown = np.zeros(len(targets))
        for term in (replace(term, values=term.values @ block) for term, block in shares):
            unknown += (sparse.csr_array(mix @ term.matrix) ** 2).sum(axis=1)
        level_df = min(mixed.problem.Z.factors.sizes, default=2) - 1
        variance = scales.sigma**2
        return AtLevels(targets, variance * known, variance * unknown, level_df, scales.dof)

    def _variances(self, Z: Any) -> Array:
        """Of these sums of the effects, given the coefficients."""
        found, Z = np.empty(Z.shape[0]), sparse.csr_array(Z)
        for part in slices(len(found), 2e6 / Z.shape[1]):
            reach = self.mixed.root.T @ Z[part].toarray().T
            found[part] = np.einsum("ij,ij->j", reach, self.precision.solve(reach))
        return found

    def targets(self, columns: Array, fits: Array) -> Targets:
        """These sums of ``Mixed.columns``' coefficients, plus effects with these ``fits``."""
        columns, reference = columns - fits[:, :-1], self.mixed.problem.reference
        targets = combinations(reference.design, columns[:, 0], columns[:, 1:])
        # y_shift belongs to the row, and not to its share of the intercept.
        return replace(targets, fixed=targets.fixed + fits[:, -1] + reference.y_shift * fits[:, 0])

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
        too = " that have new levels too" * bool(self.mixed.problem.Z.factors.terms)
        return (
            f"from the {self.label} with no penalty on the columns ({method}, with Satterthwaite's "
            f"degrees of freedom). It covers the true, fixed coefficient in about {level} of "
            f"samples{too}. p tests that the coefficient is 0."
        )

    @property
    def warnings(self) -> list[str]:
        return []
