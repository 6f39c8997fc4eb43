"""Integrating a smooth density on the line whose modes may be narrow, far apart, or both."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy

LogDensity = Callable[[Array], Array]

_SCAN = 0.1  # no mode hides between points this close: each is at least this wide at its foot
_NEGLIGIBLE = 30.0  # in log density below the top
_DROP = 6.0  # the most that it may fall across one panel near the top
_WIDEST = 1.5
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)


@dataclass(frozen=True)
class Line:
    """Gauss-Legendre panels over all of the mass, each monotone and gently sloped."""

    log_density: LogDensity
    left: Array
    right: Array
    top: float
    peaks: Array

    def _rule(self, left: Array, right: Array) -> tuple[Array, Array]:
        half = (right - left)[:, None] / 2
        nodes = left[:, None] + half * (1 + _NODES)
        values = np.exp(self.log_density(nodes.ravel()) - self.top).reshape(nodes.shape)
        return nodes, half * _WEIGHTS * values

    @lazy
    def _panels(self) -> tuple[Array, Array]:
        return self._rule(self.left, self.right)

    @lazy
    def nodes(self) -> tuple[Array, Array]:
        """Points and weights that sum to 1."""
        nodes, weights = (part.ravel() for part in self._panels)
        matters = weights > 1e-15 * weights.sum()
        return nodes[matters], weights[matters] / weights[matters].sum()

    def quantile(self, probability: float) -> float:
        """To the accuracy of the quadrature."""
        below = np.r_[0, np.cumsum(self._panels[1].sum(axis=1))]
        i = int(np.searchsorted(below, probability * below[-1])) - 1
        wanted, left = probability * below[-1] - below[i], self.left[i : i + 1]

        # The density is monotone here, so Newton's method from its high end cannot overshoot.
        ends = np.array([self.left[i], self.right[i]])
        x = ends[[self.log_density(ends).argmax()]]
        for _ in range(20):
            x = x - (self._rule(left, x)[1].sum() - wanted) / np.exp(self.log_density(x) - self.top)
        return float(x[0])

    def quantiles(self, probabilities: Array) -> Array:
        """Many at once, to about five digits, for drawing."""
        grid = np.linspace(self.left, self.right, 201, axis=1)
        middles = (grid[:, 1:] + grid[:, :-1]) / 2
        mass = np.exp(self.log_density(middles.ravel()) - self.top).reshape(middles.shape)
        below = np.cumsum(np.pad(mass * np.diff(grid), ((0, 0), (1, 0))))
        return np.interp(probabilities, below / below[-1], grid.ravel())

    @property
    def rival_modes(self) -> Array:
        """The modes that hold over 1% of the mass each and have a deep valley between them."""
        nodes, weights = self.nodes
        cuts = []
        for a, b in zip(self.peaks, self.peaks[1:], strict=False):
            between = np.linspace(a, b, 50)
            values = self.log_density(between)
            if values.min() < min(values[0], values[-1]) - 2:
                cuts.append(between[values.argmin()])
        basins = np.searchsorted(cuts, nodes)
        masses = np.bincount(basins, weights)
        return (np.bincount(basins, weights * nodes) / np.maximum(masses, 1e-300))[masses > 0.01]


def integrate(log_density: LogDensity, low: float, high: float, scan: float = _SCAN) -> Line:
    """Scan [low, high] for every mode, then split panels until each is easy."""
    grid = np.arange(np.floor(low), np.ceil(high) + scan, scan)
    values = log_density(grid)
    rises = np.diff(values) > 0
    peaks = []
    for i in np.flatnonzero(rises[:-1] & ~rises[1:]) + 1:
        peak = grid[i]
        for reach in scan * 0.05 ** np.arange(4):
            nearby = peak + np.linspace(-reach, reach, 41)
            peak = nearby[log_density(nearby).argmax()]
        peaks.append(peak)
    edges = np.unique(np.r_[np.arange(grid[0], grid[-1], _WIDEST), grid[-1], peaks])
    heights = log_density(edges)
    top = heights.max()
    while True:
        depth = top - np.maximum(heights[:-1], heights[1:])
        steep = (depth < _NEGLIGIBLE) & (np.abs(np.diff(heights)) > _DROP + depth)
        if not (steep := np.flatnonzero(steep & (np.diff(edges) > 1e-9))).size:
            break
        middles = (edges[steep] + edges[steep + 1]) / 2
        edges = np.insert(edges, steep + 1, middles)
        heights = np.insert(heights, steep + 1, log_density(middles))
    kept = depth < _NEGLIGIBLE
    return Line(log_density, edges[:-1][kept], edges[1:][kept], float(top), np.array(peaks))
