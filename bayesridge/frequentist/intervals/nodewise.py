"""Score vectors for debiasing. They depend on X alone.

The score u of a target with loading l makes Aᵀu close to l, so that uᵀ(y − Aθ̂) corrects θ̂'s
error in that target. For one coefficient, u is the residual of a lasso of its column on the
others, scaled to uᵀa_j = 1 (Zhang and Zhang 2014; van de Geer et al. 2014).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesridge.ground.arrays import Array, row_squares, slices
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import advance, run
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingDesign

PENALTY = 0.1  # times √(log p / n), for columns of length 1
LABEL = "Debiasing (confidence=None skips this)"
_LARGE = 50  # with fewer active columns, one lasso at a time is as fast
_BRIEF = 1e7  # p·m²; below it, all the lassos take less time than compiling a second solver


def _may_share(design: WorkingDesign) -> bool:
    """Whether the lassos could gain by being begun together."""
    m, p = design.A.shape
    return design.is_wide and m > _LARGE and p * m * m >= _BRIEF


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
        from bayesridge.frequentist.intervals.nodewise_together import plan

        columns = self.columns
        norms = np.sqrt(row_squares(columns))
        scores, converged = np.empty_like(columns), np.ones(len(columns), bool)
        together = None
        if _may_share(self.design):
            together = plan(columns, norms, self.lam, self._few, _LARGE)

        def work(part: slice) -> None:
            left = np.arange(part.start, part.stop)
            if together:
                residuals, done = together.residuals(left)
                found, residuals, left = left[done], residuals[done], left[~done]
                scores[found] = residuals / (residuals * columns[found]).sum(axis=1, keepdims=True)
                advance(len(found))
            for j in left:
                scores[j], converged[j] = self._regress(columns, norms, columns[j], j)
                advance()

        run(work, slices(len(columns), 64), LABEL, steps=len(columns))
        return OwnScores(scores / self.design.lengths[:, None], bool(converged.all()))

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
        score = self._regress(columns, np.sqrt(row_squares(columns)), own, skip)[0]
        return score[1:] * free if free else score * loading[skip]

    def _regress(self, columns: Array, norms: Array, own: Array, skip: int) -> tuple[Array, bool]:
        from bayesridge.frequentist.penalties import lasso_kernel

        state = lasso_kernel.new_state(len(columns), len(own), skip)
        converged = lasso_kernel.solve(columns, norms, own[None], self.lam, state)[1]
        basis, residual = state.basis[: state.rank], state.residual
        outside = own - (basis @ own) @ basis
        # On wide data any column is a combination of enough others, and sparsity rules that out.
        # It cannot tell a column from a few that reproduce it.
        few = len(basis) <= self._few or not self.design.is_wide
        if few and outside @ outside < 1e-20:
            return np.full(len(own), np.nan), converged
        return residual / (residual @ own), converged

    def _blind_directions(self) -> list[Array]:
        """Raising all of a factor's levels changes no fitted value if the intercept falls alike."""
        design, directions = self.design, []
        for levels in design.terms.layout.factors:
            direction = np.isin(design.penalized, levels) / design.unit
            size = design.norms @ direction
            if size and np.linalg.norm(design.A @ direction) < 1e-9 * size:
                directions.append(direction)
        return directions
