"""What the intervals and the warnings really deliver, by simulation. No timing is involved.

Usage: python -m benchmarks.honesty STUDY [REPEATS] [FOLDER], where STUDY names a function here.
"""

import os
import sys
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

import bayesridge as br
from bayesridge.bayesian.conflict import find_conflict
from bayesridge.bayesian.priors.base import fitted_to
from bayesridge.comparison.pairs import read_family, read_pair
from bayesridge.frequentist.families.separation import SeparationError
from bayesridge.frequentist.fitter import Fitter
from bayesridge.ground.parallel import computing
from bayesridge.inputs.prepare import prepare
from benchmarks.common import data_file

QUIET = {"progressbar": False}


def covers(table: pd.DataFrame, kind: str, truth: object) -> pd.Series:
    return (table[f"{kind}_low"] <= truth) & (truth <= table[f"{kind}_high"])


def width(table: pd.DataFrame, kind: str) -> float:
    return float((table[f"{kind}_high"] - table[f"{kind}_low"]).mean())


def effect(repeats: int = 300) -> dict[str, dict[str, float]]:
    """200 rows, independent controls with the same slopes on x and on y, and a true effect of 0."""
    designs = {
        "100, all confounders": np.full(100, 0.2),
        "400, five confounders": np.r_[np.ones(5), np.zeros(395)],
        "400, decaying as 1/j²": 1 / np.arange(1, 401) ** 2,
        "400, all confounders": np.full(400, 0.1),
    }
    found = {}
    for name, slopes in designs.items():
        rows, warned = [], []
        for seed in range(repeats):
            rng = np.random.default_rng([2, seed])
            W = rng.standard_normal((200, len(slopes)))
            x, y = W @ slopes + rng.standard_normal((2, 200))
            result = br.effect(np.c_[x, W], y, "x0", **QUIET)
            rows.append(result.summary())
            warned.append("No sparse set" in str(result))
        found[name] = effect_figures(pd.concat(rows), 0) | {"warns": np.mean(warned)}
    return found


def effect_figures(table: pd.DataFrame, truth: float) -> dict[str, float]:
    return {
        "naive estimate": table["naive_estimate"].mean(),
        "estimate": table["estimate"].mean(),
        "posterior mean": table["mean"].mean(),
        "credible covers": covers(table, "credible", truth).mean(),
        "confidence covers": covers(table, "confidence", truth).mean(),
        "credible width": width(table, "credible"),
        "confidence width": width(table, "confidence"),
    }


def odds(repeats: int = 200) -> dict[str, dict[str, float]]:
    """A binary y, 100 rows, 40 controls with the same slopes on x and y, and an effect of 1."""
    designs = {
        "five confounders of 0.5": np.r_[np.full(5, 0.5), np.zeros(35)],
        "five confounders of 1": np.r_[np.ones(5), np.zeros(35)],
        "all confounders of 0.2": np.full(40, 0.2),
    }
    found = {}
    for name, slopes in designs.items():
        rows = []
        for seed in range(repeats):
            rng = np.random.default_rng([6, seed])
            W = rng.standard_normal((100, 40))
            x = W @ slopes + rng.standard_normal(100)
            y = rng.logistic(size=100) < x + W @ slopes
            options = {"family": "binomial", "draws": 500, "chains": 2, **QUIET}
            rows.append(br.effect(np.c_[x, W], y, "x0", **options).summary())
        found[name] = effect_figures(pd.concat(rows), 1)
    return found


def clustered(rng: np.random.Generator, labels: np.ndarray, p: int, icc: float) -> np.ndarray:
    """p standard normal columns, with this share of their variance between the clusters."""
    between = rng.standard_normal((labels.max() + 1, p))[labels]
    return icc**0.5 * between + (1 - icc) ** 0.5 * rng.standard_normal((len(labels), p))


def clustered_effect(repeats: int = 200) -> dict[str, dict[str, float]]:
    """40 clusters of 5, and 300 controls, of which three confound. The true effect is 0."""
    found, labels = {}, np.arange(200) // 5
    for icc in 0.5, 0.9:
        rows, warned = [], []
        for seed in range(repeats):
            rng = np.random.default_rng([7, seed])
            W = clustered(rng, labels, 300, icc)
            x, y = W[:, :3].sum(axis=1) + clustered(rng, labels, 2, icc).T
            result = br.effect(np.c_[x, W], y, "x0", clusters=labels, **QUIET)
            rows.append(result.summary())
            warned.append("No sparse set" in str(result))
        found[f"ICC {icc}"] = effect_figures(pd.concat(rows), 0) | {"warns": np.mean(warned)}
    return found


def clustered_conflict(repeats: int = 200) -> dict[str, dict[str, float]]:
    """How often τ = 0.05 is rejected, with 30 clusters of 20 and an ICC of 0.5 in the noise."""
    found: dict[str, dict[str, float]] = {}
    labels, options = np.arange(600) // 20, {"confidence": None, "draws": 100, **QUIET}
    for p, icc in (3, 1.0), (10, 0.5), (20, 1.0), (40, 1.0):
        for errors, sd in ("CR2", 0.05), ("CR1", 0.05), ("CR2", 0.5), ("CR1", 0.5):
            hits = []
            for seed in range(repeats):
                rng = np.random.default_rng([8, seed])
                X = clustered(rng, labels, p, icc)
                y = X @ rng.normal(0, sd, p) + clustered(rng, labels, 1, 0.5)[:, 0]
                result = br.compare(X, y, 0.05, clusters=labels, errors=errors, **options)
                hits.append(result.prior_conflict is not None)
            row = found.setdefault(f"{p} columns of ICC {icc}", {})
            row[f"{errors}, slopes of sd {sd}"] = float(np.mean(hits))
    return found


def firth(repeats: int = 300) -> dict[str, dict[str, float]]:
    """The confidence interval of a slope of 2, among 38 normal columns with 200 binary rows."""
    cases = {"ML": ("ml", None), "Firth": ("firth", None)}
    cases["Firth, Wald"] = "firth", None, True
    family, rows = read_family("binomial"), []
    for seed in range(repeats):
        rng = np.random.default_rng([9, seed])
        X = rng.standard_normal((200, 38))
        y = rng.logistic(size=200) < 2 * X[:, 0]
        data = family.adapted(prepare(X, y, 2, response=family.reads))
        fitter = Fitter(data, family.family, 1.0).unpenalized
        for name, case in cases.items():
            with suppress(SeparationError):  # ML has no interval then
                found = fitter.confidence(*case).at(data.coefficients[1:2], 0.95)
                rows.append(pd.DataFrame(found, [name]))
    return {
        str(name): {
            "estimate": table["confidence_estimate"].mean(),
            "covers": covers(table, "confidence", 2).mean(),
            "width": width(table, "confidence"),
        }
        for name, table in pd.concat(rows).groupby(level=0)
    }


def conflict(repeats: int = 1000) -> dict[str, dict[str, float]]:
    """How often the prior is rejected when the slopes are drawn from it."""
    found: dict[str, dict[str, float]] = {}
    priors = {name: read_pair(name) for name in ("ridge", "lasso", "elastic_net")}
    priors["horseshoe"] = read_pair("ridge", "horseshoe")
    cases = [("gaussian", 100, 3), ("gaussian", 100, 20), ("gaussian", 40, 80)]
    for name, n, p in [*cases, ("binomial", 200, 10), ("poisson", 200, 10)]:
        family, X = read_family(name), np.random.default_rng(0).standard_normal((n, p))
        sigma, tau = (None, 0.3) if family.family.has_sigma else (1.0, 0.1)
        base = family.adapted(prepare(X, X[:, 0] > 0, 1, response=family.reads))
        for label, pair in priors.items():
            prior, hits = fitted_to(pair.prior, base.problem, sigma), []
            for seed in range(repeats):
                rng = np.random.default_rng([3, seed])
                eta = X @ prior.draw(base.design, np.array([tau]), rng)[0]
                y = eta + rng.standard_normal(n)
                if not family.family.has_sigma:
                    y = family.family.quantile(rng.random(n), np.minimum(eta, 15))
                data = family.adapted(prepare(X, y, 2, response=family.reads))
                fitter, lam = Fitter(data, family.family, sigma), 1 / tau**2
                local = fitter.fit(priors["ridge"].penalty, lam).local
                hits.append(find_conflict(prior, local, tau, sigma, seed) is not None)
            found.setdefault(f"{name}, {n} × {p}", {})[label] = float(np.mean(hits))
    return found


def horseshoe(repeats: int = 50) -> dict[str, dict[str, float]]:
    """100 × 200, Toeplitz correlation 0.7, σ = 1, and four nonzero slopes."""
    correlation = 0.7 ** np.abs(np.subtract.outer(range(200), range(200)))
    beta, rows = np.zeros(200), []
    beta[[4, 59, 60, 129]] = 1.5, 1, -0.8, 0.6
    for seed in range(repeats):
        rng = np.random.default_rng([4, seed])
        X = rng.standard_normal((100, 200)) @ np.linalg.cholesky(correlation).T
        y = X @ beta + rng.standard_normal(100)
        for name, prior in (("Laplace", None), ("horseshoe", "horseshoe")):
            options = {"penalty": "lasso", "confidence": None, "draws": 500, "chains": 2}
            table = br.compare(X, y, prior=prior, **options, **QUIET).summary().iloc[1:]
            hit, errors = covers(table, "credible", beta), table[["mean", "estimate"]].T - beta
            excess = np.diag(errors @ correlation @ errors.T.to_numpy())
            rows.append(
                [
                    name,
                    hit[beta != 0].mean(),
                    hit[beta == 0].mean(),
                    width(table, "credible"),
                    *excess,
                ]
            )
    columns = ["prior", "holds nonzero", "holds zero", "width", "mean's error", "lasso's error"]
    return pd.DataFrame(rows, columns=columns).groupby("prior").mean().T.to_dict()


def wide(repeats: int = 10) -> dict[str, dict[str, float]]:
    """Predictive intervals for the held-out rows of riboflavin, in so many folds."""
    (X, y), found = data_file("riboflavin.csv.gz", "y"), {}
    for name, prior in (("default lasso", None), ("horseshoe", "horseshoe")):
        tables = []
        for train, test in KFold(repeats, shuffle=True, random_state=0).split(X):
            options = {"penalty": "lasso", "confidence": None, "draws": 250, "chains": 2}
            result = br.compare(X[train], y[train], prior=prior, **options, **QUIET)
            tables.append(result.predict(X[test]).assign(y=y[test]))
        table = pd.concat(tables)
        found[name] = {
            "covers": covers(table, "predictive", table["y"]).mean(),
            "width": width(table, "predictive"),
            "root mean squared error": np.sqrt(((table["mean"] - table["y"]) ** 2).mean()),
        }
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", br.BayesRidgeWarning)
    if sys.argv[3:]:
        os.environ["BAYESRIDGE_DATA"] = sys.argv[3]
    studies = effect, odds, clustered_effect, conflict, clustered_conflict, firth, horseshoe, wide
    study = {f.__name__: f for f in studies}[sys.argv[1]]
    with computing():
        print(pd.DataFrame(study(*map(int, sys.argv[2:3]))).T.round(3).to_string())
