"""What a family must know.

η is the linear predictor with its offset, μ the mean that goes with it, and y a number, a count
or a proportion. Each function of them has one value for each row, before the row's weight
multiplies it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special

from bayesridge.frequentist.penalties.base import Equivalent
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.linear.rows import Rows

LARGEST_ETA = 150.0  # a trial step may overshoot, and the square of its exponential must be finite

# Takes a function of y and η to its weighted sum over the rows, at some fit. With a second
# argument of True, the function is given the rows' precisions too.
Total = Callable[..., float]


class Words(NamedTuple):
    """For reports."""

    model: str  # as in "logistic regression"
    ratio: str  # what the exponential of a slope is, if it means anything
    link: str  # what η is
    mean: str  # what μ is
    separation: str  # what the columns {} do when they leave the likelihood without a maximum
    uniform: str  # what y is like when the intercept alone does that
    deviance: str = "deviance"
    error: str = "mean deviance"  # of prediction
    loss: str = "the negative log-likelihood"
    unpenalized: str = "Maximum likelihood"

    @property
    def suffix(self) -> str:
        """For a title, which leaves the linear model unnamed."""
        return f", {self.model}" if self.ratio else ""

    def units(self, per: str) -> str:
        return f"as {self.link} per {per}" if self.ratio else "in the data's own units"

    def cause(self, names: list[str], kind: str = "") -> str:
        """Why there is no maximum, as a clause. ``kind`` goes before the columns' names."""
        columns = [name for name in names if name != "intercept"]
        return self.separation.format(kind + listed(columns)) if columns else self.uniform


class Family(ABC):
    """The distribution of y given η."""

    words: ClassVar[Words]
    kernel: ClassVar[str]  # the module of its compiled loss, which a quadratic one does not need
    largest: ClassVar[float]  # the upper bound of y
    is_quadratic: ClassVar[bool] = False  # whether the loss is a sum of squares
    has_sigma: ClassVar[bool] = False  # whether a scale multiplies the variance; else σ is 1
    can_overdisperse: ClassVar[bool] = False  # whether y could vary more than the family allows
    confidence: ClassVar[tuple[str, ...]] = ("ml", "firth")  # its unpenalized intervals
    is_scaled: ClassVar[bool] = False  # whether its unknown only multiplies the loss
    is_coupled: ClassVar[bool] = False  # whether a row's loss depends on other rows' η
    is_additive: ClassVar[bool] = True  # whether an observation's loss is free of the others
    search_bounds: ClassVar[tuple[float, float]]  # of the t of ``searched``

    @property
    def nuisance(self) -> float:
        """The parameter that the compiled loss takes beside y and η, or 0 if it has none."""
        return 0.0

    @property
    def unknowns(self) -> int:
        """How many parameters of its own it has yet to learn."""
        return 0

    @property
    def warnings(self) -> list[str]:
        """About what it has learned."""
        return []

    def on(self, rows: Rows) -> "Family":
        """For these rows, which a stacked model's functions of y and η must see all together."""
        return self

    def table(self, rows: Rows) -> Array:
        """What its compiled functions read."""
        return np.array([rows.w, rows.y])

    def sides(self, rows: Rows, columns: Array) -> tuple[Array, Array]:
        """Sums of the columns that can rise for ever at no cost in likelihood, and the others.

        For ``separation.py``. The first are at the rows whose y is at a bound, with its sign.
        """
        side = (rows.y >= self.largest) * 1.0 - (rows.y <= 0)
        return columns[side != 0] * side[side != 0, None], columns[side == 0]

    def settled(self, total: Total | None) -> "Family":
        """With its unknowns at their maximum likelihood given a fit, or at a first guess."""
        return self

    def searched(self, t: float, rows: Rows) -> "Family":
        """With its unknown at t, which a search beside other scales starts from 1."""
        return self

    def sizes(self, rows: Rows) -> Array | None:
        """What ``quantile`` must know of each row, if anything: how many it is the mean of."""
        return rows.trials

    def centred(self, rows: Rows, shift: float) -> Rows:
        """The rows that η less ``shift`` is fitted to. Only the identity link can have a shift."""
        return rows

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """The inverse of the link."""

    @abstractmethod
    def start(self, y: Array) -> Array:
        """A finite η near the link of y."""

    @abstractmethod
    def loss(self, y: Array, eta: Array) -> Array:
        """The negative log-likelihood, without ``constant``."""

    @abstractmethod
    def constant(self, rows: Rows) -> Array:
        """The rest of the negative log-likelihood, which does not depend on η."""

    @abstractmethod
    def deviance(self, y: Array, eta: Array) -> Array:
        """Twice the loss in excess of a perfect fit's."""

    @abstractmethod
    def score(self, y: Array, eta: Array) -> Array:
        """The rate at which the loss falls as η rises: minus its gradient."""

    @abstractmethod
    def curvature(self, y: Array, eta: Array) -> Array:
        """The loss's second derivative in η."""

    @abstractmethod
    def working_weights(self, eta: Array) -> Array:
        """The curvature's expectation, which is also the score's variance."""

    # Firth's fit and the simulation studies need the next four. A stacked model has neither.

    def link(self, mean: Array) -> Array:
        raise NotImplementedError

    def variance(self, mean: Array) -> Array:
        raise NotImplementedError

    def weight_growth(self, eta: Array) -> Array:
        """The derivative of the working weight's logarithm."""
        raise NotImplementedError

    def quantile(self, probability: Array, eta: Array, size: Array | None = None) -> Array:
        """Of y. At uniform probabilities it simulates a new y."""
        raise NotImplementedError

    def in_scikit_learn(self, lam: float, weight: float, equivalent: Equivalent) -> str | None:
        """The call with the same estimate, if there is one. ``weight`` is Σw."""
        return None


@dataclass(frozen=True)
class Dispersed(Family):
    """A family with a ``dispersion``, which is None while it is to be learned."""

    dispersion: float | None = None

    @property
    def nuisance(self) -> float:
        assert self.dispersion is not None, "the family must be settled first"
        return self.dispersion

    @property
    def unknowns(self) -> int:
        return int(self.dispersion is None)


def rate(eta: Array) -> Array:
    """The inverse of the log link."""
    return np.exp(np.minimum(eta, LARGEST_ETA))


def digamma_less_log(x: Array) -> Array:
    """ψ(x) − log x, from its asymptotic series where the subtraction would cancel."""
    inverse = 1 / (x * x)
    series = -0.5 / x - inverse * (1 / 12 - inverse * (1 / 120 - inverse / 252))
    return np.where(x > 100, series, special.digamma(x) - np.log(x))
