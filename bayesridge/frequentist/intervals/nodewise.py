"""Score vectors for debiasing. They depend on X alone.

The score u of a target with loading l makes Aᵀu close to l, so that uᵀ(y − Aθ̂) corrects θ̂'s
error in that target. For one coefficient, u is the residual of a lasso of its column on the
others, scaled to uᵀa_j = 1 (Zhang and Zhang 2014; van de Geer et al. 2014).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesridge.frequentist.penalties.active_set import ActiveSetSolver, Fits
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.penalties.splitting import MANY, Splitting
from bayesridge.ground.arrays import Array, row_squares, slices
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import advance, phase, run
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingDesign

PENALTY = 0.1  # times √(log p / n), for columns of length 1
LABEL = "Debiasing (confidence=None skips this)"
_LONG, _MOST_COLUMNS = 200, 6000  # AᵀA is kept if the columns are so long, and it fits in 0.3 GB
_RELAXATIONS = [1.9] * 24  # so many rounds of splitting find nearly the right active sets


class OwnScores(NamedTuple):
    scores: Array  # one row for each entry of θ
    converged: bool


@dataclass(frozen=True)
class Nodewise:
    """Scores as rows; NaN for a target that the data do not identify."""

    design: WorkingDesign
    repeated: Targets | None = None  # targets that will meet many responses: their scores are kept

    @lazy
    def lam(self) -> float:
        return float(PENALTY * np.sqrt(np.log(max(self.design.A.shape[1], 2)) / self.design.dof))

    @property
    def _few(self) -> float:
        """The most columns that count as a sparse combination."""
        return float(max(self.design.dof / np.log(self.design.A.shape[1] + 1), 1))

    @lazy
    def columns(self) -> Array:
        """Aᵀ with rows of length 1."""
        return np.divide(self.design.A.T, self.design.lengths[:, None], order="C")

    @lazy
    def own(self) -> OwnScores:
        columns, (p, m) = self.columns, self.columns.shape
        solver, starts = phase("Planning the debiasing", self._plan, p * m * (p + 100 * m))
        scores = np.empty_like(columns)

        def work(part: slice) -> bool:
            fits = starts(np.arange(part.start, part.stop))
            converged = solver.solve(fits, self.lam)
            scores[part] = self._scores_of(columns, fits)
            advance(len(fits.ys))
            return converged

        converged = run(work, slices(p, 128), LABEL, steps=p)
        return OwnScores(scores / self.design.lengths[:, None], all(converged))

    def _plan(self) -> tuple[ActiveSetSolver, Callable[[Array], Fits]]:
        """The solver, and a function from some columns' positions to their lassos' first fits."""
        columns, (p, m) = self.columns, self.columns.shape
        gram = columns @ columns.T if m > _LONG and p <= _MOST_COLUMNS else None
        solver = _lasso_solver(columns, gram)

        def at_zero(own: Array) -> Fits:
            return solver.start(columns[own], own)

        trials = at_zero(np.array([p // 6, p // 2, 5 * p // 6]))
        solver.solve(trials, self.lam)
        typical = sorted(trials.thetas, key=np.count_nonzero)[1]
        if np.count_nonzero(typical) < MANY:
            return solver, at_zero
        # The rounds converge fastest with a threshold near the size of an active coefficient.
        threshold = np.abs(typical[typical != 0]).mean()
        steps = np.full(p, threshold / self.lam)
        splitting = Splitting(columns, steps)

        def by_splitting(own: Array) -> Fits:
            def shrink(z: Array, steps: Array) -> Array:
                theta = z - np.clip(z, -threshold, threshold)
                theta[np.arange(len(own)), own] = 0
                return theta

            z = np.zeros((len(own), p))
            splitting.iterate(splitting.slopes(columns[own]), z, shrink, _RELAXATIONS)
            return solver.start_at(columns[own], shrink(z, steps), self.lam, own)

        return solver, by_splitting

    def scores(self, targets: Targets) -> Array:
        return self._repeated_scores if targets is self.repeated else self._scores(targets)

    @lazy
    def _repeated_scores(self) -> Array:
        assert self.repeated is not None
        return self._scores(self.repeated)

    def _scores(self, targets: Targets) -> Array:
        loading, free = sparse.csr_array(targets.loading), targets.free_variance
        scores = np.zeros((len(targets), self.columns.shape[1]))
        single = (np.diff(loading.indptr) == 1) & (free == 0)
        if single.any():
            scores[single] = loading[single] @ self.own.scores
        for i in np.flatnonzero(~single & (np.diff(loading.indptr) > 0)):
            scores[i] = self._combination(loading[[i]].toarray()[0], float(np.sqrt(free[i])))
        for direction in self._blind_directions():
            size = abs(loading) @ np.abs(direction)
            scores[np.abs(loading @ direction) > 1e-9 * size] = np.nan
        return scores

    def _combination(self, loading: Array, free: float) -> Array:
        """Change coordinates so that the target is one coefficient, and take that one's score."""
        loading = loading / self.design.lengths
        if free:
            # The free columns see the target directly, in one extra row of their own.
            columns = np.column_stack([-loading / free, self.columns])
            own, skip = np.eye(1, columns.shape[1])[0], -1
        else:
            skip = int(np.abs(loading).argmax())
            own = self.columns[skip]
            columns = self.columns - np.outer(loading / loading[skip], own)
            columns[row_squares(columns) < 1e-22] = 0
        solver = _lasso_solver(columns)
        fits = solver.start(own[None], None if free else np.array([skip]))
        solver.solve(fits, self.lam)
        (score,) = self._scores_of(columns, fits)
        return score[1:] * free if free else score * loading[skip]

    def _scores_of(self, columns: Array, fits: Fits) -> Array:
        scores, design = fits.residuals.copy(), self.design
        # On wide data any column is a combination of enough others, and sparsity rules that out.
        # It cannot tell a column from a few that reproduce it.
        few = self._few if design.is_wide else len(columns) * (design.rank < len(columns))
        for score, own, theta in zip(scores, fits.ys, fits.thetas, strict=True):
            if np.count_nonzero(theta) <= few:
                basis = np.linalg.qr(columns[theta != 0].T)[0]
                if np.linalg.norm(own - basis @ (own @ basis)) < 1e-10:
                    score[:] = np.nan
            score /= score @ own
        return scores

    def _blind_directions(self) -> list[Array]:
        """Raising all of a factor's levels changes no fitted value if the intercept falls alike."""
        design, directions = self.design, []
        for levels in design.terms.layout.factors:
            direction = np.isin(design.penalized, levels) / design.unit
            size = design.norms @ direction
            if size and np.linalg.norm(design.A @ direction) < 1e-9 * size:
                directions.append(direction)
        return directions


def _lasso_solver(columns: Array, gram: Array | None = None) -> ActiveSetSolver:
    lasso = Shape(absolute=1.0, square=np.zeros(len(columns)))
    return ActiveSetSolver(columns, np.sqrt(row_squares(columns)), lasso, gram)
