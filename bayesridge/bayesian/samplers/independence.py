"""Independence Metropolis within Gibbs (Tierney 1994), for rows so many that x is nearly normal.

Proposals come from a t distribution at the mode, whatever the chain's state. So one product of
matrices gives the likelihood of many, where a Hamiltonian move reads all the rows for each one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from bayesridge.bayesian.likelihoods.terms_kernel import log_likelihood
from bayesridge.bayesian.priors.base import ScaleMixture
from bayesridge.bayesian.priors.mixture_kernel import HalfT
from bayesridge.bayesian.samplers.independence_kernel import choose
from bayesridge.bayesian.samplers.log_likelihood import LogLikelihood
from bayesridge.ground.arrays import Array, row_squares, slices
from bayesridge.ground.parallel import advance

WARM_UP = 30
_DF = 200  # for tails that are heavier than the posterior's
_TRIAL, _LEAST_ACCEPTED = 100, 0.7


@dataclass(frozen=True)
class Independence:
    log_lik: LogLikelihood
    mixture: ScaleMixture
    tau_prior: HalfT
    tau: float  # the given one, or where the chains start
    mode: Array
    root: Array  # the Cholesky factor of the precision at the mode

    def serves(self, rng: np.random.Generator) -> bool:
        """Whether a short trial accepts most proposals."""
        held = self._steps(_TRIAL, rng, 0)[1]
        return bool(np.mean(held == np.arange(_TRIAL)) > _LEAST_ACCEPTED)

    def chain(self, draws: int, thinning: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws of x, as rows, and of τ."""
        xs, held, taus = self._steps(thinning * (WARM_UP + draws), rng, 1 / thinning)
        kept = slice(thinning * WARM_UP, None, thinning)
        return xs[held[kept]], taus[kept]

    def _steps(
        self, count: int, rng: np.random.Generator, progress: float
    ) -> tuple[Array, Array, Array]:
        log_lik, mixture, size = self.log_lik, self.mixture, len(self.mode)
        z = rng.standard_normal((count, size)) / np.sqrt(rng.chisquare(_DF, (count, 1)) / _DF)
        xs = self.mode + solve_triangular(self.root, z.T, lower=True, trans="T").T
        log_weights = (_DF + size) / 2 * np.log1p(row_squares(z) / _DF)
        for part in slices(count, 4e6 / len(log_lik.base)):
            log_weights[part] += [
                log_likelihood(log_lik.compiled, log_lik.base + eta, log_lik.compiled.dispersion)[0]
                for eta in xs[part] @ log_lik.columns
            ]
            advance(progress * (part.stop - part.start))
        thetas = np.ascontiguousarray(xs[:, log_lik.free :])
        prior = mixture.latent.copy(), mixture.constants, self.tau_prior
        held, taus = np.zeros(count, np.int64), np.full(count, self.tau)
        choose(thetas, log_weights, *prior, mixture.redraw, mixture.variances, held, taus, rng)
        return xs, held, taus
