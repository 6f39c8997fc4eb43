"""What a family must know.

η is the linear predictor with its offset, μ the mean that goes with it, and y a count or a
proportion. Each function of them has one value for each row, before the row's weight multiplies it.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed

LARGEST_ETA = 150.0  # a trial step may overshoot, and the square of its exponential must be finite

# Takes a function of y and η to its weighted sum over the rows, at some fit.
Total = Callable[[Callable[[Array, Array], Array]], float]


class Words(NamedTuple):
    """For reports."""

    model: str  # as in "logistic regression"
    ratio: str  # what the exponential of a slope is
    link: str  # what η is
    mean: str  # what μ is
    separation: str  # what the columns {} do when they leave the likelihood without a maximum
    uniform: str  # what y is like when the intercept alone does that

    def cause(self, names: list[str], kind: str = "") -> str:
        """Why there is no maximum, as a clause. ``kind`` goes before the columns' names."""
        columns = [name for name in names if name != "intercept"]
        return self.separation.format(kind + listed(columns)) if columns else self.uniform


class Form(NamedTuple):
    """Two numbers that describe the loss to the compiled solver, which serves every family.

    With e = exp(η), the score is (y − (1 − bounded·y)·e) / (1 + saturation·e).
    """

    saturation: float
    bounded: float


class Family(Protocol):
    """The distribution of y given η."""

    @property
    def words(self) -> Words: ...

    @property
    def form(self) -> Form: ...

    @property
    def largest(self) -> float:
        """The upper bound of y. The lower one is 0."""

    @property
    def unknowns(self) -> int:
        """How many parameters of its own it has yet to learn."""

    @property
    def warnings(self) -> list[str]:
        """About what it has learned."""

    def settled(self, total: Total | None) -> "Family":
        """With its unknowns at their maximum likelihood given a fit, or at a first guess."""

    def link(self, mean: Array) -> Array: ...

    def mean(self, eta: Array) -> Array:
        """The inverse of the link."""

    def variance(self, mean: Array) -> Array: ...

    def start(self, y: Array) -> Array:
        """A finite η near the link of y."""

    def loss(self, y: Array, eta: Array) -> Array:
        """The negative log-likelihood, without ``constant``."""

    def constant(self, y: Array, trials: Array | None) -> Array:
        """The rest of the negative log-likelihood, which does not depend on η."""

    def deviance(self, y: Array, eta: Array) -> Array:
        """Twice the loss in excess of a perfect fit's."""

    def score(self, y: Array, eta: Array) -> Array:
        """The rate at which the loss falls as η rises: minus its gradient."""

    def curvature(self, y: Array, eta: Array) -> Array:
        """The loss's second derivative in η."""

    def working_weights(self, eta: Array) -> Array:
        """The curvature's expectation, which is also the score's variance."""

    def weight_growth(self, eta: Array) -> Array:
        """The derivative of the working weight's logarithm."""

    def in_scikit_learn(self, lam: float, weight: float, l1_ratio: float) -> str | None:
        """The call with the same estimate, if there is one. ``weight`` is Σw."""

    def can_overdisperse(self, has_trials: bool) -> bool:
        """Whether y could vary more around its mean than the family allows."""

    def quantile(self, probability: Array, eta: Array, trials: Array | None = None) -> Array:
        """Of y. At uniform probabilities it simulates a new y."""


def rate(eta: Array) -> Array:
    """The inverse of the log link."""
    return np.exp(np.minimum(eta, LARGEST_ETA))
