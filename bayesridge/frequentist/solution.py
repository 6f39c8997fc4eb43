"""Penalized estimates along λ, in one form for both penalties."""

from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.penalties import lasso, ridge
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.working import WorkingProblem


@dataclass(frozen=True)
class Solutions:
    """One entry for each λ."""

    problem: WorkingProblem
    lams: Array
    df: Array
    rss: Array
    spare: Array  # n − k
    path: lasso.LassoPath | None = None

    @lazy
    def thetas(self) -> Array:
        """One column for each λ. Ridge's criteria do not need them."""
        return self.path.thetas if self.path else ridge.solve(self.problem, self.lams)

    @property
    def warnings(self) -> list[str]:
        return [lasso.STALLED] if self.path and not self.path.converged else []


@dataclass(frozen=True)
class Solution:
    """The estimate at one λ."""

    theta: Array
    lam: float
    df: float
    rss: float
    spare: float
    warnings: list[str]


def solve_path(problem: WorkingProblem, lams: Array) -> Solutions:
    """Solve with the penalty that the problem was prepared for."""
    design = problem.design
    if design.terms.penalty == "ridge":
        sizes = ridge.df(design, lams), ridge.rss(problem, lams), ridge.spare(design, lams)
        return Solutions(problem, lams, *sizes)
    path = lasso.solve(problem, lams)
    return Solutions(
        problem, lams, len(design.free) + path.rank, path.rss, design.dof - path.rank, path
    )


def solve(problem: WorkingProblem, lam: float) -> Solution:
    one = solve_path(problem, np.array([lam]))
    sizes = float(one.df[0]), float(one.rss[0]), float(one.spare[0])
    return Solution(one.thetas[:, 0], lam, *sizes, one.warnings)


def zero_lam_warnings(problem: WorkingProblem, lams: Array) -> list[str]:
    """At λ = 0, ridge has a limit even where least squares is not unique. The lasso has none."""
    design = problem.design
    if lams.all() or design.rank == len(design.penalized):
        return []
    cause = (
        f"Least squares is not unique here: {len(design.penalized):,} columns have rank "
        f"{design.rank:,}."
    )
    if design.terms.penalty == "lasso":
        raise ValueError(f"lam=0 is least squares. {cause} Pass a lam above 0.")
    return [f"{cause} This is the solution of smallest norm, the limit of ridge as λ falls to 0."]
