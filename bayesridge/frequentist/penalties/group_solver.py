"""Running the group lasso's kernel.

Turning a group's coefficients leaves their norm alone. So each group is turned until its columns
are orthogonal, and the kernel works on those, with each group's columns adjacent.
"""

import numpy as np
from scipy import sparse

from bayesridge.frequentist.intervals.least_squares import least_squares
from bayesridge.frequentist.intervals.sampling import Solver
from bayesridge.frequentist.penalties.group_kernel import Blocks, solve
from bayesridge.frequentist.penalties.splitting import refit_starts
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import DEPENDENT, Array, row_squares
from bayesridge.ground.parallel import advance, tracked
from bayesridge.inputs.column_groups import Partition
from bayesridge.linear.working import WorkingDesign, WorkingProblem

_GAP = 1e-12  # of λ: how far a solution may be from optimal


class GroupSolver:
    def __init__(self, design: WorkingDesign, groups: Partition) -> None:
        order, sizes = np.argsort(groups.labels, kind="stable"), groups.sizes
        starts, columns = np.r_[0, np.cumsum(sizes)], design.columns[order]
        entries = []
        for size in np.unique(sizes):  # groups of one size are turned together
            members = starts[:-1][sizes == size, None] + np.arange(size)
            V, s, Ut = np.linalg.svd(columns[members], full_matrices=size > columns.shape[1])
            s[s < DEPENDENT * s[:, :1]] = 0  # as a factor's levels are, which sum to the intercept
            columns[members] = 0
            columns[members[:, : s.shape[1]]] = s[:, :, None] * Ut[:, : s.shape[1]]
            at = np.broadcast_arrays(V, order[members][:, :, None], members[:, None, :])
            entries.append([part.ravel() for part in at])
        values, original, turned = map(np.concatenate, zip(*entries, strict=True))
        self.turn = sparse.csr_array((values, (original, turned)))  # θ = turn·(the kernel's θ)
        self.blocks = Blocks(columns, row_squares(columns), starts, groups.weights)

    def path(self, problem: WorkingProblem, lams: Array) -> tuple[Array, bool]:
        """From the largest λ down, each from the one before."""
        thetas, theta = np.zeros((len(lams), self.turn.shape[0])), np.zeros(self.turn.shape[0])
        y, converged = np.ascontiguousarray(problem.y), True
        for i in tracked(np.argsort(-lams), rising=True):
            if lams[i]:
                converged &= solve(self.blocks, y, float(lams[i]), _GAP, theta)
            thetas[i] = theta if lams[i] else least_squares(problem).theta @ self.turn
        return self.turn @ thetas.T, converged

    def refitter(self, problem: WorkingProblem, start: Solution) -> Solver:
        blocks, lam = self.blocks, start.lam
        sizes = np.diff(blocks.starts)

        def group_sums(values: Array) -> Array:
            return np.add.reduceat(values, blocks.starts[:-1], axis=-1)

        def shrink(z: Array, steps: Array) -> Array:
            radii = lam * blocks.weights * steps[blocks.starts[:-1]]
            kept = 1 - radii / np.maximum(np.sqrt(group_sums(z * z)), radii)
            return z * np.repeat(kept, sizes, axis=1)

        lengths = np.repeat(np.sqrt(group_sums(blocks.d) / sizes), sizes)
        lengths[lengths == 0] = 1
        starts = refit_starts(blocks.columns, lengths, problem.y, start.theta @ self.turn, shrink)

        def solver(ys: Array) -> tuple[Array, bool]:
            thetas, converged = starts(ys), True
            for y, theta in zip(np.ascontiguousarray(ys), thetas, strict=True):
                converged &= solve(blocks, y, lam, _GAP, theta)
                advance(0)
            return (self.turn @ thetas.T).T, converged

        return solver
