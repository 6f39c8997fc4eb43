"""Integrating a smooth density on the line whose modes may be narrow, far apart, or both.

The line is cut into *panels*, with a cut at every mode, and each gets a Gauss-Legendre rule.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import scipy

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy

LogDensity = Callable[[Array], Array]

_SCAN = 0.1  # no mode hides between points this close: each is at least this wide at its foot
_NEGLIGIBLE = 30.0  # in log density below the highest mode
_DROP = 6.0  # the most that it may fall across one panel near that mode
_WIDEST = 1.5
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)


@dataclass(frozen=True)
class Line:
    """Gauss-Legendre panels over all of the mass, each monotone and gently sloped."""

    log_density: LogDensity
    left: Array  # the panels' ends
    right: Array
    highest: float  # the log density at the highest mode, subtracted so that nothing overflows
    peaks: Array  # where the modes are

    def _rule(self, left: Array, right: Array) -> tuple[Array, Array]:
        """The nodes and their masses, with a row for each panel."""
        half = (right - left)[:, None] / 2
        nodes = left[:, None] + half * (1 + _NODES)
        values = np.exp(self.log_density(nodes.ravel()) - self.highest).reshape(nodes.shape)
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
        _, masses = self._panels
        below = np.r_[0, np.cumsum(masses.sum(axis=1))]
        panel = int(np.searchsorted(below, probability * below[-1])) - 1
        left, right = self.left[panel], self.right[panel]
        share = (probability * below[-1] - below[panel]) / (below[panel + 1] - below[panel])

        @cache
        def mass_up_to(x: float) -> float:
            return float(self._rule(np.array([left]), np.array([x]))[1].sum())

        wanted = share * mass_up_to(right)
        return scipy.optimize.brentq(lambda x: mass_up_to(x) - wanted, left, right, xtol=1e-14)

    def quantiles(self, probabilities: Array) -> Array:
        """Many at once, to about five digits, for drawing."""
        grid = np.linspace(self.left, self.right, 201, axis=1)
        middles = (grid[:, 1:] + grid[:, :-1]) / 2
        mass = np.exp(self.log_density(middles.ravel()) - self.highest).reshape(middles.shape)
        below = np.cumsum(np.pad(mass * np.diff(grid), ((0, 0), (1, 0))))
        return np.interp(probabilities, below / below[-1], grid.ravel())

    @property
    def rival_modes(self) -> Array:
        """The modes that hold over 1% of the mass each and have a deep valley between them."""
        nodes, weights = self.nodes
        cuts = []
        for peak, next_peak in pairwise(self.peaks):
            between = np.linspace(peak, next_peak, 50)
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
    peaks = [_peak(log_density, x, scan) for x in grid[1:-1][rises[:-1] & ~rises[1:]]]
    edges = np.unique(np.r_[np.arange(grid[0], grid[-1], _WIDEST), grid[-1], peaks])
    heights = log_density(edges)
    highest = heights.max()
    while True:
        depth = highest - np.maximum(heights[:-1], heights[1:])
        steep = (depth < _NEGLIGIBLE) & (np.abs(np.diff(heights)) > _DROP + depth)
        if not (steep := np.flatnonzero(steep & (np.diff(edges) > 1e-9))).size:
            break
        middles = (edges[steep] + edges[steep + 1]) / 2
        edges = np.insert(edges, steep + 1, middles)
        heights = np.insert(heights, steep + 1, log_density(middles))
    kept = depth < _NEGLIGIBLE
    return Line(
        log_density,
        left=edges[:-1][kept],
        right=edges[1:][kept],
        highest=float(highest),
        peaks=np.array(peaks),
    )


def _peak(log_density: LogDensity, near: float, reach: float) -> float:
    """The mode within ``reach`` of ``near``."""
    found = scipy.optimize.minimize_scalar(
        lambda offset: -log_density(np.array([near + offset]))[0],
        bounds=(-reach, reach),
        method="bounded",
        options={"xatol": 1e-6},
    )
    return float(near + found.x)
