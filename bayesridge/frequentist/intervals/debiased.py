"""Approximate confidence intervals where least squares does not exist. They assume sparsity."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space, solve_triangular

from bayesridge.frequentist.intervals import forward
from bayesridge.frequentist.intervals.base import confidence_columns
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.solution import stalls
from bayesridge.ground.arrays import Array, Columns, row_squares
from bayesridge.ground.lazy import lazy
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingProblem

_DENSE = 5.41  # the 1% point of a likelihood ratio test whose null is on the boundary


@dataclass(frozen=True)
class Debiased:
    """target(θ̂) + uᵀ(y − Aθ̂), where θ̂ is least squares on a few selected columns."""

    problem: WorkingProblem
    nodewise: Nodewise
    known_sigma: float | None
    label = "debiased, approx."
    approximate = True

    @lazy
    def _origin(self) -> Array:
        """The θ at which β is 0: sparsity is about β, whatever the prior mean."""
        design = self.problem.design
        return -design.terms.prior_mean[design.penalized] / design.unit

    @lazy
    def start(self) -> forward.Selection:
        design = self.problem.design
        y = self.problem.y - design.A @ self._origin
        return forward.select(design.A, y, design.dof, self.known_sigma)

    @property
    def dof(self) -> float:
        return np.inf if self.known_sigma else self.problem.design.dof - len(self.start.chosen)

    @property
    def sigma(self) -> float:
        return self.known_sigma or float(np.linalg.norm(self.start.residual) / np.sqrt(self.dof))

    def at(self, targets: Targets, level: float) -> Columns:
        start, scores = self.start, self.nodewise.scores(targets)
        estimate = targets.at(self.problem, self._origin + start.theta) + scores @ start.residual
        # The textbook variance ‖u‖² takes θ̂ as fixed. Given the selection the estimate is linear
        # in y, with a variance that can be larger. The interval takes the larger of the two.
        textbook = row_squares(scores)
        linear = textbook - row_squares(scores @ start.Q)
        if len(start.chosen):
            inverse = solve_triangular(start.R, np.eye(len(start.chosen)))
            linear += row_squares(targets.loading[:, start.chosen] @ inverse)
        se = self.sigma * np.sqrt(np.maximum(textbook, linear) + targets.free_variance)
        return confidence_columns(estimate, se, level, self.dof)

    def promise(self, level: str) -> str:
        own = "" if self.known_sigma else f" (its own σ is {self.sigma:.3g})"
        return (
            f"debiased, so approximate. It covers the true, fixed coefficient in about {level} of "
            f"samples, assuming that few coefficients are nonzero{own}. Its p-values are "
            "approximate too."
        )

    @property
    def warnings(self) -> list[str]:
        found = stalls(self.nodewise.own.converged)
        if doubt := self.doubt():
            found.append(
                "The debiased intervals assume few nonzero coefficients, and the data speak "
                f"against that: {doubt}. They may cover less often than stated."
            )
        return found

    def doubt(self) -> str | None:
        """How the data speak against sparsity, if they do."""
        design, k = self.problem.design, len(self.start.chosen)
        p = len(design.penalized)
        if k > max(design.dof / np.log(max(p, 2)) / 1.5, 2):
            return f"{k} columns stand out, which is many for {design.n:,} rows"
        if self._dense_evidence() > _DENSE:
            return "many small effects remain in the residual"
        return None

    def _dense_evidence(self) -> float:
        """Twice the log likelihood ratio for a Gaussian spread of effects over all the columns."""
        columns, start = self.nodewise.columns, self.start
        rest = null_space(start.Q.T) if len(start.chosen) else np.eye(len(start.residual))
        d, U = np.linalg.eigh(rest.T @ (columns.T @ columns) @ rest)
        squares = (U.T @ (rest.T @ start.residual)) ** 2
        if not (squares.any() and d[-1] > 0):
            return 0.0
        inflation = 1 + np.outer(np.r_[0, np.geomspace(1e-3, 1e3, 40)], np.maximum(d, 0) / d.mean())
        fit = (squares / inflation).sum(axis=1)
        dof = self.problem.design.dof - len(start.chosen)
        misfit = fit / self.known_sigma**2 if self.known_sigma else dof * np.log(fit)
        deviance = misfit + np.log(inflation).sum(axis=1)
        return float(deviance[0] - deviance.min())
