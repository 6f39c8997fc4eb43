"""Running the chains of ``linked_kernel.py``. All tuning ends with the warm-up."""

from typing import Any

import numpy as np

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.likelihoods.base import Linked
from bayesridge.bayesian.pooling import chains
from bayesridge.bayesian.pooling.blocks_kernel import FIRST, OWN, TAU, PooledState
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.bayesian.pooling.linked_kernel import LinkedInput, log_density, sweep
from bayesridge.bayesian.priors.base import Prior, scale_of_tau
from bayesridge.bayesian.samplers.starts import linked_scales
from bayesridge.ground.arrays import Array
from bayesridge.ground.seeds import stream
from bayesridge.linear.absorbed import absorb
from bayesridge.linear.cells import Factors, reduce_cells
from bayesridge.linear.predictor import predictor, reference
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingDesign

# The draws in each stage, and the rate at which it tunes the moves' sizes.
_STAGES = (25, 0.8), (50, 0.4), (75, 0.2), (100, 0.05)
_REFIT_FROM = 20  # draws
_LEAST_CURVATURE = 1e-12


def sample(
    likelihood: Linked,
    prior: Prior,
    design: WorkingDesign,
    rows: Rows,
    factors: Factors,
    tau: float | None,
    settings: ChainSettings,
) -> PooledDraws:
    """Draws on the reference problem, with φ as their ``noise``. A ``tau`` of None is unknown."""
    chains.require_feasible(design, factors, settings)
    problem, mixture, compiled = reference(design), prior.mixture(design), likelihood.compiled(rows)
    base, F, B = predictor(design, rows.X)
    columns, p = np.ascontiguousarray(np.hstack([F, B]).T), len(design.penalized)
    tau_scale, size = (
        0.0 if tau else scale_of_tau(prior, likelihood.tau_scale(problem)),
        len(columns),
    )
    shared = LinkedInput(
        columns=columns,
        base=base if rows.offset is None else base + rows.offset,
        table=compiled.table,
        tally=compiled.tally,
        curvature=np.empty(0),
        score_at_zero=np.empty(0),
        constants=mixture.constants,
        hyperpriors=np.r_[0.0, tau_scale, np.full(len(factors.sizes), problem.y_sd)],
        tau_df=likelihood.tau_df,
        walks=np.array([FIRST, *[OWN] * (not compiled.dispersion), *[TAU] * (not tau)] * 3),
    )
    cost = len(factors.sizes) * (40 * len(rows) * (size + 20) + size**2 * (size + factors.count))

    def run_chain(number: int) -> Array:
        rng = stream(settings.seed, "chain", number)
        scales = linked_scales(number, tau, tau_scale, compiled.dispersion)[::-1]
        scales = np.r_[scales, chains.first_scales(number, problem.y_sd, factors)]
        x, u = np.zeros(size), np.zeros(factors.count)
        chain, backup = (chains.new_chain(x, u, scales, mixture, p) for _ in range(2))
        _climb(likelihood, rows, compiled.terms, shared, factors, chain)
        visited = np.r_[chain.x, chain.u, chain.scales][None]
        steps = compiled.terms, compiled.normalizer, mixture.redraw, mixture.variances

        def draws(count: int, tuning: float) -> Array:
            def some(out: Array) -> bool:
                return sweep(given, blocks, chain, backup, *steps, tuning, out, rng)

            return chains.proceed(some, chain, count, cost, settings.thinning)

        for count, tuning in _STAGES:
            given = _refitted(likelihood, rows, compiled.terms, shared, factors, backup, visited)
            blocks = chains.blocks_of(factors, given.curvature, columns.T)
            visited = draws(count, tuning)[-2 * _REFIT_FROM :: 2]
        return draws(settings.draws, 0.0)

    parts = chains.gather(run_chain, design, factors, settings, sum(n for n, _ in _STAGES))
    return PooledDraws(
        problem,
        settings.chains,
        theta=parts["theta"],
        noise=parts["phi"],
        sigma=np.ones(settings.total),
        tau=parts["tau"][0],
        dispersion=None if compiled.dispersion else parts["own"][0],
        latent=parts["latent"] if mixture.kept else None,
        effects=parts["effects"],
        level_scales=parts["level_scales"],
    )


def _refitted(
    likelihood: Linked,
    rows: Rows,
    terms: Any,
    given: LinkedInput,
    factors: Factors,
    backup: PooledState,
    visited: Array,
) -> LinkedInput:
    """The input with the log-likelihood's average slope and curvature over these draws."""
    eta, slope, totals = np.empty(len(rows)), np.empty(len(rows)), np.zeros((3, len(rows)))
    ends = np.cumsum([len(backup.x), len(backup.u), len(backup.scales)])
    for draw in visited:
        backup.x[:], backup.u[:], backup.scales[:], _ = np.split(draw, ends)
        log_density(given, factors.codes, backup, terms, eta, slope)
        totals += eta, slope, likelihood.curvature(rows, eta, backup.scales[OWN]) + _LEAST_CURVATURE
    eta, slope, curvature = totals / len(visited)
    return given._replace(curvature=curvature, score_at_zero=slope + curvature * eta)


def _climb(
    likelihood: Linked,
    rows: Rows,
    terms: Any,
    given: LinkedInput,
    factors: Factors,
    chain: PooledState,
) -> None:
    """Move the chain near the mode given its scales, under a N(0, τ²) prior, by Newton's method."""
    eta, slope, scales, best = likelihood.start(rows), np.zeros(len(rows)), chain.scales, -np.inf
    chain.v[:], size = scales[TAU] ** 2, len(chain.x)
    prior_rows = np.eye(size, size + 1)[size - len(chain.v) :] / scales[TAU]
    for _ in range(50):
        weights = likelihood.curvature(rows, eta, scales[OWN]) + _LEAST_CURVATURE
        matrix = np.column_stack([given.columns.T, eta - given.base + slope / weights])
        absorbed = absorb(reduce_cells(factors, weights, matrix), scales[FIRST:] ** 2)
        stack = np.vstack([absorbed.matrix, prior_rows])
        x = np.linalg.lstsq(stack[:, :-1], stack[:, -1], rcond=None)[0]
        old_x, old_u = chain.x.copy(), chain.u.copy()
        chain.x[:], chain.u[:] = x, absorbed.roots * (absorbed.z @ np.r_[-x, 1])
        for _ in range(40):
            value = log_density(given, factors.codes, chain, terms, eta, slope)
            value -= ((chain.u / absorbed.roots) ** 2).sum() / 2
            if value >= best:
                break
            chain.x[:], chain.u[:] = (chain.x + old_x) / 2, (chain.u + old_u) / 2
        if value < best + 0.01:
            return
        best = value
