"""Whether the likelihood has a maximum, by linear programming (Konis 2007).

Give a row the side +1 if its y is at the upper bound, −1 if it is 0, and 0 otherwise; a stacked
model has differences of rows in their place. There is no maximum exactly when some direction of the
coefficients moves η towards its side in at least one row, against it in none, and not at all where
the side is 0. Of those directions the program finds the one of least absolute sum, which has few
columns. It sees only the rows that earlier answers got wrong, so it takes a few passes and little
memory.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import FamilyProblem
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import advance
from bayesridge.linear.rows import Rows

_TIE = 1e-9  # in sds of the columns: rows that overlap by less count as tied
_INTERCEPT_COST = 1e-3


class SeparationError(ValueError):
    """The likelihood has no maximum over columns that no penalty holds."""

    def __init__(
        self, message: str, columns: list[str] | None = None, absent: list[str] | None = None
    ) -> None:
        super().__init__(message)
        self.columns, self.absent = columns or [], absent or []  # the latter are classes


def separating(problem: FamilyProblem, columns: Array) -> list[str]:
    """The names of those ``columns`` that separate; empty if the maximum over them exists."""
    design, terms = problem.design, problem.design.terms
    if not len(columns) and not terms.fit_intercept:
        return []
    # Indicators stay as they are, so that a level is named rather than all the others.
    plain, is_lead = terms.indicator[columns], np.isin(terms.named(columns), terms.layout.leads)
    shift, sd = np.where(plain, 0, design.shift[columns]), np.where(plain, 1, design.sd[columns])
    lead = int(terms.fit_intercept)
    costs = np.r_[np.full(lead, _INTERCEPT_COST), np.where(is_lead, _INTERCEPT_COST, 1)]
    search = _Search(columns, shift, sd, lead, problem.family, np.zeros((len(costs), 0)))
    # Each direction settles some rows. The others may be separated by further columns.
    while (direction := _direction(problem, search, costs)) is not None:
        search = search._replace(found=np.column_stack([search.found, direction]))
    used = np.abs(search.found).max(axis=1, initial=0) > 10 * _TIE
    return terms.named(columns[used[lead:] & ~is_lead]) or (["intercept"] if used.any() else [])


def require_free_maximum(problem: FamilyProblem) -> None:
    design = problem.design
    if design.unstacked is not design and not len(design.unstacked.free):
        return  # every class has rows, which bounds its intercept
    if names := separating(problem, np.sort(np.r_[design.free, design.redundant])):
        cause = problem.family.words.cause(names, "the unpenalized ")
        remedy = "Penalize such a column, merge such a level with another, or leave it out."
        if set(names) & set(design.terms.layout.lines):
            remedy = "A smooth's straight line is never penalized, so write its x as a plain term."
        if names == ["intercept"]:
            remedy = "Check which column y is, and which rows were left out."
        raise SeparationError(f"No finite estimate exists, because {cause}. {remedy}", names)


class _Search(NamedTuple):
    columns: Array
    shift: Array
    sd: Array
    lead: int  # 1 with an intercept
    family: Family
    found: Array  # the directions so far, as columns

    def signed(self, block: Rows) -> tuple[Array, Array]:
        """side·[1, scaled columns] of the rows at a bound and not yet settled; and the others."""
        scaled = (block.X[:, self.columns] - self.shift) / self.sd
        scaled = np.column_stack([np.ones((len(block), self.lead)), scaled])
        bound, inside = self.family.sides(block, scaled)
        return bound[~(bound @ self.found > 10 * _TIE).any(axis=1)], inside

    def total(self, block: Rows) -> Array:
        return self.signed(block)[0].sum(axis=0)

    def wrong(self, direction: Array, block: Rows) -> Array:
        bound, inside = self.signed(block)
        return _worst(direction, [bound, inside, -inside])


def _worst(direction: Array, parts: list[Array]) -> Array:
    """The constraints row·direction ≥ 0 that fail by most, without repeats."""
    rows = np.vstack([part[part @ direction < -_TIE] for part in parts])
    _, first = np.unique(rows @ direction, return_index=True)
    return rows[first[: 50 + 4 * len(direction)]]


def _direction(problem: FamilyProblem, search: _Search, costs: Array) -> Array | None:
    """A separating direction whose largest entry is ±1, if there is one."""
    total = problem.rows.reduce(search.total, partial(np.sum, axis=0))
    if np.abs(total).max() < _TIE * problem.design.n:
        return None
    constraints = total[None] / np.abs(total).max()  # the first asks that some row move
    while True:
        advance(0)
        answer = scipy.optimize.linprog(
            np.r_[costs, costs],
            A_ub=np.hstack([-constraints, constraints]),
            b_ub=-np.eye(1, len(constraints))[0],
            options={"primal_feasibility_tolerance": _TIE / 10},
        )
        if not answer.success:
            return None
        direction = answer.x[: len(costs)] - answer.x[len(costs) :]
        direction /= np.abs(direction).max()
        wrong = problem.rows.reduce(partial(search.wrong, direction), partial(_worst, direction))
        if len(wrong) and (constraints @ direction).min() >= -_TIE:
            constraints = np.vstack([constraints, wrong])
            continue
        moved = search._replace(found=np.column_stack([search.found, direction]))
        left = problem.rows.reduce(moved.total, partial(np.sum, axis=0))
        return None if len(wrong) or np.array_equal(left, total) else direction
