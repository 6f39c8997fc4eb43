"""The likelihood times Jeffreys' prior, whose maximum is finite even where classes separate.

The objective is the loss − ½·log det(ZᵀWZ), where W holds the working weights and Z is any basis
of the columns. For the logistic and Poisson families its minimum is Firth's (1993) estimate.

It takes two passes over the rows: one for ZᵀWZ, and one for the leverages in its gradient. So that
many searches can share those passes, each is a generator that yields a point and gets its height.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.linalg import lapack

from bayesridge.frequentist.families.base import Family
from bayesridge.ground.arrays import Array, row_squares
from bayesridge.ground.parallel import advance
from bayesridge.linear.rows import Part, Rows, RowSource, add_up

_STEPS = 500
_LONGEST = 2.0  # root mean square change in η in one step


class Height(NamedTuple):
    """The objective at x, the coefficients of Z."""

    x: Array
    value: float
    score: Array  # minus the gradient
    root: Array  # root·rootᵀ is the inverse of ZᵀWZ
    converged: bool = False

    @property
    def covariance(self) -> Array:
        return self.root @ self.root.T


Found = TypeVar("Found")
Search = Generator[Array, Height, Found]


@dataclass(frozen=True)
class Jeffreys:
    """η = offset + Zx. The rows' X is Z, whose columns are orthonormal under the rows' weights."""

    family: Family
    rows: RowSource
    weight: float  # Σw

    def heights(self, xs: Array) -> list[Height]:
        """At each row of ``xs``. The value is infinite where ZᵀWZ is singular."""
        values, roots = self.rows.reduce(partial(_information, self.family, xs), add_up)
        for i, information in enumerate(roots):
            factor, failed = lapack.dpotrf(information)
            values[i] = np.inf if failed else values[i] - np.log(factor.diagonal()).sum()
            roots[i] = 0 if failed else lapack.dtrtri(factor)[0]
        (scores,) = self.rows.reduce(partial(_scores, self.family, xs, roots), add_up)
        return list(map(Height, xs, values.tolist(), scores, roots))

    def together(self, searches: Sequence[Search[Found]]) -> list[Found]:
        """Run the searches side by side."""
        found: list[Any] = [None] * len(searches)
        answers: dict[int, Any] = dict.fromkeys(range(len(searches)))
        while True:
            advance(0)
            points = {}
            for i, answer in answers.items():
                try:
                    points[i] = searches[i].send(answer)
                except StopIteration as end:
                    found[i] = end.value
            if not points:
                return found
            answers = dict(zip(points, self.heights(np.array([*points.values()])), strict=True))

    def start(self) -> Array:
        return self.rows.reduce(partial(_start, self.family), add_up)[0]

    def minimum(self, start: Array) -> Height:
        """The one that is downhill from ``start``. There may be others."""
        return self.together([self.descend(self.heights(start[None])[0], 1e-11)])[0]

    def descend(self, here: Height, tolerance: float, held: Array | None = None) -> Search[Height]:
        """BFGS steps to within ``tolerance`` standard errors of a minimum.

        They keep held·x as it is, where ``held`` has orthonormal rows.
        """
        if not np.isfinite(here.value):
            return here
        inverse, held = here.covariance, np.zeros((0, len(here.x))) if held is None else held
        if len(held):
            along = held @ inverse
            inverse -= along.T @ np.linalg.solve(along @ held.T, along)
        for _ in range(_STEPS):
            # The score along ``held`` stays large, and would drown the rest in its rounding.
            score = here.score - (held @ here.score) @ held
            step = inverse @ score
            if not step @ score > tolerance**2:
                return here._replace(converged=True)
            step -= (held @ step) @ held
            step /= max(1, (step @ step / self.weight) ** 0.5 / _LONGEST)
            rounding = 1e-11 * (abs(here.value) + 1)
            while not (new := (yield here.x + step)).value <= here.value + rounding:
                step /= 2
            change = here.score - new.score
            if (curvature := change @ step) > 0:
                moved = inverse @ change
                shared = (step * (1 + change @ moved / curvature) / 2 - moved) / curvature
                update = shared[:, None] * step
                inverse += update + update.T
            here = new
        return here._replace(converged=False)


def adjusted(family: Family, x: Array, root: Array, block: Rows) -> Array:
    """The response whose ordinary score is Firth's modified score at x. The block's X is Z."""
    eta = _etas(x[None], block)[0]
    per_unit = family.score(np.ones(1), eta) - family.score(np.zeros(1), eta)
    return block.y + _adjustments(family, eta[None], root[None], block.X)[0] / per_unit


def mapped(rows: RowSource, function: Callable[[Rows], Rows]) -> RowSource:
    """Rows in memory are mapped once, and others afresh in each pass."""
    return function(rows) if isinstance(rows, Rows) else _Mapped(rows, function)


@dataclass(frozen=True)
class _Mapped:
    source: RowSource
    function: Callable[[Rows], Rows]

    def reduce(self, function: Callable[[Rows], Part], merge: Callable[[list[Part]], Part]) -> Part:
        return self.source.reduce(partial(_compose, function, self.function), merge)


def _compose(outer: Callable[[Rows], Part], inner: Callable[[Rows], Rows], block: Rows) -> Part:
    return outer(inner(block))


def _etas(xs: Array, block: Rows) -> Array:
    return xs @ block.X.T + block.offset


def _start(family: Family, block: Rows) -> tuple[Array]:
    return ((block.w * (family.start(block.y) - block.offset)) @ block.X,)


def _information(family: Family, xs: Array, block: Rows) -> tuple[Array, Array]:
    """The loss and ZᵀWZ at each x."""
    loss, information = np.zeros(len(xs)), np.zeros((*xs.shape, xs.shape[1]))
    for strip in block.strips():
        etas = _etas(xs, strip)
        loss += family.deviance(strip.y, etas) @ strip.w / 2
        for total, roots in zip(
            information, np.sqrt(strip.w * family.working_weights(etas)), strict=True
        ):
            whitened = strip.X * roots[:, None]
            total += whitened.T @ whitened
    return loss, information


def leverages(family: Family, etas: Array, roots: Array, Z: Array) -> Array:
    """Per unit of each row's weight, with a row for each of several fits."""
    return np.array([row_squares(Z @ root) for root in roots]) * family.working_weights(etas)


def _adjustments(family: Family, etas: Array, roots: Array, Z: Array) -> Array:
    """What the prior adds to each row's score, per unit of its weight."""
    return leverages(family, etas, roots, Z) * family.weight_growth(etas) / 2


def _scores(family: Family, xs: Array, roots: Array, block: Rows) -> tuple[Array]:
    scores = np.zeros(xs.shape)
    for strip in block.strips():
        etas = _etas(xs, strip)
        modified = family.score(strip.y, etas) + _adjustments(family, etas, roots, strip.X)
        scores += (strip.w * modified) @ strip.X
    return (scores,)
