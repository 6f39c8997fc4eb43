"""A seeded program that uses every public name of a release, and the record of what it gave.

The program takes the upgrade steps of CHANGELOG.md, so it tests those too.
Never change a record. For a new release, add a function to ``PROGRAMS`` and record it with that
release installed: ``python -m tests.released.script NAME``.
"""

import inspect
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.model_selection import KFold

import bayesridge as br

FOLDER = Path(__file__).parent
POSTERIOR = ["mean", "sd", "credible_low", "credible_high"]
REFITS = ["sampling_se", "sampling_low", "sampling_high"]
EARLIER = {"standardize": False, "errors": "model"}


def signatures():
    """The parameters of each public function and method. A property has None."""
    members = {}
    for name in br.__all__:
        value = getattr(br, name)
        if not inspect.isclass(value) or name.endswith(("Regressor", "Classifier")):
            members[name] = value
        if inspect.isclass(value):
            ours = [cls for cls in value.__mro__[::-1] if cls.__module__.startswith("bayesridge.")]
            own = [item for cls in ours for item in vars(cls).items()]
            members |= {f"{name}.{key}": item for key, item in own if not key.startswith("_")}
    return {
        name: [
            [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
            for p in inspect.signature(value).parameters.values()
        ]
        if callable(value)
        else None
        for name, value in members.items()
        if not name.endswith("_request")  # scikit-learn generates these
    }


def entry(value, error=None):
    """Labels and numbers. ``error`` is the Monte Carlo standard error of numbers that have one."""
    if isinstance(value, pd.Series):
        value = value.to_frame("value")
    found = {}
    if isinstance(value, pd.DataFrame):
        found["columns"] = value.columns.tolist()
        found["index"] = [f"{x:.8g}" if isinstance(x, float) else str(x) for x in value.index]
    values = np.asarray(value, dtype=float)
    found["values"] = values.tolist()
    if error is not None:
        found["error"] = np.broadcast_to(error, values.shape).tolist()
    return found


def dimensions(container):
    groups = ["posterior", "observed_data", "log_likelihood", "posterior_predictive", "prior"]
    return {
        "names": sorted(
            f"{group}/{name}{dict(values.sizes)}"
            for group in groups
            if hasattr(container, group)
            for name, values in getattr(container, group).data_vars.items()
        )
    }


def table():
    rng = np.random.default_rng(11)
    frame = pd.DataFrame(rng.normal(size=(48, 4)) + rng.normal(size=(48, 1)), columns=list("abcd"))
    frame["g"] = ["north", "south", "east"] * 16
    frame["w"] = rng.uniform(0.5, 2, 48)
    frame["y"] = 3 + 2 * frame["a"] - frame["b"] + (frame["g"] == "north") + rng.normal(size=48)
    return frame


def first_release():
    frame = table()
    X, y = frame[list("abcd")], frame["y"]
    options = {
        "weights": frame["w"],
        "unpenalized": ["d"],
        "penalty_factor": {"c": 2},
        "prior_mean": {"a": 0.5},
        "standardize": True,
    }
    yield from single_fits(X, y, options)
    yield from ridge_comparisons(frame, X, y, options)
    yield from lasso_comparisons(X, y, options)
    yield from paths(X, y)
    yield from studies(X)
    yield from estimators(X, y, frame["w"])
    for penalty in ("ridge", "lasso"):
        values = [
            br.lam_from_tau(tau=2, sigma=3, penalty=penalty),
            br.tau_from_lam(lam=2, sigma=3, penalty=penalty),
        ]
        for tool in ("sklearn", "glmnet", "statsmodels"):
            values.append(br.lam_to(tool, 5, penalty=penalty, y=y, weights=frame["w"]))
            values.append(br.lam_from(tool, 5, penalty=penalty, y=y, fit_intercept=False))
        yield f"conversions, {penalty}", entry(values)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        br.ridge(X.assign(constant=1.0), y, 1)
    yield "warnings", entry(sum(w.category is br.BayesRidgeWarning for w in caught))


def single_fits(X, y, options):
    fits = {
        "ols": br.ols(X, y),
        "ridge": br.ridge(X, y, 4, **options),
        "lasso": br.lasso(X, y, 9, **options),
        "no intercept": br.ridge(X, y, lam=4, fit_intercept=False),
        "dropped": br.lasso(X.mask(X > 3), y, 2, missing="drop"),
    }
    for name, fit in fits.items():
        assert isinstance(fit, br.Fit)
        yield f"{name}: estimate", entry(fit.estimate)
        yield f"{name}: rest", entry([fit.intercept, fit.df, fit.rss, *fit.predict(X[:2])])
    for build in (br.ridge_model, br.lasso_model):
        model = build(X, y, "infer", **options)
        yield f"{build.__name__}: names", {"names": sorted(model.named_vars)}
        yield f"{build.__name__}: mode", entry(br.posterior_mode(model, sigma=1.2, tau=0.3))


def at_chosen_lam(X, y, choice, **options):
    lam = br.compare(X, y, **choice, **options, **EARLIER).lam
    return br.compare(X, y, lam=lam, **options, **EARLIER)


def ridge_comparisons(frame, X, y, options):
    wide = np.random.default_rng(3).normal(size=(48, 60))
    results = {
        "given": br.compare(X, y, 0.7, errors="model", **options),
        "chosen": at_chosen_lam(X, y, {}, level=0.9),
        "inferred": br.compare(X, y, tau="infer", sigma=1.1, **EARLIER),
        "formula": at_chosen_lam("y ~ a + b + C(g)", frame, {"lam": "bic"}, weights="w"),
        "grouped": at_chosen_lam(X, y, {"groups": np.arange(48) // 4, "cv": 4}, confidence=None),
        "wide": br.compare(wide, 4 * wide[:, 0] + y - 2 * X["a"] + X["b"], lam=5, sigma=1.2),
    }
    for name, result in results.items():
        assert isinstance(result, br.Comparison)
        check = result.check
        scalars = [result.tau, result.lam, result.sigma, result.df, result.intercept]
        yield f"{name}: scalars", entry([*scalars, check.passed, check.tolerance, check.sigma])
        yield f"{name}: summary", entry(result.summary(reference=False).head(7))
        yield f"{name}: method", {"names": [str(result.confidence_method), check.reason]}
    result = results["given"]
    yield "standardized", entry(result.summary(standardized=True))
    yield "mode", entry(result.mode)
    yield "predict", entry(result.predict(X[:3], weights=2))
    yield "contrast", entry(result.contrast({"a": 1, "b": -1}))
    yield "model", {"names": sorted(result.model.named_vars)}
    yield "idata", dimensions(results["inferred"].idata)
    yield "to_arviz", dimensions(result.to_arviz())
    yield "path of a result", entry(result.path.best())
    yield "coverage of a result", entry(results["wide"].coverage(repeats=2).table.iloc[:3, :3])
    drawn = [
        result.plot_intervals(["a", "b"], ax=Figure()),
        result.plot_posterior("a", ax=Figure())[0],
        result.plot_geometry("a", "b", ax=Figure()),
    ]
    shown = ["PASSED" in str(result), "<table" in result.to_html()]
    yield "shown", entry([*shown, *(ax.has_data() for ax in drawn)])


def lasso_comparisons(X, y, options):
    result = br.compare(X, y, lam=9, sigma=1.1, penalty="lasso", draws=2000, **EARLIER | options)
    summary = result.summary()
    drawn = [*POSTERIOR, "prob_positive", *REFITS]
    yield "lasso: exact", entry(summary.drop(columns=drawn))
    # The se of a 2.5% quantile is 2.7 sd/√ESS, here with an ESS of at least 4,000.
    yield "lasso: posterior", entry(summary[POSTERIOR], 0.043 * summary[["sd"]])
    yield "lasso: P(>0)", entry(summary["prob_positive"], 0.008)
    yield "lasso: refits", entry(summary[REFITS], 0.043 * summary[["sd"]])
    yield "lasso: selective", entry(result.selective_intervals())
    yield "lasso: idata", dimensions(result.to_arviz())
    chosen = br.compare(X, y, penalty="lasso", random_seed=4, progressbar=False, **EARLIER)
    yield "lasso: chosen", entry([chosen.lam, chosen.tau, chosen.sigma, *chosen.estimate])
    inferred = br.compare(X, y, "infer", penalty="lasso", sampler="auto", chains=4, **EARLIER)
    yield "lasso: inferred", entry([inferred.tau, inferred.sigma], [0.015, 0.003])


def paths(X, y):
    for penalty in ("ridge", "lasso"):
        path = br.penalty_path(X, y, penalty=penalty, cv=KFold(4), standardize=False)
        assert isinstance(path, br.PenaltyPath)
        yield f"{penalty} path: estimate", entry(path.estimate[::20])
        yield f"{penalty} path: intercept", entry(path.intercept[::20])
        yield f"{penalty} path: criteria", entry(path.criteria[5::20])
        yield f"{penalty} path: best", entry([path.best(c) for c in ("cv", "cv_1se", "gcv", "cp")])
        drawn = [path.plot_trace("df", ax=Figure()), path.plot_criteria(ax=Figure())]
        yield f"{penalty} path: shown", entry([ax.has_data() for ax in drawn])
    yield "sampling_se", entry(br.penalty_path(X, y, lams=[0, 3], sigma=2).sampling_se)


def studies(X):
    truth = {"true_beta": [2, -1, 0, 0.3], "true_sigma": 1.5}
    risk = br.risk(X, lams=[0, 2, 20], **truth)
    yield "risk, ridge", entry(risk)
    simulated = br.risk(X, lams=[2, 20], penalty="lasso", repeats=400, **truth)
    yield "risk, lasso", entry(simulated, 3 * simulated[["mse_se"]])
    study = br.coverage(X, tau=0.5, sigma=1.5, **truth)
    assert isinstance(study, br.Coverage)
    yield "coverage, exact", entry(study.table)
    study = br.coverage(
        X, tau=0.5, sigma=1.5, penalty="lasso", repeats=100, draws=200, **truth, **EARLIER
    )
    yield "coverage, lasso", entry(study.table, 0.03)
    drawn = [study.plot(ax=Figure()), br.plot_risk(risk, ax=Figure())]
    drawn.append(br.plot_shrinkage(2, sigma=1, ax=Figure()))
    yield "studies: shown", entry([ax.has_data() for ax in drawn])


def estimators(X, y, weights):
    cases = {"default": {"lam": 1}, "tau": {"tau": 0.5}, "cv": {"lam": "cv", "cv": 3}}
    for name, options in cases.items():
        model = br.BayesRidgeRegressor(**options, **EARLIER).fit(X, y, sample_weight=weights)
        if name == "cv":
            model.set_params(lam=model.lam_, cv=None).fit(X, y, sample_weight=weights)
        yield f"estimator, {name}", entry([model.lam_, model.intercept_, *model.coef_])
        yield f"estimator, {name}: predict", entry(model.predict(X[:3], return_std=True))
    yield "estimator: comparison", entry(model.comparison().summary())


PROGRAMS = {"first_release": first_release}


def run(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.BayesRidgeWarning)  # a later release may warn of more
        return dict(PROGRAMS[name]())


if __name__ == "__main__":
    sections = {"signatures": signatures(), "results": run(sys.argv[1])}
    lines = [
        json.dumps([section, name, value])
        for section, entries in sections.items()
        for name, value in entries.items()
    ]
    (FOLDER / f"{sys.argv[1]}.jsonl").write_text("\n".join(lines) + "\n")
