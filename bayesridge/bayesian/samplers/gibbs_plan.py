"""Choosing the moves of a Gibbs chain. Each choice has the same posterior, at another cost."""

import numpy as np

from bayesridge.bayesian.priors.base import Prior, ScaleMixture
from bayesridge.bayesian.samplers import coordinate_kernel
from bayesridge.bayesian.samplers.slice_kernel import STRETCH, TRADE, TURN
from bayesridge.bayesian.samplers.state_kernel import SIGMA, TAU, Model
from bayesridge.ground.arrays import Array
from bayesridge.linear.working import WorkingDesign, WorkingProblem

_FORGETTING = 3.6  # a draw keeps exp(−this), 3%, of the last in its slowest direction
_FEW_ROWS = 40  # with fewer, finding L costs little more than stirring


def moves(model: Model, mixture: ScaleMixture) -> Array | None:
    """The slice sampler's. Few rows fix the sum of two variances better than either."""
    of_sigma, of_tau = model.hyperpriors[SIGMA] and not model.conjugate, model.hyperpriors[TAU]
    if of_sigma and of_tau and model.banded:  # where moves cost next to nothing
        return np.array(
            [STRETCH, TURN, TAU, SIGMA, TAU] if mixture.takes_turns else [STRETCH, TURN]
        )
    if of_sigma and of_tau:  # a trade alone would leave τ stuck whenever σ has little to give
        return np.array([SIGMA, TRADE, TAU] if model.wide else [SIGMA, TAU])
    return np.array([SIGMA if of_sigma else TAU]) if of_sigma or of_tau else None


def reuses(design: WorkingDesign, model: Model, mixture: ScaleMixture, visited: Array) -> bool:
    """Whether draws on wide data should share their latent variables, judged by these draws.

    Stirring moves the latent variables as well as new draws would, if the data say little about
    any one θⱼ: none stands out from its prior, and σ leaves each room to move alone. Single
    precision then serves too, unless some rows nearly repeat others.
    """
    (p, m), is_costly = model.columns.shape, model.hyperpriors[TAU] and not model.proportional
    d = design.spectrum.d
    if m < _FEW_ROWS or mixture.takes_turns or is_costly or len(d) < m or d[-1] < 1e-3 * d.mean():
        return False
    fits = visited[:, :p] * design.norms
    spread, sigma = np.median(fits.std(axis=0)), np.median(visited[:, p + SIGMA])
    stands_out = np.abs(fits.mean(axis=0)).max() > 2.5 * spread or np.abs(fits).max() > 30 * sigma
    return bool(spread < sigma and not stands_out)


def shares(design: WorkingDesign) -> Array:
    d = design.spectrum.d if design.is_wide else np.zeros(0)
    return design.norms**2 * (np.median(d) / d.sum() if len(d) else 0)


def passes(
    prior: Prior,
    problem: WorkingProblem,
    gram: Array | None,
    tau: float | None,
    sigma: float | None,
) -> int:
    """How many passes of single coefficients make one draw; 0 if drawing all at once is cheaper.

    A pass shrinks the slowest direction by about exp(−(1 + overshoot)·e), where e is the least
    eigenvalue of the posterior's precision once that is scaled to a unit diagonal.
    """
    design, p = problem.design, len(problem.design.penalized)
    if gram is None or tau is None or p < 100 or design.dof < 2 * p:
        return 0
    noise = sigma**2 if sigma else problem.rotated.outside / (design.dof - design.spectrum.rank)
    if noise < 1e-10 * (problem.y @ problem.y):  # the running RSS would lose its digits
        return 0
    # Large coefficients are held less firmly than the prior's variance suggests.
    precision = gram + np.eye(p) * noise / (10 * prior.variance(design, tau))
    scale = np.sqrt(np.diag(precision))
    least = np.linalg.eigvalsh(precision / np.outer(scale, scale))[0]
    rate = (1 + coordinate_kernel.OVERSHOOT) * least
    return int(np.ceil(_FORGETTING / rate)) if rate * p > 15 * _FORGETTING else 0
