"""Running the chains of ``linked_kernel.py``. All tuning ends with the warm-up."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.likelihoods.base import Compiled, Coupled, Linked
from bayesridge.bayesian.likelihoods.terms_kernel import log_likelihood
from bayesridge.bayesian.pooling import chains
from bayesridge.bayesian.pooling.blocks_kernel import FIRST, OWN, TAU, PooledState
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.bayesian.pooling.linked_kernel import LinkedInput, sweep
from bayesridge.bayesian.priors.base import Prior, scale_of_tau
from bayesridge.bayesian.samplers.starts import linked_scales
from bayesridge.ground.arrays import Array, column_squares
from bayesridge.ground.seeds import stream
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.absorbed import absorb
from bayesridge.linear.mixed_rows import MixedRows
from bayesridge.linear.predictor import predictor, reference
from bayesridge.linear.random_terms import RandomDesign
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingDesign

# The draws in each stage, and the rate at which it tunes the moves' sizes.
_STAGES = (25, 0.8), (50, 0.4), (75, 0.2), (100, 0.05)
_REFIT_FROM = 20  # draws
_CLEAR = 3.5  # standard errors of a correlation, were the draws independent
_LEAST_CURVATURE = 1e-12
_IDLE = 0.25  # a redraw moves log τ by about 1/√(2p), so walks of under this over √p add nothing


def sample(
    likelihood: Linked,
    prior: Prior,
    design: WorkingDesign,
    rows: Rows,
    pooling: Pooling,
    tau: float | None,
    settings: ChainSettings,
) -> PooledDraws:
    """Draws on the reference problem, with φ as their ``noise``. A ``tau`` of None is unknown."""
    problem, mixture, compiled = reference(design), prior.mixture(design), likelihood.compiled(rows)
    chains.require_feasible(design, Z := pooling.Z, settings)
    base, F, B = predictor(design, rows.X)
    columns, p = np.ascontiguousarray(np.hstack([F, B, Z.basis]).T), len(design.penalized)
    tau_scale = 0.0 if tau else scale_of_tau(prior, likelihood.tau_scale(problem))
    priors = chains.hyperpriors_of(pooling, problem.y_sd, 0.0, tau_scale, likelihood.tau_df)
    unknown, size = [OWN] * (not compiled.dispersion) + [TAU] * (not tau), len(columns)
    shared = LinkedInput(
        columns=columns,
        base=base if rows.offset is None else base + rows.offset,
        table=compiled.table,
        tally=compiled.tally,
        curvature=np.empty(0),
        score_at_zero=np.empty(0),
        follow=np.zeros((len(priors.scale), size)),
        constants=mixture.constants,
        shifts=_shifts(Z, rows) if isinstance(likelihood, Coupled) else np.empty((0, 3), np.int64),
        walks=np.tile(chains.schedule(Z, partial(chains.scales_of, Z), unknown, 1), (3, 1)),
    )
    sets = likelihood.sets(rows) if isinstance(likelihood, Coupled) else None
    fit, nests = _Fit(likelihood, rows, compiled, shared, Z, sets), chains.nests_of(Z)
    fit = fit._replace(given=fit.centred(fit.curvature(likelihood.start(rows), 1.0)))
    cost = len(Z.lengths) * (40 * len(rows) * (size + 20) + size**2 * (size + Z.count))

    def warmed(number: int) -> Callable[[int], Array]:
        rng = stream(settings.seed, "chain", number)
        first = (
            np.zeros(len(design.R) + p),
            linked_scales(number, tau, tau_scale, compiled.dispersion)[::-1],
        )
        chain, backup = (chains.new_chain(number, *first, priors, Z, mixture, p) for _ in range(2))
        fit.climb(chain, len(design.R))
        visited = np.r_[chain.x, chain.u, chain.scales][None]
        steps = compiled.terms, compiled.normalizer, mixture.redraw, mixture.variances

        def draws(count: int, tuning: float) -> Array:
            def some(out: Array) -> bool:
                return sweep(given, blocks, priors, chain, backup, *steps, tuning, out, rng)

            return chains.proceed(some, chain, count, cost, settings.thinning)

        for count, tuning in _STAGES:
            given = fit.quadratic(visited)
            if chain.steps[TAU] * np.sqrt(p) < _IDLE:
                given = given._replace(walks=given.walks[given.walks[:, 1] != TAU])
            blocks = chains.blocks_of(Z, given.curvature, given.columns.T)[0]._replace(**nests)
            visited = draws(count, tuning)
        given = given._replace(follow=fit.quadratic(visited).follow)
        return lambda count: draws(count, 0.0)

    parts, pooled = chains.gather(warmed, design, Z, settings, sum(n for n, _ in _STAGES))
    return PooledDraws(
        problem,
        settings.chains,
        theta=parts["theta"],
        noise=parts["phi"],
        sigma=np.ones(settings.total),
        tau=parts["tau"][0],
        dispersion=None if compiled.dispersion else parts["own"][0],
        latent=parts["latent"] if mixture.kept else None,
        **pooled,
    )


def _shifts(Z: RandomDesign, rows: Rows) -> Array:
    """Of a coupled likelihood: a level's effects for all the classes, or all the intercepts."""
    found = [
        (f, a, rows.stack if rows.stack > 1 else term.size)
        for f, term in enumerate(Z.factors.terms)
        for a in range(term.width)
        if rows.stack > 1 or (term.values[:, a] == 1).all()
    ]
    return np.array(found, np.int64).reshape(-1, 3)


class _Fit(NamedTuple):
    """The likelihood, as the warm-up reads it."""

    likelihood: Linked
    rows: Rows
    compiled: Compiled
    given: LinkedInput
    Z: RandomDesign
    sets: Array | None  # of a coupled likelihood

    def centred(self, weights: Array) -> LinkedInput:
        """Columns centred within the sets have the same likelihood, but act row by row."""
        if self.sets is None:
            return self.given
        adding = sparse.csr_array((weights, (self.sets, np.arange(len(weights)))))
        means = (adding @ self.given.columns.T) / adding.sum(axis=1)[:, None]
        return self.given._replace(columns=self.given.columns - means.T[:, self.sets].copy())

    def eta(self, x: Array, u: Array) -> Array:
        return self.given.base + x @ self.given.columns + self.Z.factors.at(u.T).T

    def curvature(self, eta: Array, dispersion: Any) -> Array:
        return self.likelihood.curvature(self.rows, eta, dispersion) + _LEAST_CURVATURE

    def quadratic(self, visited: Array) -> LinkedInput:
        """The input with the log-likelihood's average slope and curvature over the last draws."""
        ends = np.cumsum([len(self.given.columns), self.Z.factors.count, len(self.given.follow)])
        x, u, scales, _ = np.split(visited, ends, axis=1)
        last = slice(-2 * _REFIT_FROM, None, 2)
        eta, own = self.eta(x[last], u[last]), scales[last, OWN, None]
        slope = log_likelihood(self.compiled, eta, own)[1].mean(axis=0)
        curvature, follow = self.curvature(eta, own).mean(axis=0), self.given.follow.copy()
        sds = slice(FIRST, FIRST + len(self.Z.factors.lengths))
        follow[sds] = _clear_slopes(scales[:, sds], x)
        given = self.centred(curvature)
        at_zero = slope + curvature * self._replace(given=given).eta(x[last], u[last]).mean(axis=0)
        return given._replace(curvature=curvature, score_at_zero=at_zero, follow=follow)

    def climb(self, chain: PooledState, free: int) -> None:
        """Move the chain near the mode given its scales, with θ ~ N(0, τ²), by Newton's method."""
        Z, given, scales, size = self.Z, self.given, chain.scales, len(chain.x)
        eta, slope, best = self.likelihood.start(self.rows), np.zeros(len(self.rows)), -np.inf
        sds = scales[FIRST:][Z.owner]
        root = Z.factors.root(np.diag(scales[FIRST:]))
        of_u, of_curves = np.split(sds, [Z.factors.count])
        of_x = np.r_[np.full(size - free - len(of_curves), scales[TAU]), of_curves]
        prior_rows = np.eye(size, size + 1)[free:] / of_x[:, None]
        for _ in range(50):
            weights = self.curvature(eta, scales[OWN])
            matrix = np.column_stack([given.columns.T, eta - given.base + slope / weights])
            absorbed = absorb(MixedRows(Z.factors, weights, matrix), root)
            stack = np.vstack([absorbed.matrix, prior_rows])
            lengths = np.linalg.norm(stack[:, :-1], axis=0)
            x = np.linalg.lstsq(stack[:, :-1] / lengths, stack[:, -1], rcond=None)[0] / lengths
            u = root @ (absorbed.z @ np.r_[-x, 1])
            for _ in range(40):
                value, slope = log_likelihood(self.compiled, eta := self.eta(x, u), scales[OWN])
                value -= (np.r_[x[free:] / of_x, u / of_u] ** 2).sum() / 2
                if value >= best:
                    break
                x, u = (x + chain.x) / 2, (u + chain.u) / 2
            chain.x[:], chain.u[:] = x, u
            if value < best + 0.01:
                return
            best = value


def _clear_slopes(sds: Array, x: Array) -> Array:
    """Of each entry of x on each sd, over these draws; or 0 where chance could have made it."""
    sds, x = sds - sds.mean(axis=0), x - x.mean(axis=0)
    products, squares = sds.T @ x, column_squares(sds)[:, None]
    is_clear = len(x) * products**2 > _CLEAR**2 * squares * column_squares(x)
    return products / np.where(is_clear, squares, np.inf)
