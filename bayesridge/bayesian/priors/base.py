"""What a prior must know. It is a prior on θ, the working slopes of ``linear/working.py``."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.samplers.exact import Exact
from bayesridge.ground.arrays import Array
from bayesridge.linear.working import WorkingDesign, WorkingProblem


class Words(NamedTuple):
    """How the report speaks of a prior."""

    name: str
    spread: str  # what τ is to it
    lam: str = ""  # λ from σ and τ
    tau: str = ""  # τ from σ and λ


class ScaleMixture(NamedTuple):
    """The prior as θⱼ ~ N(0, vⱼ), where the variances v follow from τ and latent variables.

    The two steps are compiled, with the signatures in ``mixture_kernel.py``.
    """

    redraw: Any  # draws τ, if unknown, and the latent variables, given θ
    variances: Any  # writes v, and returns log p(latent variables | τ) up to a constant
    latent: Array  # where the latent variables start
    constants: Array  # whatever else the two steps need
    proportional: bool  # whether v is proportional to τ²
    kept: bool = False  # whether the draws keep the latent variables
    needs_swap_moves: bool = False  # whether each of several correlated columns gives a mode


class Prior(Protocol):
    """A prior with one scale τ."""

    @property
    def words(self) -> Words: ...

    def variable(self, name: str, design: WorkingDesign, tau: Any, dims: str) -> Any:
        """Add the penalized slopes, in the user's units, to the current PyMC model."""

    def draw(self, design: WorkingDesign, tau: Array, rng: np.random.Generator) -> Array:
        """One row of θ for each τ."""

    def variance(self, design: WorkingDesign, tau: float) -> float:
        """Of θⱼ, averaged over the columns."""

    def mixture(self, design: WorkingDesign) -> ScaleMixture: ...


@runtime_checkable
class Tied(Prior, Protocol):
    """A prior whose mode is a penalized estimate, at λ = σ²/c(τ)."""

    def tie(self, tau: Any) -> Any:
        """c(τ), of a number, an array or a PyTensor variable."""

    def untie(self, c: float) -> float:
        """The τ that has this c(τ)."""

    def log_density(self, design: WorkingDesign, theta: Array, tau: float | Array) -> Array:
        """Of each θ along the last axis. An array of τ has one entry for each θ."""


@runtime_checkable
class Hierarchical(Prior, Protocol):
    """A prior whose latent variables are in its PyMC model, and so are kept with the draws."""

    def fitted_to(self, problem: WorkingProblem, sigma: float | None) -> Prior:
        """With its constants in the units of these data."""

    def tau_scale(self) -> float:
        """Of τ's half-t prior."""

    def latent_variables(self, draws: Draws) -> dict[str, Array]:
        """The values of its PyMC variables, each with a row for each entry of θ."""

    def latent_of(self, values: Callable[[str], Array], tau: Array) -> Array:
        """The reverse, from the draws that PyMC made of each variable by name."""

    def shrinkage(self, draws: Draws, local: WorkingDesign) -> Array:
        """The mean share of each slope's unpenalized estimate that the prior takes away."""


@runtime_checkable
class Conjugate(Protocol):
    """A prior whose posterior needs no Markov chain."""

    def exact(
        self,
        problem: WorkingProblem,
        tau: float | None,
        sigma: float | None,
        settings: ChainSettings,
    ) -> Exact:
        """A ``tau`` or ``sigma`` of None is unknown."""


def centre_and_unit(design: WorkingDesign) -> tuple[Array, Array]:
    """The penalized slopes are centre + unit·θ."""
    return design.terms.prior_mean[design.penalized], design.unit


def fitted_to(prior: Prior, problem: WorkingProblem, sigma: float | None) -> Prior:
    return prior.fitted_to(problem, sigma) if isinstance(prior, Hierarchical) else prior


def scale_of_tau(prior: Prior, usual: float) -> float:
    """Of τ's half-t prior: the likelihood's ``usual`` one, unless the prior has its own."""
    return prior.tau_scale() if isinstance(prior, Hierarchical) else usual
