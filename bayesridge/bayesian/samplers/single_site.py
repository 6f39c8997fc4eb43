"""Gibbs chains for a Gaussian response that factor no matrix: X is sparse, or slopes have bounds.

A pass over single slopes costs as much as X has nonzeros. Such passes cross slowly between
correlated columns, so now and then all the slopes are drawn together, by conjugate gradients
(Papandreou and Yuille 2010). That draw is kept if it lies within the bounds.
"""

import numpy as np

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.hyperpriors import NU, require_proper, tau_scale
from bayesridge.bayesian.priors.base import Prior
from bayesridge.bayesian.priors.mixture_kernel import HalfT
from bayesridge.bayesian.samplers.single_site_kernel import SiteInput, SiteState, sweep
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.seeds import stream
from bayesridge.linear.sparse import Projected
from bayesridge.linear.working import WorkingProblem

WARM_UP = 100
_BLOCK_EVERY = 10  # draws
_PASS_WORK = 4e5  # numbers read for each draw, where passes are cheap


def sample(
    prior: Prior,
    problem: WorkingProblem,
    tau: float | None,
    sigma: float | None,
    settings: ChainSettings,
) -> Draws:
    """A ``tau`` or ``sigma`` of None is unknown."""
    design, mixture, A = (
        problem.design,
        prior.mixture(problem.design),
        Projected.of(problem.design.A),
    )
    if sigma is None and not design.is_sparse:
        require_proper(problem)
    (n, p), y, scale = A.shape, np.ascontiguousarray(problem.y), tau_scale(problem)
    low, high = np.outer([-np.inf, np.inf], np.ones(p)) if design.bounds is None else design.bounds
    priors = HalfT(0.0 if sigma else problem.sigma_scale, NU), HalfT(0.0 if tau else scale, NU)
    given = SiteInput(
        y,
        float(design.dof),
        low,
        high,
        *priors,
        mixture.constants,
        mixture.proportional and not tau,
    )
    passes = settings.thinning * int(np.clip(_PASS_WORK / (A.S.nnz + 10 * p), 6, 50))
    columns, results = A.compiled, np.empty((p + 2, settings.total))

    def run_chain(number: int) -> None:
        rng, apart = stream(settings.seed, "chain", number), (1.0, 0.3, 0.6, 0.45)[number % 4]
        scales = np.array(
            [sigma or apart * problem.sigma_scale, tau or scale / apart / np.sqrt(p) / 3]
        )
        state = SiteState(np.clip(0.0, low, high), scales, mixture.latent.copy(), np.empty(p))
        for draw in range(-WARM_UP, settings.draws):
            if not draw % _BLOCK_EVERY:
                if draw > -WARM_UP:
                    lams, noise = scales[0] ** 2 / state.v, scales[0] * rng.standard_normal(n + p)
                    right = (y - A @ state.theta + noise[:n]) @ A + np.sqrt(lams) * noise[n:]
                    new = state.theta + A.solve(lams, right - lams * state.theta, 1e-8)
                    state.theta[:] = new if ((low <= new) & (new <= high)).all() else state.theta
                residual, along = y - A.S @ state.theta, -A.K @ state.theta
            sweep(
                columns,
                given,
                state,
                residual,
                along,
                mixture.redraw,
                mixture.variances,
                passes,
                rng,
            )
            if draw >= 0:
                results[:, number * settings.draws + draw] = np.r_[state.theta, scales]
            advance()

    run(run_chain, range(settings.chains), "Sampling", settings.chains * (WARM_UP + settings.draws))
    noise = results[p] * stream(settings.seed, "free").standard_normal(
        (len(design.R), settings.total)
    )
    return Draws(problem, settings.chains, results[:p], noise, results[p], results[p + 1])
