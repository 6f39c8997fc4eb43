"""Approximate confidence intervals where least squares does not exist. They assume sparsity.

The estimate of a target is target(θ̂) + uᵀ(y − Aθ̂), where θ̂ is least squares on a few selected
columns and u is the target's score from ``nodewise.py``. It has two variances. The *textbook* one
takes θ̂ as fixed. The *linear* one takes only the selection as fixed, so that the estimate is linear
in y. An interval takes the larger, and adds to it where a rival selection moves the estimate.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from bayesridge.frequentist.intervals import forward, joint, sparsity
from bayesridge.frequentist.intervals.base import confidence_columns
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.rivals import Rival, find_rivals
from bayesridge.frequentist.intervals.sandwich import Sandwich, SandwichRows, Spread
from bayesridge.frequentist.solution import stalls
from bayesridge.ground.arrays import Array, Columns, row_squares
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import listed
from bayesridge.linear.targets import Targets, coefficients
from bayesridge.linear.working import WorkingProblem


@dataclass(frozen=True)
class Debiased:
    """With ``rows``, the variances are sandwiches from θ̂'s residuals."""

    problem: WorkingProblem
    nodewise: Nodewise
    known_sigma: float | None
    rows: SandwichRows | None = None
    approximate = True

    @property
    def label(self) -> str:
        return f"debiased, {self.rows.errors.kind}, approx." if self.rows else "debiased, approx."

    @lazy
    def _origin(self) -> Array:
        """The θ at which β is 0: sparsity is about β, whatever the prior mean."""
        design = self.problem.design
        return -design.terms.prior_mean[design.penalized] / design.unit

    @lazy
    def _y(self) -> Array:
        return self.problem.y - self.problem.design.A @ self._origin

    @lazy
    def start(self) -> forward.Selection:
        design = self.problem.design
        return forward.select(design.A, self._y, design.dof, self.known_sigma)

    @lazy
    def rivals(self) -> list[Rival]:
        design, start = self.problem.design, self.start
        dof = design.dof - len(start.chosen)
        return find_rivals(design.A, self._y, start, dof, self.known_sigma)

    @lazy
    def sandwich(self) -> Sandwich | None:
        theta = self._origin + self.start.theta
        return self.rows.around(theta, self.start.Q) if self.rows else None

    @property
    def dof(self) -> float:
        return np.inf if self.known_sigma else self.problem.design.dof - len(self.start.chosen)

    @property
    def sigma(self) -> float:
        return self.known_sigma or float(np.linalg.norm(self.start.residual) / np.sqrt(self.dof))

    def _estimate(self, targets: Targets, scores: Array, fit: forward.Selection) -> Array:
        return targets.at(self.problem, self._origin + fit.theta) + scores @ fit.residual

    def _weights(self, targets: Targets, scores: Array) -> tuple[Array, Array]:
        """On free_y and y: those of the textbook variance, and those of the linear one."""
        start, linear = self.start, scores
        if len(start.chosen):
            inverse = solve_triangular(start.R, np.eye(len(start.chosen)))
            along = targets.loading[:, start.chosen] @ inverse
            linear = scores + (along - scores @ start.Q) @ start.Q.T
        weights = self.rows.weights if self.rows else lambda free, on_y: np.hstack([free, on_y])
        return weights(targets.free, scores), weights(targets.free, linear)

    def _spread(self, targets: Targets, scores: Array) -> Spread:
        """Given the selection."""
        textbook, linear = self._weights(targets, scores)
        if (sandwich := self.sandwich) is None:
            se = self.sigma * np.sqrt(np.maximum(row_squares(textbook), row_squares(linear)))
            return Spread(se, np.full(len(se), self.dof))
        larger = sandwich.variance(textbook) > sandwich.se(linear) ** 2
        return sandwich.spread(
            np.where((larger & ~sandwich.is_blind(textbook))[:, None], textbook, linear)
        )

    def spread(self, targets: Targets) -> Spread:
        return self._spread(targets, self.nodewise.scores(targets))

    def _rivalry(self, targets: Targets, scores: Array) -> Array:
        """The variance to add: the square of the furthest that a rival moves the estimate."""
        estimate, move = self._estimate(targets, scores, self.start), np.zeros(len(targets))
        for rival in self.rivals:
            move = np.maximum(move, np.abs(self._estimate(targets, scores, rival.fit) - estimate))
        return move**2

    def at(self, targets: Targets, level: float) -> Columns:
        scores = self.nodewise.scores(targets)
        se, df = self._spread(targets, scores)
        se = np.sqrt(se**2 + self._rivalry(targets, scores))
        columns = confidence_columns(self._estimate(targets, scores, self.start), se, level, df)
        return columns | ({"confidence_df": df} if self.rows else {})

    def test(self, columns: Array) -> joint.JointTest:
        """The weaker of the Wald tests with the two variances."""
        targets = joint.identified_slopes(self.nodewise, columns)
        scores = self.nodewise.scores(targets)
        estimate = self._estimate(targets, scores, self.start)
        extra = np.diag(self._rivalry(targets, scores))
        (textbook, linear), sandwich = self._weights(targets, scores), self.sandwich
        if sandwich is None:
            covariances = (self.sigma**2 * w @ w.T + extra for w in (textbook, linear))
            tests = [joint.wald(estimate, covariance, self.dof) for covariance in covariances]
        else:
            usable = [linear] if sandwich.is_blind(textbook).any() else [linear, textbook]
            tests = [joint.sandwich_test(estimate, w, sandwich, extra) for w in usable]
        return min(tests, key=lambda test: test.statistic)

    def promise(self, level: str) -> str:
        own = "" if self.known_sigma or self.rows else f" (its own σ is {self.sigma:.3g})"
        text = (
            f"debiased, so approximate. It covers the true, fixed coefficient in about {level} of "
            f"samples, assuming that few coefficients are nonzero{own}. Its p-values are "
            "approximate too."
        )
        if self.sandwich:
            text += f" It has {self.sandwich.words}, which allow for {self.sandwich.errors.allows}."
        if self.rivals:
            design = self.problem.design
            dropped = list(dict.fromkeys(rival.dropped for rival in self.rivals))
            text += (
                f" The selection of {listed(design.terms.named(design.penalized[dropped]))} is "
                "unstable: other columns fit about as well in their place. Intervals that depend "
                "on it are widened."
            )
        return text

    @property
    def warnings(self) -> list[str]:
        found = stalls(self.nodewise.own.converged)
        if doubt := self.doubt():
            found.append(
                "The debiased intervals assume few nonzero coefficients, and the data speak "
                f"against that: {doubt}. They may cover less often than stated."
            )
        if self.sandwich:
            targets = coefficients(self.problem.design)
            linear = self._weights(targets, self.nodewise.scores(targets))[1]
            found += self.sandwich.gaps(self.problem.design, linear, "confidence")
        return found

    def doubt(self) -> str | None:
        return sparsity.doubt(self.nodewise, self.start, self.known_sigma)
