"""What the Cox, ordinal and multinomial models share: every option, and the samplers' exactness."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import optimize, special

import bayesridge as br
from bayesridge.bayesian.compat import library
from tests.plain import respond
from tests.scores import assert_scores_balance

LEFT = {"cox": "Surv(time, event)", "ordinal": "grade", "multinomial": "kind"}
QUICK = {"draws": 100, "chains": 2, "progressbar": False}

pytestmark = pytest.mark.filterwarnings(
    "ignore:The (draws may not|debiased intervals)", "ignore:k = "
)
each_family = pytest.mark.parametrize("family", LEFT)


def study(n=120):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    frame = frame.assign(g=np.arange(n) % 10, f=rng.choice(list("uvw"), n), w=1 + np.arange(n) % 3)
    X = np.c_[frame["a"], rng.normal(0, 1.5, 10)[frame["g"]], 3 * np.sin(2 * frame["c"])]
    frame[["time", "event"]] = respond(X, "cox")
    return frame.assign(grade=respond(X, "ordinal"), kind=respond(X, "multinomial"))


OPTIONS = {
    "horseshoe": (
        "a + b + f",
        {"prior": "horseshoe", "lam": 1, "weights": "w", "weight_kind": "frequency"},
    ),
    "robust": ("a + b + f", {"tau": 1, "penalty": "group_lasso", "errors": "robust"}),
    "sampled": ("a + f", {"tau": 1, "weights": "w", "weight_kind": "sampling", "unpenalized": "f"}),
    "pooled": ("a + f + (1 | g)", {"tau": 1, "penalty": "lasso", "errors": "robust"}),
    "smooth": ("a + b + s(c, k=6)", {"tau": 1, "clusters": "g"}),
}


@each_family
@pytest.mark.parametrize("case", OPTIONS)
def test_each_option_is_checked_predicts_and_is_saved(family, case, tmp_path):
    frame, (right, options) = study(), OPTIONS[case]
    result = br.compare(f"{LEFT[family]} ~ {right}", frame, family=family, **QUICK, **options)
    assert result.check is None if case == "horseshoe" else result.check.error < 1e-8
    times = {"times": [2, 6]} if family == "cox" else {}
    found = result.predict(frame[:3], **times)
    for kind in ("credible", "confidence"):
        assert found["mean"].between(found[f"{kind}_low"], found[f"{kind}_high"]).all()
    result.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc", allow_formula=True)
    assert_frame_equal(loaded.summary(exponentiate=True), result.summary(exponentiate=True))
    assert_frame_equal(loaded.predict(frame[:3], **times), found)
    assert (loaded.report("full"), loaded.methods()) == (result.report("full"), result.methods())


@each_family
def test_frequencies_are_repeated_rows_in_folds_and_sandwiches(family):
    frame, formula = study(), f"{LEFT[family]} ~ a + b"
    options = {"family": family, "errors": "HC3", **QUICK}
    counted = br.compare(formula, frame, weights="w", weight_kind="frequency", **options)
    repeated = br.compare(formula, frame.loc[frame.index.repeat(frame["w"])], **options)
    columns = ["estimate", "sampling_se", "confidence_se"]
    assert_allclose(counted.summary()[columns], repeated.summary()[columns], rtol=1e-5)


@pytest.mark.parametrize("family", [*LEFT, "gamma"])
def test_the_compiled_sampler_agrees_with_nuts(family):
    X = np.random.default_rng(0).normal(size=(25, 2))
    options = {"family": family, "tau": 1, "chains": 2, "confidence": None, "progressbar": False}
    ours, theirs = (
        br.compare(X, respond(X, family), sampler=sampler, **options)
        .idata.posterior["beta"]
        .to_numpy()
        for sampler in ("auto", "nuts")
    )
    for a, b in zip(ours.T, theirs.T, strict=True):
        for power in (1, 2):
            errors = [
                np.std(each**power) / float(library("arviz").ess(each.T**power)) ** 0.5
                for each in (a, b)
            ]
            assert abs((a**power).mean() - (b**power).mean()) < 4 * np.hypot(*errors)


@each_family
@pytest.mark.parametrize("terms", ["(1 + b | g)", "s(c, k=4)"])
def test_with_random_terms_the_sampler_draws_from_the_model(family, terms):
    formula, frame = f"{LEFT[family]} ~ a + {terms}", study(60).assign(g=np.arange(60) % 5)
    options = {"family": family, "draws": 2000, "confidence": None, "progressbar": False}
    assert_scores_balance(br.compare(formula, frame, 1, **options))


def test_a_pooled_ordinal_fit_maximizes_the_integrated_likelihood():
    frame, (nodes, weights) = study(), special.roots_hermitenorm(60)

    def deviance(values):
        cuts, eta = np.r_[-np.inf, values[:2], np.inf], values[2] * frame[["a"]].to_numpy()
        upper, lower = (
            special.expit(cuts[frame["grade"] + k, None] - eta - values[3] * nodes) for k in (1, 0)
        )
        return -np.log(pd.DataFrame(upper - lower).groupby(frame["g"]).prod() @ weights).sum()

    best = optimize.minimize(deviance, [-1, 1, 0.5, 1], tol=1e-8).x
    result = br.compare("grade ~ a + (1 | g)", frame, family="ordinal", penalty_factor=0, **QUICK)
    assert_allclose(
        [*result.summary()["estimate"], result.pooled.loc["g", "reml"]], best, atol=2e-3
    )


def test_a_frailty_fit_maximizes_the_penalized_partial_likelihood():
    import statsmodels.api as sm

    frame = study()
    result = br.compare(
        "Surv(time, event) ~ a + (1 | g)", frame, family="cox", penalty_factor=0, **QUICK
    )
    model = sm.PHReg(
        frame["time"], np.c_[frame["a"], np.eye(10)[frame["g"]]], frame["event"], ties="efron"
    )

    def laplace(sd):
        precision, x = np.r_[0, np.full(10, sd**-2)], np.zeros(11)
        for _ in range(20):
            information = np.diag(precision) - model.hessian(x)
            x += np.linalg.solve(information, model.score(x) - precision * x)
        volume = np.linalg.slogdet(information)[1] / 2 + 10 * np.log(sd)
        return volume + precision @ x**2 / 2 - model.loglike(x), x, np.linalg.inv(information)

    sd = optimize.minimize_scalar(lambda sd: laplace(sd)[0], bounds=(0.1, 3)).x
    _, x, covariance = laplace(sd)
    assert result.pooled.loc["g", "reml"] == pytest.approx(sd, rel=1e-3)
    assert_allclose(np.r_[result.estimate, result.pooled_levels["estimate"]], x, atol=1e-3)
    assert result.summary().loc["a", "confidence_se"] == pytest.approx(
        covariance[0, 0] ** 0.5, rel=1e-3
    )


@each_family
def test_without_a_maximum_the_answer_is_finite_and_names_the_cause(family):
    frame = study()
    marked = {
        "cox": frame["event"] == 0,
        "ordinal": frame["grade"] == 2,
        "multinomial": frame["kind"] == 1,
    }
    frame["mark"] = marked[family] & (frame["b"] > 0)
    formula = f"{LEFT[family]} ~ a + mark"
    with pytest.warns(br.BayesRidgeWarning, match="no finite estimate, because .*mark'"):
        result = br.compare(formula, frame, 2, family=family, **QUICK)
    table = result.summary().drop(columns="p_adjusted")
    assert result.check and np.isfinite(table).all().all()
    assert table.filter(like="mark", axis=0)["p_value"].min() < 0.01
    with pytest.raises(ValueError, match=r"the unpenalized .*mark'"):
        br.fit(formula, frame, 1, family=family, unpenalized="mark")


@each_family
def test_effect_undoes_the_shrinking_of_confounders(family):
    rng = np.random.default_rng(0)
    controls = rng.normal(size=(400, 20))
    confounder = controls.sum(axis=1) / 3
    X, y = (
        np.c_[confounder + rng.normal(size=400) / 2, controls],
        respond(confounder[:, None], family),
    )
    found = br.effect(X, y, of="x0", tau=0.03, family=family, **QUICK).summary()
    assert ((found["confidence_low"] < 0) & (found["confidence_high"] > 0)).all()
    assert (found["estimate"].abs() < found["naive_estimate"].abs()).all()


@each_family
def test_held_out_rows_are_predicted_and_the_checks_are_drawn(family):
    result = br.compare(f"{LEFT[family]} ~ a + s(c, k=5)", study(), 1, family=family, **QUICK)
    found = result.fit_statistics()
    assert 0 < found["cv_deviance_explained"] < found["deviance_explained"] < 0.5
    predicted, observed = result.plot_calibration(3).lines[0].get_data()
    assert_allclose(predicted, observed, atol=0.22)  # three standard errors
    residuals = result.plot_residuals().lines[1].get_ydata()
    assert len(residuals) == 120 and abs(residuals.mean()) < 0.2
    assert len(result.curve("c")) == (100 if family == "cox" else 300)


@each_family
def test_what_does_not_apply_is_refused_by_name(family, tmp_path):
    frame, formula = study(), f"{LEFT[family]} ~ a + b"
    result = br.compare(formula, frame, 1, family=family, **QUICK)
    refused = {
        "sigma": lambda: br.compare(formula, frame, family=family, sigma=1),
        "lam='loo'": lambda: br.compare(formula, frame, family=family, lam="loo"),
        "exposure": lambda: br.fit(formula, frame, 1, family=family, exposure="w"),
        "coverage": result.coverage,
        "plot_prior_predictive": result.plot_prior_predictive,
        "rows=False": lambda: result.save(tmp_path / "fit.nc", rows=False),
    }
    if family == "multinomial":
        refused["offset"] = lambda: br.fit(formula, frame, 1, family=family, offset="w")
        refused["proportional"] = result.proportionality
    if family == "ordinal":
        refused["fit_intercept"] = lambda: br.fit(
            formula, frame, 1, family=family, fit_intercept=False
        )
        refused["times"] = lambda: result.predict(frame, times=1)
    for name, call in refused.items():
        with pytest.raises(ValueError, match=name):
            call()
