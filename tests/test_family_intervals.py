from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayesridge as br
from bayesridge.frequentist.families.binomial import Binomial
from bayesridge.frequentist.families.debiasing import debiased
from bayesridge.frequentist.families.firth import firth
from bayesridge.frequentist.families.intervals import wald
from bayesridge.frequentist.families.maximum import maximum_likelihood
from bayesridge.frequentist.families.negative_binomial import NegativeBinomial
from bayesridge.frequentist.families.overdispersion import overdispersion
from bayesridge.frequentist.families.poisson import Poisson
from bayesridge.frequentist.families.separation import separating
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.linear.targets import coefficients, predictions
from tests import datasets
from tests.family_cases import (
    FAMILIES,
    betas,
    estimate,
    in_pieces,
    log_density,
    problem_of,
    simulated,
)
from tests.reference import GLM


def as_in_r(request, name, family, **options):
    if name in datasets.IN_R:
        frame = datasets.table(name)
    else:
        frame = pd.read_csv(request.getfixturevalue("data_folder") / f"{name}.csv")
    block = GLM[name]
    X = frame.drop(columns=block["response"])
    if "levels" in block:
        levels = [(f, level) for f, some in block["levels"].items() for level in some[1:]]
        X = pd.DataFrame({f + level: 1.0 * (frame[f].astype(str) == level) for f, level in levels})
    offset = np.log(frame[block["exposure"]]) if "exposure" in block else None
    return problem_of(X, frame[block["response"]], family, offset=offset, **options)


@pytest.mark.parametrize("route", [lambda problem: problem, in_pieces])
@pytest.mark.parametrize(
    ("name", "block", "family", "options"),
    [
        ("heart", "glm_original_units", Binomial(), {"unpenalized": ["age"], "prior_mean": 0.01}),
        ("insurance", "glm", Poisson(), {"standardize": True}),
        ("quine", "negative_binomial", NegativeBinomial(), {}),
    ],
)
def test_wald_matches_r(request, name, block, family, options, route):
    problem = route(as_in_r(request, name, family, **options))
    maximum, r = maximum_likelihood(problem), GLM[name][block]
    found = wald(maximum).at(coefficients(problem.design), 0.95)
    np.testing.assert_allclose(found["confidence_estimate"], r["estimate"], atol=1e-9)
    np.testing.assert_allclose(found["confidence_se"], r["se"], rtol=1e-7)
    assert maximum.fit.deviance == pytest.approx(r["deviance"], rel=1e-9)
    assert maximum.problem.log_likelihood(maximum.fit.deviance) == pytest.approx(r["loglik"], 1e-11)
    unpenalized = estimate(Lasso(), problem, 0.0)
    np.testing.assert_allclose(betas(problem, *unpenalized.point), r["estimate"], atol=1e-9)
    if family.unknowns:
        assert maximum.problem.family.dispersion == pytest.approx(r["theta"], rel=1e-8)


def test_maximum_likelihood_takes_one_pass_for_each_iteration():
    problem = in_pieces(problem_of(*simulated(Binomial())[:2], Binomial()))
    assert maximum_likelihood(problem).fit.converged and problem.rows.passes <= 8


def test_firth_matches_logistf(request):
    problem, r = (
        as_in_r(request, "endometrial", Binomial()),
        GLM["endometrial"]["firth"],
    )
    maximum = maximum_likelihood(problem)
    assert maximum.separating == ["NV"]
    intervals = firth(problem, maximum.cause)
    found = intervals.at(coefficients(problem.design), 0.95)
    names = "estimate", "se_fisher", "profile_lower", "profile_upper", "p_penalized_lr"
    for ours, name in zip(found.values(), names, strict=True):
        np.testing.assert_allclose(ours, r[name], rtol=1e-7)
    assert len(intervals.warnings) == 1 and "separated by 'NV'" in intervals.warnings[0]
    pieces = in_pieces(problem)
    again = firth(pieces, maximum.cause).at(coefficients(problem.design), 0.95)
    np.testing.assert_allclose(list(again.values()), list(found.values()), rtol=1e-7)
    assert pieces.rows.passes < 100  # all twelve profiles share them


@pytest.mark.parametrize("family", [each for each in FAMILIES if "firth" in each.confidence])
def test_firths_limit_for_a_prediction_is_on_the_profile(family):
    X, y, offset, w = simulated(family, 40, 3)
    X[:, 2] = np.arange(40) < 6
    y[:6] = 0
    problem = problem_of(X, y, family, weights=w, offset=offset, prior_mean=0.2)
    assert maximum_likelihood(problem).separating == [problem.design.terms.names[2]]
    found = firth(problem).at(predictions(problem.design, X[:1]), 0.9)
    Z = np.column_stack([np.ones(40), X - X[0]])  # its first coefficient is the prediction

    def objective(beta):
        eta = offset + Z @ beta
        information = Z.T * (w * family.working_weights(eta)) @ Z
        return -w @ log_density(family, y, eta) - np.linalg.slogdet(information)[1] / 2

    def profile(value):
        search = dict(x0=[0.1, 0.1, 0.1 - value], method="Nelder-Mead", tol=1e-5)
        return optimize.minimize(lambda rest: objective(np.r_[value, rest]), **search).fun

    least = profile(found["confidence_estimate"][0])
    for limit in "confidence_low", "confidence_high":
        assert 2 * (profile(found[limit][0]) - least) == pytest.approx(stats.chi2.ppf(0.9, 1), 1e-6)
    assert found["p_value"][0] == pytest.approx(stats.chi2.sf(2 * (profile(0) - least), 1), 1e-5)


def test_separation_is_found_exactly_and_by_its_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 5)), columns=list("abcde"))
    columns = np.arange(5)
    assert separating(problem_of(X, X.a + X.c > 0.3, Binomial()), columns) == ["a", "c"]
    y = X.b > 0
    assert maximum_likelihood(problem_of(X, y, Binomial())).separating == ["b"]
    # Two rows that overlap by a millionth leave a maximum, however far out.
    X.loc[:1, "b"], y[:2] = [1e-6, -1e-6], [False, True]
    assert separating(problem_of(X, y, Binomial()), np.array([1])) == []
    g = np.tile(list("uvwx"), 100)
    counts = rng.poisson(0.7, 400) * np.isin(g, ["v", "w"])
    found = maximum_likelihood(in_pieces(problem_of(X.assign(g=g), counts, Poisson()))).separating
    assert [name.strip("]")[-1] for name in found] == ["u", "x"]


@pytest.mark.parametrize("penalty", [Ridge(), Lasso()])
def test_the_sampling_interval_has_the_spread_of_true_refits(penalty):
    X, y, offset, _ = simulated(Binomial(), 400, 4)
    problem = problem_of(X, y, Binomial(), penalty.degree, offset=offset, unpenalized=[1])
    fit, rng = estimate(penalty, problem, 4.0), np.random.default_rng(1)
    eta, refits = offset + problem.line(fit.point).at(X), []
    for _ in range(300):
        again = replace(
            problem, rows=replace(problem.rows, y=Binomial().quantile(rng.random(len(eta)), eta))
        )
        refits.append(betas(problem, *estimate(penalty, again, 4.0).point))
    options = {"family": "binomial", "offset": offset, "unpenalized": [1], "standardize": False}
    found = br.compare(X, y, lam=4, penalty=penalty.name, **options).summary()
    np.testing.assert_allclose(found["sampling_se"], np.std(refits, axis=0), rtol=0.2)
    middle = (found["sampling_low"] + found["sampling_high"]) / 2
    assert (np.abs(middle - betas(problem, *fit.point)) < found["sampling_se"] / 2).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_debiased_intervals_cover_on_wide_data(family):
    rng = np.random.default_rng(0)
    X, beta = rng.normal(size=(120, 150)), np.r_[1.2, -1.2, np.zeros(148)]
    problem = problem_of(X, family.quantile(rng.random(len(X)), X @ beta), family, prior_mean=0.05)
    found = debiased(problem).at(coefficients(problem.design)[1:], 0.95)
    assert np.mean((found["confidence_low"] < beta) & (beta < found["confidence_high"])) > 0.9
    assert found["p_value"][:2].max() < 0.01 and np.mean(found["p_value"][2:] < 0.5) > 0.3


def test_overdispersion_is_found_in_quine_and_not_in_poisson_counts(request):
    def of(problem):
        fit = maximum_likelihood(problem).fit
        return overdispersion(problem, fit.point, problem.design.n - fit.df - 1)

    found = of(as_in_r(request, "quine", Poisson()))
    assert found.ratio == pytest.approx(GLM["quine"]["quasipoisson"]["dispersion"], rel=1e-7)
    assert found.p_value < 1e-10
    assert of(as_in_r(request, "insurance", Poisson())).p_value > 0.05
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    problem = problem_of(X, rng.poisson(1, 150), Poisson())
    ys = rng.poisson(np.exp(1.5 * X[:, 0] - 1.5), (100, 150)) * 1.0
    p = np.array([of(replace(problem, rows=replace(problem.rows, y=y))).p_value for y in ys])
    assert p.min() > 1e-3 and 0.3 < np.mean(p < 0.5) < 0.7
