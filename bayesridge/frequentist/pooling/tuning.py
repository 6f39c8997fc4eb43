"""The criteria for choosing λ beside pooled factors, whose ratios stay as they were learned.

The likelihood in AIC, BIC and the evidence is the marginal one, with the levels integrated out.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesridge.frequentist.families.crossval import Split
from bayesridge.frequentist.families.problem import FamilyProblem, with_offset
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.pooling.estimate import Mixed, PooledPath, estimate, path
from bayesridge.frequentist.pooling.marginal import Marginal
from bayesridge.frequentist.pooling.problem import LOOSE, PooledProblem
from bayesridge.frequentist.tuning.criteria import Curves, TuningData
from bayesridge.frequentist.tuning.crossval import Score, Validation, pooled
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import run
from bayesridge.linear.absorbed import marginal_problem
from bayesridge.linear.predictor import reference
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.rows import together
from bayesridge.linear.working import WorkingProblem, make_design, respond

_MARGINAL_TOLERANCE = 1e-2  # in η, before the last step


@dataclass(frozen=True)
class PooledTuning:
    """A ``Tuning``, for any response."""

    penalty: Penalty
    mixed: Mixed
    make_splits: Callable[[], tuple[list[Split], float]]  # and how often they test each row
    sigma: float | None
    unknowns: int  # how many scales and dispersions were learned

    @lazy
    def problem(self) -> WorkingProblem:
        if self.mixed.problem.family is None:
            return self.mixed.local()
        heavy = 1e12 * float(self.mixed.problem.reference.design.norms.max()) ** 2
        empty = estimate(self.penalty, self.mixed, heavy + 1e12).joint
        if self.mixed.problem.nodes:
            return marginal_problem(self.mixed.problem.reference, empty.absorbed)
        return self.mixed.local(empty.eta)

    @lazy
    def _marginal(self) -> TuningData:
        """For a Gaussian response's criteria that need neither rows nor folds."""
        rows = self.mixed.problem.rows
        return TuningData(
            self.penalty, self.problem, reduce_rows(rows), rows, lambda: ([], 1.0), self.sigma
        )

    @property
    def cost(self) -> float:
        return (300 if self.mixed.problem.family else 5) * self.mixed.problem.pass_cost

    def undefined(self, name: str) -> str | None:
        if name == "loo":
            return "loo has no closed form with pooled. Use 'cv'."
        if self.mixed.problem.family is None:
            return self._marginal.undefined(name)
        if name in ("cp", "gcv", "log_evidence"):
            return f"With pooled, {name} is defined only for a Gaussian response. Use 'aic'."
        return None

    def path(self, lams: Array) -> PooledPath:
        return path(self.penalty, self.mixed, lams)

    def validate(self, lams: Array) -> Validation:
        """A test row is predicted with its level's effect, or with 0 if no training row has it.

        A family's test rows are scored by their marginal likelihood given the training rows. To
        plug in an uncertain effect there would reward slopes that are too near 0.
        """
        whole, (splits, passes) = self.mixed.problem, self.make_splits()
        family, full = whole.family, whole.reference.design
        tolerance = _MARGINAL_TOLERANCE if whole.nodes else LOOSE

        def score(split: Split) -> Score:
            train, test = whole.rows[split[0]], whole.rows[split[1]]
            reduced = reduce_rows(train)
            design = make_design(reduced, full.terms)
            plain = reference(design) if family else respond(design, reduced)
            fold = PooledProblem(plain, train, whole.factors[split[0]], family, whole.nodes)
            mixed = replace(self.mixed, problem=fold)
            fits = path(self.penalty, mixed, lams * design.weight / full.weight, tolerance)
            if whole.nodes:
                both = together(*split)
                joined = replace(fold, rows=whole.rows[both], factors=whole.factors[both])
                deviances = _marginal_deviances(replace(mixed, problem=joined), fits)
                added = deviances - fits.rss - fits.log_volume
                return Score(added / test.n, test.n, fits.converged)
            eta = mixed.columns(test.X) @ fits.coefficients + whole.factors[split[1]].at(
                fits.effects
            )
            if family is None:
                losses = (test.y[:, None] - plain.y_shift - eta) ** 2
            else:
                losses = family.deviance(test.y[:, None], with_offset(test, eta))
            return Score(test.w @ losses / test.n, test.n, fits.converged)

        return pooled(run(score, splits, "Cross-validating"), passes)

    def criterion(self, name: str, curves: Curves) -> Array:
        whole, fits = self.mixed.problem, curves.fits
        design = whole.reference.design
        price = 2 if name == "aic" else np.log(design.n)
        if whole.family is None:
            values = self._marginal.criterion(name, curves)
            return values + price * self.unknowns if name in ("aic", "bic") else values
        assert isinstance(fits, PooledPath)
        plain = FamilyProblem(design, whole.rows, whole.family)
        k = fits.df + design.terms.fit_intercept + self.unknowns
        return price * k - 2 * plain.log_likelihood(fits.rss + fits.log_volume)


def _marginal_deviances(mixed: Mixed, fits: PooledPath) -> Array:
    """Of the rows of ``mixed``, at each fit's coefficients."""
    problem, deviances = mixed.problem, []
    columns, apart = mixed.columns(problem.rows.X), np.zeros(problem.factors.count)
    for coefficients, z in zip(fits.coefficients.T, fits.z.T, strict=True):
        found = Marginal(
            problem, mixed.ratios, columns @ coefficients, z + apart, _MARGINAL_TOLERANCE
        )
        deviances.append(found.deviance)
        apart = found.z - z
    return np.array(deviances)
