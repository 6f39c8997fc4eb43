"""Cox models. R's figures are from survival 3.5, with Efron's ties."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import bayesridge as br

COX = {"family": "cox", "progressbar": False}
QUICK = COX | {"draws": 300, "chains": 2, "tau": 1, "standardize": True}
FOUR = "Surv(time, status) ~ trt + karno + age + prior"
LATE = "Surv(start, time, status) ~ trt + karno + strata(celltype)"
WEIGHTS = {"weights": "w", "weight_kind": "precision"}
LIMITS = ["confidence_low", "confidence_high"]

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not")


@pytest.fixture(scope="module")
def veteran(table):
    i = np.arange(1, 138)
    frame = table("veteran")
    return frame.assign(w=1 + i % 3 / 2, start=np.floor(frame["time"] * (i % 4 / 5)), id=i % 20)


def trial(n=150, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)})
    time, censoring = rng.exponential(np.exp(-0.7 * frame["x"])), rng.exponential(3, n)
    return frame.assign(time=np.ceil(20 * np.minimum(time, censoring)), event=time < censoring)


def assert_wald(result, estimate, se):
    found = result.summary()
    assert result.check and result.confidence_method == "ml"
    assert_allclose(
        found[LIMITS].T, estimate + np.outer([-1.959963985, 1.959963985], se), atol=1e-8
    )


def test_slopes_and_survival_are_coxphs(veteran):
    result = br.compare(FOUR, veteran, **COX)
    estimate = [0.19379344478, -0.03426601715, -0.0040331646094, -0.0060856925773]
    assert_wald(result, estimate, [0.18630874617, 0.005253025489, 0.0092019907715, 0.020270498224])
    new = pd.DataFrame({"trt": 1, "karno": 60, "age": 60, "prior": 0}, index=["a"])
    found = result.predict(new, times=[0, 30, 90, 180])
    assert found.index.names == ["row", "time"] and (found.loc["a", 0] == 1).all()
    low, high = (
        [0.67234401019, 0.38594979121, 0.13361631508],
        [0.8475097704, 0.619094004, 0.33970212],
    )
    assert_allclose(found[LIMITS].iloc[1:].T, [low, high], atol=1e-8)
    assert "hazard ratio" in result.report("full") and "intercept" not in result.summary().index


def test_strata_and_the_ridge_fit_are_coxphs(veteran):
    estimate = [0.2747929505, -0.037762704811, -0.011329444452, 0.012890977262]
    se = [0.20811910339, 0.0057831044189, 0.0097722531543, 0.021202532314]
    assert_wald(br.compare(FOUR, veteran, strata="celltype", **QUICK), estimate, se)
    ridge = br.ridge(FOUR, veteran, 50, family="cox", standardize=False)
    assert_allclose(
        ridge.estimate, [0.070686496388, -0.03376616358, -0.0029879661562, -0.00503128959]
    )


def test_late_entry_with_weights_and_strata_is_coxphs(veteran):
    result = br.compare(LATE, veteran, **QUICK, **WEIGHTS)
    assert_wald(result, [0.2401357758, -0.02685063544], [0.1651449504, 0.004503950575])
    new = pd.DataFrame({"trt": [2], "karno": 50, "celltype": "large"})
    expected = [[0.4904244264, 0.9760135694], [0.2004204117, 0.666697711]]
    assert_allclose(result.predict(new, times=[30, 100])[LIMITS], expected, atol=1e-8)


def test_the_sandwiches_are_coxphs(veteran):
    robust = br.compare(FOUR, veteran, errors="HC0", **QUICK).summary()["confidence_se"]
    assert_allclose(robust, [0.200678873, 0.00474281688, 0.009756834782, 0.02122901989], 1e-7)
    clustered = br.compare(LATE, veteran, clusters="id", errors="CR1", **QUICK, **WEIGHTS)
    expected = np.sqrt(20 / 19 * 136 / 135) * np.array([0.1209005864, 0.004686210295])
    assert_allclose(clustered.summary()["confidence_se"], expected, 1e-7)


def test_the_test_of_proportional_hazards_is_cox_zph(veteran):
    result = br.compare("Surv(time, status) ~ celltype + karno + age", veteran, **QUICK)
    found = result.proportionality()
    assert_allclose(found["statistic"], [14.14730465, 14.77034823, 1.991071739, 30.18489158])
    assert found["df"].tolist() == [3, 1, 1, 5]
    assert "speak against them for 'karno', 'celltype'" in " ".join(result.report("full").split())
    slopes = result.plot_proportionality("karno")[0].containers[0].lines[0].get_ydata()
    assert slopes[0] < -0.04 and slopes[-1] > -0.01  # the score matters only early on


def test_rows_split_in_time_and_rows_with_counts_give_the_same_fit():
    frame = trial().assign(start=0.0, count=np.resize([1, 3, 2], 150))
    late = frame[frame["time"] > 5]
    split = pd.concat(
        [frame[frame["time"] <= 5], late.assign(time=5, event=False), late.assign(start=5)]
    )
    formula, options = (
        "Surv(start, time, event) ~ x + z",
        {"weights": "count", "weight_kind": "frequency"},
    )
    repeated = br.compare(formula, frame.loc[frame.index.repeat(frame["count"])], **QUICK).summary()
    found = br.compare(formula, split, **QUICK, **options).summary()
    assert_allclose(found[LIMITS], repeated[LIMITS], atol=1e-9)


def test_the_credible_band_holds_the_baselines_uncertainty():
    """With no slope to speak of, Λ is a sum of exponentials over the numbers at risk."""
    frame = pd.DataFrame({"x": np.resize([-1, 1], 30), "time": np.arange(1, 31), "event": 1})
    result = br.compare("Surv(time, event) ~ x", frame, tau=1e-4, draws=5000, **COX)
    found = result.predict(pd.DataFrame({"x": [0]}), times=10).iloc[0]
    from scipy.stats import beta  # the survival is then a uniform order statistic

    expected = [*beta.ppf([0.025, 0.975], 21, 10), 21 / 31]
    assert_allclose(found[["credible_low", "credible_high", "mean"]], expected, atol=0.005)


def test_clusters_widen_survival_as_copies_of_one_row_should():
    frame = trial(60).assign(id=range(60))
    copies, new = frame.loc[frame.index.repeat(4)], frame[:1]
    jittered = copies.assign(time=copies["time"] + np.random.default_rng(0).random(240) / 2)
    once = br.compare("Surv(time, event) ~ x", frame, **QUICK).predict(new, times=10.6).iloc[0]
    found = br.compare("Surv(time, event) ~ x", jittered, clusters="id", **QUICK).predict(
        new, times=10.6
    )
    for kind in ("credible", "confidence"):
        widths = [each[f"{kind}_high"] - each[f"{kind}_low"] for each in (found.iloc[0], once)]
        assert widths[0] == pytest.approx(widths[1], rel=0.25)


def test_lambda_comes_from_the_cross_validated_partial_likelihood():
    from sklearn.model_selection import KFold

    frame, folds, lam = trial(), KFold(3), 6.0
    X, y = frame[["x", "z"]], frame[["time", "event"]]
    path = br.penalty_path(X, y, family="cox", lams=[lam, 1], cv=folds, standardize=False)

    def log_likelihood(rows, slopes):
        own = frame.iloc[rows]
        return sm.PHReg(own["time"], X.iloc[rows], own["event"], ties="efron").loglike(slopes)

    def saturated(rows):
        from scipy.special import gammaln

        return gammaln(1 + frame.iloc[rows].query("event")["time"].value_counts()).sum()

    total, every = 0, np.arange(150)
    for train, _ in folds.split(X):
        slopes = br.ridge(
            X.iloc[train], y.iloc[train], lam * 2 / 3, family="cox"
        ).estimate.to_numpy()
        total += log_likelihood(train, slopes) - log_likelihood(every, slopes)
        total += saturated(train) - saturated(every)
    assert path.criteria.loc[lam, "cv"] == pytest.approx(2 * total / 150, rel=1e-6)


def test_every_way_to_write_the_event_gives_one_fit():
    frame = trial()
    X, time, event = frame[["x", "z"]], frame["time"], frame["event"]
    expected = br.ridge(X, np.c_[time, event], 1, family="cox").estimate

    def assert_same(y, **options):
        assert_allclose(br.ridge(X, y, 1, family="cox", **options).estimate, expected)

    for coded in (
        event,
        event + 1,
        np.where(event, "died", "survived"),
        np.where(event, "relapse", "censored"),
    ):
        assert_same({"time": time, "status": coded})
    assert_same({"time": time, "status": np.where(event, "a", "b")}, event="a")
    assert_same({"time": time, "status": 2 - event}, event=1)
    assert_same(
        {"time": time * 0.1 + (X["x"] + 0.1 - X["x"]), "status": event}
    )  # rounding unties none
    assert_same(np.rec.fromarrays([event, time], names="event,time"))
    by_formula = br.ridge(
        "Surv(time, event=status == 2) ~ .", X.assign(time=time, status=event + 1), 1, family="cox"
    )
    assert_allclose(by_formula.estimate, expected)


@pytest.mark.parametrize(
    ("change", "formula", "message"),
    [
        ({"event": 0}, "Surv(time, event) ~ x", "no events"),
        ({"event": np.resize([0, 1, 2], 150)}, "Surv(time, event) ~ x", "Pass event="),
        ({"event": np.resize(["a", "b"], 150)}, "Surv(time, event) ~ x", "Pass event="),
        ({"time": np.arange(150) - 1}, "Surv(time, event) ~ x", "negative values in 1 of"),
        ({"start": 5}, "Surv(start, time, event) ~ x", "stop that is not after its start"),
        ({}, "Surv(event, time) ~ x", "order of Surv"),
        ({}, "time ~ x", "takes the response Surv"),
        ({}, "Surv(time) ~ x", "a survival response is"),
    ],
)
def test_a_bad_response_is_named(change, formula, message):
    with pytest.raises(ValueError, match=message):
        br.ridge(formula, trial().assign(**change), 1, family="cox")


def test_what_has_no_meaning_is_refused_or_left_blank():
    frame = trial().assign(site=np.resize(["a", "b"], 150))
    result = br.compare("Surv(time, event) ~ x + strata(site)", frame, **QUICK)
    with pytest.warns(br.BayesRidgeWarning, match="past the longest follow-up"):
        assert result.predict(frame[:1], times=[1, 1e6]).isna().all(axis=1).tolist() == [
            False,
            True,
        ]
    for call, message in [
        (lambda: result.predict(frame.assign(site="c"), times=1), "no baseline hazard"),
        (lambda: result.predict(frame, times=-1), "times must be"),
        (lambda: result.to_arviz(log_likelihood=True), "partial likelihood"),
        (lambda: br.ridge("time ~ x", frame, 1, strata="site"), "strata belongs"),
        (lambda: br.ridge("Surv(time, event) ~ x", frame, 1), "does not suit the family"),
        (
            lambda: br.ridge(
                "Surv(time, event) ~ x + site",
                frame,
                1,
                family="cox",
                strata="site",
                unpenalized="site",
            ),
            "absorb its effect",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    curves = result.plot_survival(by="x").get_legend().get_texts()
    assert sum("stratum b" in text.get_text() for text in curves) == 3


def test_an_event_in_text_is_read_as_its_number_or_refused():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x.1": rng.normal(size=63), "fu.time": rng.exponential(size=63), "e": 1})

    def slope(values, name="e", **options):
        table = frame.assign(**{name: values})
        return br.fit(f"Surv(fu.time, {name}) ~ x.1", table, 1, family="cox", **options).estimate

    died = rng.integers(0, 2, 63)
    assert slope((1 + died).astype(str)).equals(slope(died))
    assert np.isfinite(slope(1)).all()  # nobody is censored
    with pytest.raises(ValueError, match="sounds like the opposite"):
        slope(1 - died, "censored")
    with pytest.raises(ValueError, match="Dead"):
        slope(np.resize(["dead", "Dead", "alive"], 63), event="dead")
