"""Penalized estimates, in one form for every penalty.

``df`` counts the slopes' degrees of freedom, and k is ``df`` plus one for an intercept.
"""

from dataclasses import dataclass
from typing import Protocol

from bayesridge.ground.arrays import Array

STALLED = (
    "The solver stalled before it met the optimality conditions, so its numbers are not exact. "
    "Columns may be nearly collinear: raise the penalty or drop some."
)


@dataclass(frozen=True)
class Solution:
    """The estimate at one λ."""

    theta: Array
    lam: float
    df: float
    rss: float
    spare: float  # n − k
    converged: bool
    phi: Array | None = None  # of ``linear/predictor.py``; for a Gaussian response it is 0


class Path(Protocol):
    """The fields of :class:`Solution` along λ. ``thetas`` has one column for each λ."""

    @property
    def thetas(self) -> Array: ...

    @property
    def df(self) -> Array: ...

    @property
    def rss(self) -> Array: ...

    @property
    def spare(self) -> Array: ...

    @property
    def converged(self) -> bool: ...


def stalls(converged: bool) -> list[str]:
    """The warning for a solver that did not converge."""
    return [] if converged else [STALLED]


def residual_sd(solution: Solution) -> float:
    """√(RSS/(n − k))."""
    if solution.spare < 1 or not solution.rss:
        raise ValueError(
            f"At lam={solution.lam:.4g} the fit leaves {solution.spare:.2g} residual degrees of "
            f"freedom and an RSS of {solution.rss:.2g}, too little to estimate σ. Pass sigma, or "
            "a larger lam."
        )
    return float((solution.rss / solution.spare) ** 0.5)
