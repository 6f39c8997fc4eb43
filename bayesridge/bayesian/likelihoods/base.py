"""What a likelihood must know.

η is the linear predictor, offset included. The *scale* is the one further parameter that a family
may have: σ, or a dispersion. Arrays of η have a row for each row of data and
a column for each draw, and the scale has one entry for each draw.
"""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.draws import Draws
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem


class Cases(NamedTuple):
    """What is known of each row besides its columns and its response. None means 1, 1, 0 and 1."""

    weights: Any = None  # precisions, not multiplied by the trials
    trials: Any = None
    offset: Any = None
    counts: Any = None  # frequency or sampling weights, which leave the row's distribution as it is

    def column(self, part: slice) -> "Cases":
        """These rows, as columns that broadcast against draws, with every default filled in."""
        given = zip(self, (1.0, 1.0, 0.0, 1.0), strict=True)
        return Cases(*(usual if values is None else values[part, None] for values, usual in given))

    @property
    def power(self) -> Any:
        """What multiplies the log-density, where there is no σ for a precision to divide."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.weights * self.counts


def cases_of(rows: Rows) -> Cases:
    weights = rows.own_weights
    if rows.weights is None or (rows.trials is not None and (weights == 1).all()):
        return Cases(None, rows.trials, rows.offset)
    if rows.precisions is None:
        return Cases(None, rows.trials, rows.offset, weights)
    return Cases(weights, rows.trials, rows.offset)


def weighted_variable(kind: Any, parameters: dict[str, Any], observed: Any, weights: Any) -> Any:
    """``y`` from a PyMC distribution. Weights multiply its log-density and leave its draws."""
    if weights is None:
        return kind("y", **parameters, observed=observed, dims="row")

    def dist(*inputs: Any) -> Any:
        *values, _weights, size = inputs
        return kind.dist(**dict(zip(parameters, values, strict=True)), size=size)

    def logp(y: Any, *inputs: Any) -> Any:
        return inputs[-1] * library("pymc").logp(dist(*inputs, None), y, warn_rvs=False)

    return library("pymc").CustomDist(
        "y", *parameters.values(), weights, dist=dist, logp=logp, observed=observed, dims="row"
    )


class Likelihood(Protocol):
    """A family of responses. Methods on arrays take their ``cases`` from ``Cases.column``."""

    @property
    def dtype(self) -> type:
        """Of the responses."""

    @property
    def tau_df(self) -> float:
        """The degrees of freedom of τ's half-t prior."""

    def tau_scale(self, problem: WorkingProblem) -> float:
        """The scale of τ's half-t prior."""

    def observed(self, rows: Rows) -> Array:
        """The response as the user gave it, in a new array."""

    def variable(self, eta: Any, sigma: Any, observed: Any, cases: Cases) -> Any:
        """Add ``y``, and any free variable of the family's own, to the current PyMC model."""

    def mean(self, eta: Array) -> Array:
        """The inverse link: a mean, a probability or a rate."""

    def scale(self, draws: Draws) -> Array:
        """The scale in each draw."""

    def log_density(self, y: Array, eta: Array, scale: Array, cases: Cases) -> Array:
        """Each row's term of the log-likelihood, with its weight."""

    def draw(self, eta: Array, scale: Array, cases: Cases, rng: np.random.Generator) -> Array:
        """A new response for each entry of η."""

    def limits(self, eta: Array, scale: Array, cases: Cases, level: float) -> tuple[Array, Array]:
        """Equal-tailed limits for each row's new response, from the mixture over the draws."""


class Compiled(NamedTuple):
    """A likelihood on given rows, for the sampler. ``terms_kernel.py`` has the signatures."""

    terms: Any  # the part of the log-likelihood that η changes, and its slope in each η
    table: Array  # what ``terms`` needs, with a column for each row of data
    normalizer: Any  # the rest of the log-density of the dispersion's logarithm
    tally: Array  # what ``normalizer`` needs
    dispersion: float  # 0 if it is to be learned


@runtime_checkable
class Linked(Likelihood, Protocol):
    """A family other than the Gaussian. Its σ is 1, and its log-likelihood is concave in η."""

    def compiled(self, rows: Rows) -> Compiled: ...

    def start(self, rows: Rows) -> Array:
        """A finite η close to each response."""

    def curvature(self, rows: Rows, eta: Array, dispersion: float) -> Array:
        """Minus the second derivative of each row's term, at one η for each row."""


@runtime_checkable
class Coupled(Protocol):
    """A ``Linked`` likelihood that a constant added to all the η of a set of rows leaves alone.

    Its Hessian is that of ``curvature``, less a part that couples the rows of each set.
    """

    def sets(self, rows: Rows) -> Array:
        """Each row's set."""

    def information(self, rows: Rows, etas: Array, columns: Array) -> Array:
        """Minus the Hessian along these rows of ``columns``, typical of these rows of η."""
