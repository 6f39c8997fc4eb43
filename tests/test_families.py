"""Yes-or-no and count responses, through the public functions. R's figures are from R 4.5.3."""

import re
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import linear_model

import bayesridge as br
from examples import simulated
from tests import datasets
from tests.plain import coefficients, respond, simulate, with_ones

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not")

QUICK = {"draws": 200, "chains": 2, "progressbar": False}
LOGISTIC, POISSON = {"family": "binomial"}, {"family": "poisson"}
X = simulate(90, 3)[0]
YES, COUNTS = respond(X, "binomial"), respond(X, "poisson")


@pytest.fixture(scope="module")
def heart():
    return br.compare("chd ~ .", simulated.heart(), 1, standardize=True, **LOGISTIC)


@pytest.fixture(scope="module")
def claims(table):
    frame = table("insurance").assign(exposure=lambda frame: np.log(frame["Holders"]))
    formula = "Claims ~ C(District) + Group + Age"
    return frame, br.compare(formula, frame, 0.5, offset="exposure", **POISSON)


def test_heart_matches_glm(data_folder):
    men = pd.read_csv(data_folder / "heart.csv")
    heart = br.compare("chd ~ .", men, 1, standardize=True, **LOGISTIC)
    rows = heart.summary().loc[["intercept", "famhist"]]
    assert_allclose(rows["confidence_estimate"], [-6.1507208649838, 0.925370419366598], rtol=1e-9)
    assert_allclose(rows["confidence_se"], [1.3082600636531, 0.227894014443637], rtol=1e-7)
    assert heart.check and heart.confidence_method == "ml" and heart.prior_conflict is None
    assert re.search(r"odds ratio.*famhist +2\.50 .*\[1\.61, 3\.94\]", str(heart), re.S)
    robust = br.compare("chd ~ .", men, 1, standardize=True, errors="robust", **LOGISTIC)
    # sandwich 3.1-3, vcovHC(type="HC3"), per sd.
    se = robust.summary(standardized=True)["confidence_se"]
    assert_allclose(se[["intercept", "age"]], [0.125752626736851, 0.17764449026801], rtol=1e-8)


def test_ratios_are_in_the_table_the_report_and_the_plot(heart):
    plain, ratios = heart.summary(), heart.summary(exponentiate=True)
    limits = ["estimate", "mode", "credible_low", "sampling_high", "confidence_low"]
    assert_allclose(ratios[limits], np.exp(plain[limits]))
    assert_allclose(ratios["p_value"], plain["p_value"])
    draws = np.exp(heart.idata.posterior["beta"]).mean(["chain", "draw"])
    assert_allclose(ratios["mean"][1:], draws)
    shown = re.search(r"(?s:odds ratio.*?)\nfamhist +(\S+) .*\[(\S+), (\S+)\]", str(heart)).groups()
    row = ratios.loc["famhist", ["estimate", "confidence_low", "confidence_high"]]
    assert shown == tuple(f"{x:.{len(text) - 2}f}" for x, text in zip(row, shown, strict=True))
    ax = heart.plot_intervals(exponentiate=True, standardized=False)
    drawn = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert ax.get_xscale() == "log" and "odds ratio" in ax.get_xlabel()
    assert_allclose(drawn, ratios[["credible_low", "credible_high"]][1:])


def test_probabilities_are_posterior_means(heart):
    new = simulated.heart().drop(columns="chd").head(5)
    draws = {k: v.stack(all=("chain", "draw")) for k, v in heart.idata.posterior.data_vars.items()}
    eta = draws["intercept"].to_numpy() + new.to_numpy() @ draws["beta"].to_numpy()
    found, link = heart.predict(new), heart.predict(new, scale="link")
    assert_allclose(found["mean"], special.expit(eta).mean(axis=1))
    assert_allclose(link["credible_low"], np.quantile(eta, 0.025, axis=1))
    assert_allclose(found["estimate"], special.expit(heart.intercept + new @ heart.estimate))
    peer = sm.GLM.from_formula(
        f"chd ~ {'+'.join(new)}", simulated.heart(), family=sm.families.Binomial()
    )
    limits = peer.fit(tol=1e-13).get_prediction(new).conf_int()
    assert_allclose(found[["confidence_low", "confidence_high"]], limits, rtol=1e-6)


def test_an_offset_is_fitted_and_demanded_again(claims):
    frame, result = claims
    contrast = result.contrast({"Age[>35]": 1, "Age[<25]": -1}).iloc[0]
    expected = [-0.536670706394101, 0.0699556279052518]
    assert_allclose(contrast[["confidence_estimate", "confidence_se"]], expected, rtol=1e-7)
    found, per_holder = result.predict(frame), result.predict(frame, offset=0)
    assert_allclose(found["mean"], per_holder["mean"] * frame["Holders"])
    assert frame["Claims"].between(found["predictive_low"], found["predictive_high"]).mean() > 0.93
    assert not (found["predictive_high"] % 1).any()
    with pytest.raises(ValueError, match="had an offset"):
        result.predict(frame.drop(columns="exposure"))
    assert result.test("Age")["df"] == 3 and result.test("Age")["p_value"] < 1e-10


def test_a_gaussian_offset_is_subtracted_and_added_back():
    y, offset = X[:, 0] + YES, np.linspace(0, 5, 90)
    result, plain = br.compare(X, y + offset, 1, offset=offset), br.compare(X, y, 1)
    assert_allclose(result.summary(), plain.summary(), atol=1e-9)
    assert_allclose(result.predict(X, offset), plain.predict(X) + offset[:, None])


def test_separation_gives_firths_intervals(data_folder):
    frame = pd.read_csv(data_folder / "endometrial.csv")
    with pytest.warns(br.BayesRidgeWarning, match="separated by 'NV'"):
        result = br.compare("HG ~ .", frame, 2, standardize=True, **LOGISTIC, **QUICK)
    row = result.summary().loc["NV", ["confidence_low", "confidence_high", "p_value"]]
    # logistf 1.26.1.
    assert_allclose(row, [0.609724436303199, 7.85463171387736, 0.00912366754708582], rtol=1e-7)
    assert result.check and result.confidence_method == "firth"
    assert result.test("NV")["p_value"] == pytest.approx(0.00912366754708582, rel=1e-6)


def test_an_unpenalized_column_that_separates_is_refused():
    frame = datasets.separated()
    for tau in (2, "infer"):
        with pytest.raises(ValueError, match="separated by the unpenalized 'NV'"):
            br.compare("HG ~ .", frame, tau, standardize=True, unpenalized=["NV"], **LOGISTIC)


def test_overdispersion_is_named_and_the_negative_binomial_measures_it(table):
    frame = table("quine")
    assert "13 times" in " ".join(
        br.compare("Days ~ .", frame, 1, **POISSON, **QUICK).report("full").split()
    )
    result = br.compare("Days ~ .", frame, 30, family="negative_binomial", errors="model", **QUICK)
    assert result.check and result.dispersion == pytest.approx(1.27489264505361, rel=1e-3)
    assert result.idata.posterior["dispersion"].median() == pytest.approx(1.2, abs=0.1)
    ethnicity = result.contrast({"Eth[N]": 1, "Eth[A]": -1})["confidence_se"].item()
    assert ethnicity == pytest.approx(0.153333359282743, rel=1e-7)


def test_successes_out_of_trials_equal_their_rows():
    rng, trials = np.random.default_rng(0), np.resize([1, 4, 9], 90)
    successes = rng.binomial(trials, special.expit(X[:, 0] - X[:, 0].mean()))
    ones = np.concatenate([np.arange(n) < k for n, k in zip(trials, successes, strict=True)])
    grouped = br.compare(X, successes, 1, trials=trials, **LOGISTIC, **QUICK)
    single = br.compare(np.repeat(X, trials, axis=0), ones, 1, **LOGISTIC, **QUICK)
    columns = ["estimate", "mode", "confidence_se", "sampling_se"]
    assert_allclose(grouped.summary()[columns], single.summary()[columns], rtol=1e-8)
    assert grouped.predict(X[:3], trials=50)["predictive_high"].between(2, 50).all()
    wild = rng.binomial(30, rng.beta(2, 2, 90))
    assert br.compare(X, wild, 1, trials=30, **LOGISTIC, **QUICK).errors == "HC3"


def test_labels_and_the_event():
    words = np.where(YES == 1, "ill", "well")
    result = br.compare(X, words, 1, event="ill", **LOGISTIC, **QUICK)
    assert_allclose(result.estimate, -br.fit(X, words, 1, **LOGISTIC).estimate)
    assert "The event is y = 'ill', against 'well'" in result.report("full")
    assert 'family="binomial"' in br.compare(X, YES, 1).report("full")


def test_clustered_errors_match_statsmodels():
    firm = np.arange(90) // 3
    result = br.compare(X, COUNTS, 1, clusters=firm, errors="CR1", **POISSON, **QUICK)
    model = sm.GLM(COUNTS, with_ones(X), sm.families.Poisson())
    peer = model.fit(tol=1e-13, cov_type="cluster", cov_kwds={"groups": firm})
    assert_allclose(result.summary()["confidence_se"], peer.bse, rtol=1e-7)


@pytest.mark.parametrize(("family", "y"), [("binomial", YES), ("poisson", COUNTS)])
def test_the_printed_scikit_learn_call_reproduces_the_fit(family, y):
    result = br.compare(X, y, 0.5, family=family, **QUICK)
    call = re.search(r"this is (\w+\(.*?\))", result.report("full"))[1]
    peer = eval(call, vars(linear_model)).set_params(tol=1e-12, max_iter=10_000).fit(X, y)
    assert_allclose(peer.coef_.ravel(), result.estimate, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The optimum of aic is at the edge")
@pytest.mark.parametrize("options", [{"tau": 1}, {"tau": "infer"}, {"penalty": "lasso"}])
def test_dask_gives_the_same_fit_and_says_that_its_posterior_is_approximate(options):
    tall = simulate(3000, 3)[0]
    y, options = respond(tall, "poisson"), options | POISSON | QUICK | {"standardize": True}
    result = br.compare(da.from_array(tall, (1000, -1)), da.from_array(y, 1000), **options)
    exact = br.compare(tall, y, lam=result.lam, **options | {"tau": None}).summary()
    assert result.check and "quadratic approximation" in " ".join(result.report("full").split())
    table, same = result.summary(), ["estimate", "confidence_low", "p_value"]
    assert_allclose(table[same], exact[same], rtol=1e-7, atol=1e-12)
    assert (np.abs(table["mean"] - exact["mean"]) < 0.3 * exact["sd"]).all()


@pytest.mark.filterwarnings("ignore:The debiased intervals assume")
def test_wide_data_pass_the_check_and_get_debiased_intervals():
    genes = datasets.tissues()
    tumor, options = genes.pop("tumor"), {"penalty": "lasso", "standardize": True}
    result = br.compare(genes.iloc[:, :300], tumor, **options, **LOGISTIC, **QUICK)
    assert result.check and result.confidence_method == "debiased"
    assert 0 < np.count_nonzero(result.estimate) < 62 and "tau" in result.idata.posterior


def test_coverage_of_a_count_model_and_what_overdispersion_costs():
    options = {"true_beta": [0.4, -0.3, 0], "tau": 2, "repeats": 150, "draws": 100, **POISSON}
    options["true_intercept"] = 1.5 - X.mean(axis=0) @ options["true_beta"]
    assert_allclose(br.coverage(X, **options).table[["credible", "confidence"]], 0.95, atol=0.055)
    dispersed = partial(br.coverage, X, true_dispersion=1, **options)
    assert (dispersed(errors="model").table["confidence"] < 0.8).all()
    assert dispersed().table["confidence"].mean() > 0.9


def test_the_path_has_deviances_and_no_gaussian_criteria():
    path = br.penalty_path(X, COUNTS, lams=[5.0, 1.0], cv=3, **POISSON)
    fit = br.fit(X, COUNTS, 5, **POISSON)
    assert_allclose([path.intercept[5.0], *path.estimate.loc[5.0]], coefficients(fit))
    mean = fit.predict(X)
    deviance = 2 * (stats.poisson.logpmf(COUNTS, COUNTS) - stats.poisson.logpmf(COUNTS, mean)).sum()
    assert path.criteria["rss"][5.0] == pytest.approx(deviance) == fit.rss
    assert not {"cp", "gcv"} & set(path.criteria)
    assert path.plot_criteria()[0].get_ylabel() == "mean deviance"


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (YES, {"sigma": 1, **LOGISTIC}, 'sigma belongs to family="gaussian"'),
        (YES, {"lam": "cp", **LOGISTIC}, "only for a Gaussian"),
        (YES, {"confidence": "ols", **LOGISTIC}, 'belongs to family="gaussian"'),
        (YES, {"confidence": "firth"}, "belongs to the binomial"),
        (YES, {"dispersion": 2, **POISSON}, "dispersion belongs to family='negative_binomial'"),
        (YES, {"trials": 3}, "trials belongs"),
        (YES, {"family": "logistic"}, "family must be one of"),
        (0 * YES, LOGISTIC, "one"),
        (COUNTS - 1, POISSON, "negative"),
        (COUNTS, {"offset": np.where(YES, 0, -np.inf), **POISSON}, "offset"),
    ],
)
def test_what_does_not_fit_the_family_is_refused_by_name(y, options, message):
    with pytest.raises(ValueError, match=message):
        br.compare(X, y, **options)


def test_what_is_gaussian_only_says_so():
    lasso = br.compare(X, YES, 1, penalty="lasso", **LOGISTIC, **QUICK)
    calls = [
        lasso.selective_intervals,
        lambda: br.risk(X, true_beta=[1, 0, 0], true_sigma=1, **LOGISTIC),
        lambda: lasso.predict(X, weights=2),
        lambda: br.compare(X, COUNTS, 5).summary(exponentiate=True),
    ]
    for call in calls:
        with pytest.raises(ValueError, match='family="gaussian"'):
            call()
