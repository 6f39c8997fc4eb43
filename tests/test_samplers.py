import signal
import subprocess
import sys
from dataclasses import replace

import arviz as az
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import null_space
from scipy.signal import lfilter

import bayesridge as br
from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.hyperpriors import tau_scale
from bayesridge.bayesian.priors.gaussian import Gaussian
from bayesridge.bayesian.priors.laplace import Laplace
from bayesridge.bayesian.priors.mixture_kernel import mixing_variance
from bayesridge.bayesian.samplers import algebra_kernel, diagnostics, gibbs
from bayesridge.bayesian.samplers.gibbs import ALTERNATING, BLOCKS, SHARING
from bayesridge.ground import progress
from bayesridge.inputs.prepare import prepare
from tests.plain import NARROW_PRIOR, PENALTIES, grid_quantiles, simulate

pytestmark = NARROW_PRIOR

few_draws = pytest.mark.filterwarnings("ignore:The draws may not represent")
PASSES = ((2, gibbs.NO_BLOCK),)


def use_schedule(monkeypatch, schedule):
    monkeypatch.setattr(gibbs, "final_schedule", lambda *_: schedule)


@pytest.mark.parametrize(
    ("n", "schedule"),
    [(2, BLOCKS), (2, ALTERNATING), (2, SHARING), (3, BLOCKS), (12, BLOCKS), (12, PASSES)],
)
@pytest.mark.parametrize("sigma", [0.9, None])
def test_gibbs_matches_quadrature_in_two_dimensions(n, schedule, sigma, monkeypatch):
    """Two rows take the wide form, three the tall one with σ collapsed, twelve the plain one."""
    use_schedule(monkeypatch, schedule)
    X, y = simulate(12, 2)
    X, y = X[:n] - X[:n].mean(axis=0), y[:n] - y[:n].mean()
    grid = np.linspace(-7, 7, 701)
    points = np.stack(np.meshgrid(grid, grid, indexing="ij"), axis=-1)
    rss = ((y - points @ X.T) ** 2).sum(axis=-1)
    sigmas = np.array([sigma]) if sigma else np.geomspace(0.005, 60, 120)
    weights = stats.t.pdf(sigmas / y.std(), 4) * sigmas ** (2.0 - n)
    mass = sum(w * np.exp(-rss / (2 * s**2)) for s, w in zip(sigmas, weights, strict=True))
    mass *= np.exp(-np.abs(points).sum(axis=-1) / 0.6)

    # With the intercept integrated out, the data are n − 1 contrasts of the rows.
    contrasts, base = null_space(np.ones((1, n))).T, prepare(*simulate(12, 2), 1).problem
    design = replace(base.design, A=contrasts @ X, n=n)
    problem = replace(base, design=design, y=contrasts @ y, y_squares=y @ y)
    draws = gibbs.sample(Laplace(), problem, 0.6, sigma, ChainSettings(25_000, 4, 0)).theta
    probabilities = [0.025, 0.25, 0.5, 0.75, 0.975]
    for j in range(2):
        limits = grid_quantiles(grid, mass.sum(axis=1 - j), probabilities)
        assert_allclose((draws[j][:, None] < limits).mean(axis=0), probabilities, atol=0.008)


@pytest.mark.parametrize("schedule", [BLOCKS, SHARING])
def test_the_moves_of_both_scales_on_wide_data_match_ridges_quadrature(schedule, monkeypatch):
    use_schedule(monkeypatch, schedule)
    problem, settings = prepare(*simulate(12, 30), 2).problem, ChainSettings(15_000, 4, 0)
    chains = gibbs.sample(Gaussian(), problem, None, None, settings)
    exact = Gaussian().exact(problem, None, None, settings).draws
    probabilities = [0.025, 0.25, 0.5, 0.75, 0.975]
    for read in (
        lambda d: d.sigma,
        lambda d: d.tau,
        lambda d: d.sigma / d.tau,
        lambda d: d.theta[0],
    ):
        limits = np.quantile(read(exact), probabilities)
        assert_allclose((read(chains)[:, None] < limits).mean(axis=0), probabilities, atol=0.012)


@pytest.mark.parametrize("unit", [1e-85, 1e85])
def test_the_draws_of_wide_data_follow_the_units_of_y(unit):
    X, y = simulate(12, 30)
    plain, scaled = (
        gibbs.sample(Laplace(), prepare(X, u * y, 1).problem, None, None, ChainSettings(20, 1, 0))
        for u in (1, unit)
    )
    assert_allclose(scaled.sigma / unit, plain.sigma, rtol=1e-6)


@pytest.fixture
def chosen(monkeypatch):
    """The schedule that each chain ends with."""
    schedules, choose = [], gibbs.final_schedule
    monkeypatch.setattr(
        gibbs, "final_schedule", lambda *a: schedules.append(choose(*a)) or schedules[-1]
    )
    return schedules


@pytest.mark.parametrize(("tau", "sigma"), [(0.03, 1.0), (0.03, None), (None, None)])
def test_one_coefficient_at_a_time_matches_ridges_exact_posterior(tau, sigma, chosen):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 201)) + 0.5 * rng.normal(size=(1500, 1))
    problem = prepare(X, X @ rng.normal(0, 0.03, 201) + rng.normal(size=1500), 2).problem
    settings = ChainSettings(1000, 4, 0)
    chains = gibbs.sample(Gaussian(), problem, tau, sigma, settings)
    exact = Gaussian().exact(problem, tau, sigma, settings).draws
    assert len(chosen) == 4 and BLOCKS not in chosen
    assert_allclose(*(np.quantile(d.tau, [0.1, 0.9]) for d in (chains, exact)), 0.015)
    # The sum is the direction that the data hold most firmly.
    ours, theirs = (np.vstack([d.theta, d.theta.sum(axis=0)]) for d in (chains, exact))
    errors = (ours.mean(axis=1) - theirs.mean(axis=1)) / theirs.std(axis=1) * np.sqrt(2000)
    assert np.abs(errors).max() < 4.2 and errors.std() < 1.2
    assert_allclose(ours.std(axis=1), theirs.std(axis=1), rtol=0.07)
    assert_allclose(
        np.quantile(chains.sigma, [0.1, 0.9]), np.quantile(exact.sigma, [0.1, 0.9]), 3e-3
    )


@pytest.mark.parametrize(("slope", "schedule"), [(0, ALTERNATING), (5, BLOCKS)])
def test_wide_data_take_passes_only_where_no_slope_stands_out(slope, schedule, chosen):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 400))
    problem = prepare(X, slope * X[:, 0] + rng.normal(size=60), 1).problem
    gibbs.sample(Laplace(), problem, 0.05, 1.0, ChainSettings(5, 2, 0))
    assert chosen == [schedule, schedule]


@few_draws
@pytest.mark.parametrize(
    ("penalty", "shape", "sigma", "tau"),
    [
        ("ridge", (30, 4), 1.5, 0.5),
        ("lasso", (10, 11), 1.5, 0.5),
        ("lasso", (30, 4), None, "infer"),
    ],
)
def test_nuts_gives_the_same_posterior(penalty, shape, sigma, tau):
    X, y = simulate(*shape, sigma=1 if tau == "infer" else 3)
    X = X - X.mean(axis=0) + (1e3 if tau == "infer" else 0.2)
    options = {"penalty": penalty, "sigma": sigma, "confidence": None, "progressbar": False}
    if shape[0] > shape[1] and sigma:
        options |= {"unpenalized": ["x1"], "weights": np.linspace(0.5, 2, len(y))}
    tuned = br.compare(X, y, tau, draws=10_000, **options)
    nuts = br.compare(X, y, tau, sampler="nuts", chains=2, draws=500, **options)
    assert nuts.check and "divergences" in nuts.report("full")
    assert type(nuts.idata) is type(tuned.idata) and "diverging" in nuts.idata.sample_stats
    for name, values in nuts.idata.posterior.data_vars.items():
        ours = tuned.idata.posterior[name].to_numpy().reshape(40_000, -1)
        theirs = values.to_numpy().reshape(2, 500, -1)
        for j in range(ours.shape[1]):
            for probability in (0.1, 0.5, 0.9):
                below = (theirs[..., j] < np.quantile(ours[:, j], probability)).astype(float)
                error = np.sqrt(
                    probability * (1 - probability) / min(az.ess(below, method="mean"), 1000)
                )
                assert abs(below.mean() - probability) < 4.2 * error, (name, j, probability)


@pytest.mark.parametrize(
    ("shape", "schedule"),
    [((20, 4), BLOCKS), ((8, 16), BLOCKS), ((8, 16), ALTERNATING), ((8, 16), SHARING)],
)
@pytest.mark.parametrize("infer", [False, True])
def test_simulation_based_calibration(shape, schedule, infer, monkeypatch):
    """Ranks of the log-likelihood, which a sampler that ignored the data would fail."""
    use_schedule(monkeypatch, schedule)
    rng = np.random.default_rng(3)
    base = prepare(*simulate(*shape), 1).problem
    A = np.pad(base.design.A, ((0, shape[0] - 1 - len(base.design.A)), (0, 0)))
    base = replace(base, design=replace(base.design, A=A))
    ranks = []
    for repeat in range(400):
        sigma = base.sigma_scale * abs(rng.standard_t(4))
        tau = tau_scale(base) * abs(rng.standard_t(4)) if infer else 0.7
        theta = rng.laplace(0, tau, shape[1])
        y = A @ theta + sigma * rng.normal(size=len(A))
        draws = gibbs.sample(
            Laplace(),
            replace(base, y=y),
            None if infer else tau,
            None,
            ChainSettings(190, 1, repeat),
        )
        thetas, sigmas = np.c_[theta, draws.theta[:, ::10]], np.r_[sigma, draws.sigma[::10]]
        likelihood = stats.norm.logpdf(y[:, None], A @ thetas, sigmas).sum(axis=0)
        taus = np.r_[tau, draws.tau[::10]] if infer else thetas[1]
        ranks.append([(x[1:] < x[0]).sum() for x in (likelihood, sigmas, thetas[0], taus)])
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 2, minlength=10)).pvalue > 0.001


@numba.njit
def cholesky(matrix):
    return algebra_kernel.cholesky(matrix)


@numba.njit
def draw_variance(size, rng):
    return mixing_variance(size, rng)


@pytest.mark.parametrize("size", [1, 2, 11, 100, 140])
def test_cholesky_kernel(size):
    root = np.random.default_rng(0).normal(size=(size + 2, size))
    factor = root.T @ root
    assert cholesky(factor)
    assert_allclose(np.tril(factor), np.linalg.cholesky(root.T @ root), atol=1e-10)
    assert not cholesky(-np.eye(size))


@pytest.mark.parametrize("size", [1e-3, 0.7, 40])
def test_mixing_variance_is_a_reciprocal_inverse_gaussian(size):
    rng = np.random.default_rng(0)
    draws = [draw_variance(size, rng) for _ in range(5000)]
    assert stats.kstest(1 / np.array(draws), stats.invgauss(1 / size).cdf).pvalue > 0.001


@pytest.mark.parametrize("rho", [-0.4, 0, 0.9])
def test_diagnostics_match_arviz(rho):
    values = lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=(3, 4, 501)))
    values[1, 0] += 0.3
    r_hat, ess = diagnostics.convergence(values)
    assert_allclose(r_hat, [az.rhat(x) for x in values], rtol=1e-4)
    assert_allclose(ess, [az.ess(x) for x in values], rtol=0.03)


def test_poor_draws_warn_ahead_of_the_verdict():
    with pytest.warns(br.BayesRidgeWarning, match="effective sample size"):
        result = br.compare(*simulate(30, 4), tau=1, penalty="lasso", draws=20)
    assert result.report("full").startswith("WARNING") and "R-hat" in result.report("full")


@pytest.mark.parametrize("chains", [1, 4])
def test_two_modes_of_sigma_are_exposed(chains):
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    with pytest.warns(br.BayesRidgeWarning, match="chains disagree on σ"):
        result = br.compare(
            x, 10 * x + rng.normal(size=100), tau=0.05, penalty="lasso", chains=chains
        )
    assert result.report("full").startswith("WARNING: The chains disagree")
    assert result.idata.posterior.sizes["chain"] == chains


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("case", ["noiseless", "repeated row"])
def test_an_exact_fit_asks_for_sigma(penalty, case):
    X, y = simulate(20, 4, sigma=0) if case == "noiseless" else simulate(10, 30)
    X, y = np.vstack([X, X[:1]]), np.r_[y, y[0]]
    with pytest.raises(ValueError, match=r"improper.*Pass sigma"):
        br.compare(X, y, tau=1, penalty=penalty)
    assert br.compare(X, y, tau=1, penalty=penalty, sigma=1, confidence=None).check


def test_progress_shows_for_long_work_only_if_wanted(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    br.compare(*simulate(30, 4), tau=1, penalty="lasso", progressbar=False)
    assert capsys.readouterr() == ("", "")
    br.compare(*simulate(30, 4), tau=1, penalty="lasso")
    assert "Sampling" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_sampling():
    script = """
import signal, numpy as np, bayesridge
from bayesridge.bayesian.samplers import gibbs
signal.signal(signal.SIGINT, signal.default_int_handler)
gibbs.WARM_UP = 10**7  # hours of work
X = np.random.default_rng(0).normal(size=(200, 400))
bayesridge.compare(X, X[:, 0], tau=1, sigma=1, penalty="lasso")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            assert any("Sampling" in line for line in child.stderr)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=120)[1]
        finally:
            child.kill()
