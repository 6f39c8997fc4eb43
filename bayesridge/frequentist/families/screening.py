"""The fast route along λ, for rows in memory and a penalty of absolute values and squares.

The compiled solver sees only the free columns, the active ones and those with the largest score.
It solves a few λs at a time. One matrix product then checks every other column at all of them, and
the solutions stand up to the first that some column would have changed.

On the benchmark's ten-fold logistic lasso of the colon data, this is 40 times as fast as IRLS.
"""

from collections.abc import Iterator
from functools import partial
from importlib import import_module

import numpy as np

from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.frequentist.families.separation import require_free_maximum
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import advance
from bayesridge.linear.blocks import block_columns
from bayesridge.linear.rows import Rows

TIGHT = 1e-12  # of λ: the gap of an estimate that is reported
LOOSE = 5e-9  # of one that only predicts a fold

_BATCH = 6  # λs between checks
_CANDIDATES = 20  # columns beside the active ones
_WORK = 5e7  # numbers read between returns to Python, where Ctrl-C can act
_PATIENCE = 150  # steps for one λ
_STRIDE = 0.5  # λ falls by at most this factor at a time, which keeps the active columns few


class Descent:
    """A fit that moves from λ to λ. It starts as the fit of the free columns alone.

    x is φ/√Σw followed by θ, so that the intercept's column holds ones. Ridge on wide data has θ
    in the span of the rows, and x holds its coordinates there. Entry j of x adds the row
    ``source[j]`` of ``values`` to block ``block[j]`` of η.
    """

    def __init__(self, problem: FamilyProblem, rows: Rows, shape: Shape) -> None:
        design, family = problem.design, problem.family
        is_plain_ridge = not shape.absolute and len(np.unique(shape.square)) == 1
        self.rows, self.family, self.shape = rows, family, shape
        self.q, self.root = len(design.R), np.sqrt(design.weight)
        self.blocks = blocks = block_columns(design, rows, in_span=is_plain_ridge)
        self.values, count = blocks.values, len(blocks.source) - self.q
        self.values[: blocks.free] *= self.root
        self.norms = np.r_[np.full(self.q, self.root), blocks.norms]
        self.absolute = np.r_[np.zeros(self.q), np.full(count, float(shape.absolute))]
        self.square = np.r_[np.zeros(self.q), shape.square[:count]]
        self.y, self.w, self.table = np.array(rows.y), np.array(rows.w), family.table(rows)

        self.x, self.eta = np.zeros(len(blocks.source)), with_offset(rows, blocks.base)
        if self.q and not family.is_coupled:
            F, weighted = self.values[: self.q], self.values[: self.q] * self.w
            self.x[: self.q] = np.linalg.solve(
                weighted @ F.T, weighted @ (family.start(self.y) - self.eta)
            )
            self.eta = self.eta + self.x[: self.q] @ F
        self._hold(np.arange(self.q))
        self.converged = not self.q or len(self._solve(np.zeros(1), TIGHT)[0]) == 1
        row_scores = family.score(self.y, self.eta)
        at_bound = (self.y <= 0) | (self.y >= family.largest)
        if not self.converged or (np.abs(row_scores[at_bound]) < 1e-4).any():
            require_free_maximum(problem)
        self.scores = np.abs(blocks.totals(self.w * row_scores))
        self.lam = shape.largest_lam(self.scores[self.q :])
        self.outside = np.inf  # the largest score on a column that is not held

    def point(self) -> Point:
        return self._point(self.x)

    def along(self, lams: Array, tolerance: float) -> Iterator[Point]:
        """The fit at each of these falling, positive λs, for as long as it can go on.

        It ends early if it stalls, or if the active columns come to outnumber the rows by far.
        """
        stages, wanted = self._stages(lams)
        done, complete, candidates = 0, False, _CANDIDATES
        while done < len(stages) and self.converged:
            if not complete and not self._screen(stages[done], candidates):
                return
            xs, etas = self._solve(stages[done : done + _BATCH], tolerance)
            if not len(xs):
                return
            good, complete = len(xs), len(self.held) == len(self.x)
            if not complete:
                good = self._check(stages[done : done + good] * (1 + tolerance), xs, etas)
            for i in range(good):
                self.lam = stages[done + i]
                if wanted[done + i]:
                    yield self._point(xs[i])
            done, candidates = done + good, _CANDIDATES if good else 2 * candidates

    def _check(self, lams: Array, xs: Array, etas: Array) -> int:
        """How many of these fits no other column would change. The descent goes on from there."""
        scores = self.blocks.totals(self.w * self.family.score(self.y, etas))
        np.abs(scores, out=scores)
        inside, scores[:, self.held] = scores[:, self.held], 0
        outside = scores.max(axis=1)
        broken = np.flatnonzero(outside > lams * self.shape.absolute)
        last = broken[0] if len(broken) else len(lams) - 1
        scores[last, self.held] = inside[last]
        self.scores, self.outside = scores[last], outside[last]
        self.x[:], self.eta[:] = xs[last], etas[last]
        return int(last) if len(broken) else len(lams)

    def _point(self, x: Array) -> Point:
        return Point(x[: self.q] * self.root, self.blocks.theta(x[self.q :]))

    def _stages(self, lams: Array) -> tuple[Array, list[bool]]:
        """The λs, with others between those that are far apart; and which were asked for."""
        stages, wanted, last = [], [], self.lam
        for lam in lams.tolist():
            while self.shape.absolute and lam < _STRIDE * last:
                last *= _STRIDE
                stages.append(last)
                wanted.append(False)
            stages.append(lam)
            wanted.append(True)
            last = min(last, lam)
        return np.array(stages), wanted

    def _screen(self, lam: float, candidates: int) -> bool:
        """Choose the columns for the next λs. False if they are too many for this route."""
        kept = (self.x != 0) | (self.absolute == 0)
        active = int(np.count_nonzero(kept))
        if active > max(2 * len(self.y), 300):
            return False
        size = active + max(candidates, active // 2)
        if size >= 0.8 * len(kept):
            self._hold(np.arange(len(kept)))
        # New columns cost a new Hessian, so the old ones stay while no other is near its bound.
        elif not len(self.held) or self.outside > 0.7 * lam * self.shape.absolute:
            strength = np.where(kept, np.inf, self.scores)
            self._hold(np.sort(np.argpartition(strength, -size)[-size:]))
        return True

    def _hold(self, held: Array) -> None:
        self.H, self.age = np.empty((len(held),) * 2), np.inf
        self.held, self.columns, self.bounds = self.blocks.in_order(held)

    def _solve(self, lams: Array, tolerance: float) -> tuple[Array, Array]:
        """x and η on the held columns, at the λs that come before any stall."""
        from bayesridge.frequentist.families.loss_kernel import uncoupled
        from bayesridge.frequentist.families.newton_kernel import Problem, descend

        (k, n), held, likelihood = self.columns.shape, self.held, import_module(self.family.kernel)
        problem = Problem(
            columns=self.columns,
            bounds=self.bounds,
            norms=self.norms[held],
            absolute=self.absolute[held],
            square=self.square[held],
            table=self.table,
            nuisance=float(self.family.nuisance),
            couplings=getattr(self.family, "couplings", 0),
        )
        x, xs, etas = self.x[held], np.empty((len(lams), k)), np.empty((len(lams), len(self.y)))
        functions = (
            likelihood.loss,
            likelihood.derivatives,
            getattr(likelihood, "coupling", uncoupled),
        )
        proceed = partial(descend, *functions, problem, x, self.eta)
        steps, done, idle = int(np.clip(_WORK / (k * (n + k * k / 10)), 4, _PATIENCE)), 0, 0
        while done < len(lams) and idle < _PATIENCE:
            advance(0)
            solved, taken, self.age = proceed(
                self.H, self.age, lams[done:], tolerance, steps, xs[done:], etas[done:]
            )
            done, idle = done + solved, 0 if solved else idle + taken
        self.x[held], self.converged = x, done == len(lams)
        full = np.zeros((done, len(self.x)))
        full[:, held] = xs[:done]
        return full, etas[:done]
