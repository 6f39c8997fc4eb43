"""Near solutions of the group lasso for many responses, in the terms of ``group_kernel.py``."""

import numpy as np
from scipy import sparse

from bayesridge.frequentist.penalties.group_kernel import Blocks
from bayesridge.frequentist.penalties.splitting import Splitting
from bayesridge.ground.arrays import Array

_ROUNDS = 10  # of splitting, between looks at its pace
_PACE = 0.4  # if they leave more than this share of the gap, Newton's steps are faster


class Together:
    """Splitting around the estimate ``theta``, with each group's columns scaled to like length."""

    def __init__(self, blocks: Blocks, lam: float, y: Array, theta: Array) -> None:
        self._sizes = np.diff(blocks.starts)
        self._members = sparse.csr_array(
            (np.ones(len(theta)), np.arange(len(theta)), blocks.starts)
        )
        lengths = np.sqrt(self._members @ blocks.d / self._sizes)
        lengths[lengths == 0] = 1
        self._lengths = np.repeat(lengths, self._sizes)
        columns, theta = blocks.columns / self._lengths[:, None], theta * self._lengths
        norms, bounds = np.sqrt(self._members @ theta**2), lam * blocks.weights / lengths
        # The spring should be about as stiff as the squares or the penalty, where θ is not 0.
        squares = np.median(np.linalg.svd(columns[theta != 0], compute_uv=False)) ** 2
        stiffness = min(max(squares, bounds[norms > 0].sum() / norms.sum()), 1.0)
        self._splitting = Splitting(columns, stiffness, 1.7, float)
        self._radii = bounds / stiffness
        self._z = theta + columns @ (y - theta @ columns) / stiffness

    def _cut(self, z: Array) -> Array:
        """The point of each group's ball that is nearest to z."""
        norms = np.sqrt((z * z) @ self._members.T)
        return z * np.repeat(self._radii / np.maximum(norms, self._radii), self._sizes, axis=1)

    def guesses(self, ys: Array, tolerance: float) -> Array:
        """A θ for each row of ``ys``. If the pace holds, most are within ``tolerance``."""
        z, last = np.tile(self._z, (len(ys), 1)), np.inf
        while True:
            move = self._splitting.proceed(ys, z, self._cut, _ROUNDS)
            gap = np.quantile(np.abs(move).max(axis=1), 0.9) / self._radii.min()
            if not tolerance / 10 < gap < _PACE * last:
                return np.ascontiguousarray((z - self._cut(z)) / self._lengths)
            last = gap
