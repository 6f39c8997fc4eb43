"""What a penalty must know, and what follows for any penalty."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from bayesridge.frequentist.intervals.base import Intervals
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.penalties.shape import AnyShape
from bayesridge.frequentist.solution import Path, Solution
from bayesridge.ground.arrays import Array
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rows import RowSource
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingDesign, WorkingProblem

GRID = 100  # values of λ on a default path


class Equivalent(NamedTuple):
    """The same penalty in other tools."""

    call: str  # scikit-learn's, with {} for its alpha and any further arguments
    per_row: bool  # whether that alpha is λ/n rather than λ
    l1_ratio: float  # the share of the penalty that is absolute values


class Penalty(Protocol):
    """The estimate minimizes ½‖y − Aθ‖² + λ·penalty(θ), in the symbols of ``linear/working.py``."""

    @property
    def name(self) -> str:
        """As a sentence would have it, such as ``"elastic net"``."""

    @property
    def degree(self) -> int:
        """How a penalty factor is folded into a column's unit, as ``Terms`` explains."""

    @property
    def sparse(self) -> bool:
        """Whether it sets coefficients exactly to zero."""

    @property
    def equivalent(self) -> Equivalent | None: ...

    def shape(self, design: WorkingDesign) -> AnyShape: ...

    def path(self, problem: WorkingProblem, lams: Array) -> Path:
        """The estimate at each λ, in the order given."""

    def grid(self, problem: WorkingProblem) -> Array:
        """A falling log grid of λ, from an empty fit to nearly least squares."""

    def is_unique(self, problem: WorkingProblem, solution: Solution) -> bool:
        """Whether no other θ has the same objective."""

    def sampling(self, problem: WorkingProblem, solution: Solution, noise: Noise) -> Intervals:
        """How far the estimate moves from sample to sample."""


@runtime_checkable
class Smoother(Protocol):
    """The closed forms of a penalty whose estimate is linear in y. Each has one entry per λ."""

    def shrinkage(self, design: WorkingDesign, lams: Array) -> Array:
        """The share of each of A's singular directions that stays in the residual."""

    def sampling_variance(self, design: WorkingDesign, targets: Targets, lams: Array) -> Array:
        """Of each target's estimate, per unit of σ²."""

    def leave_one_out(
        self, problem: WorkingProblem, reduced: ReducedRows, rows: RowSource, lams: Array
    ) -> Array:
        """The mean squared error of predicting each row from the others."""

    def log_evidence(self, problem: WorkingProblem, lams: Array, sigma: float | None) -> Array:
        """log p(y | λ, σ), with a flat prior of density 1 on each free coefficient."""


def solve(penalty: Penalty, problem: WorkingProblem, lam: float) -> Solution:
    path = penalty.path(problem, np.array([lam]))
    return Solution(
        theta=path.thetas[:, 0],
        lam=lam,
        df=float(path.df[0]),
        rss=float(path.rss[0]),
        spare=float(path.spare[0]),
        converged=path.converged,
    )


def largest_lam(penalty: Penalty, problem: WorkingProblem) -> float:
    """The smallest λ at which every θⱼ is 0."""
    return penalty.shape(problem.design).largest_lam(problem.y @ problem.design.A)


def default_lams(penalty: Penalty, problem: WorkingProblem) -> Array:
    if not problem.design.norms.any():
        raise ValueError("The unpenalized columns explain all the others, so λ changes nothing.")
    return penalty.grid(problem)


def zero_lam_warnings(penalty: Penalty, design: WorkingDesign, lams: Array, fit: str) -> list[str]:
    """Where the unpenalized ``fit`` is not unique, only a smoother is given its limit at λ = 0."""
    if lams.all() or design.rank == len(design.penalized):
        return []
    cause = (
        f"{fit} is not unique here: {len(design.penalized):,} columns have rank {design.rank:,}."
    )
    if not isinstance(penalty, Smoother):
        raise ValueError(f"lam=0 is {fit.lower()}. {cause} Pass a lam above 0.")
    return [f"{cause} This is the solution of smallest norm, the limit of ridge as λ falls to 0."]
