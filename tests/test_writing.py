import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import RepeatedKFold

import bayesridge as br
from bayesridge.display.references import WORKS
from tests.plain import simulate
from tests.results import CASES, case, quietly

X, y = simulate(40, 3)
SHOWN = ["estimate", "mean", "credible_low", "credible_high"]
SHOWN += ["confidence_estimate", "confidence_low", "confidence_high"]


def body(text):
    """Each row's cells, by its name."""
    rows = text.split("\\midrule\n")[1].split("\\bottomrule")[0].splitlines()
    cells = [row.removesuffix(r" \\").split(" & ") for row in rows]
    return {name: rest for name, *rest in cells}


def numbers(cells):
    text = re.sub(r"\{\\times\}10\^\{(.*?)\}", r"e\1", " ".join(cells))
    return np.array(re.findall(r"-?\d[\d.e-]*", text), float)


@pytest.mark.parametrize("name", CASES)
def test_the_table_holds_the_summary(name):
    data, result = case(name)
    options = {"standardized": True, "exponentiate": data.family != "gaussian"}
    text, table = result.to_latex(**options), result.summary(**options)
    assert list(body(text)) == list(table.index)
    assert ("ratio per sd" in text) == options["exponentiate"]
    for term, cells in body(text).items():
        row = table.loc[term]
        rounding = max(row["sd"], row["confidence_se"]) / 19
        assert numbers(cells[:-1]) == pytest.approx(row[SHOWN].to_numpy(), abs=rounding)
        assert numbers(cells[-1:])[0] == pytest.approx(max(row["p_value"], 0.001), abs=5e-4)


def test_names_stay_text_and_tiny_slopes_keep_their_digits():
    names = ["a_b & 5%", "[x]<1|$y$--z", "*\\input{x}^~#"]
    result = quietly(pd.DataFrame(X * [1e7, 1, 1], columns=names), y, lam=1)
    text = result.to_latex(caption="95% of a_b", label="tab:a_b")
    assert list(body(text))[1:] == [
        r"a\_b \& 5\%",
        r"{[}x]\textless{}1\textbar{}\$y\$-{}-z",
        r"{*}\textbackslash{}input\{x\}\textasciicircum{}\textasciitilde{}\#",
    ]
    assert "\\caption{95\\% of a\\_b}\n\\label{tab:a_b}" in text
    slope = numbers(body(text)[r"a\_b \& 5\%"])[0]
    assert slope == pytest.approx(result.estimate.iloc[0], rel=0.01)


def test_the_tables_options(survey):
    result = quietly(survey[["a", "region"]], survey["y"], lam=1)
    rows = body(result.to_latex(["region", "intercept"]))
    assert list(rows) == ["region{[}east]", "region{[}north]", "region{[}south]", "intercept"]
    assert body(result.to_latex(reference=False))["intercept"][3:] == ["--"] * 3
    bare = quietly(X, y, lam=1, confidence=None, level=0.9).to_latex()
    assert bare.startswith(r"\begin{tabular}{lrrr}") and r"90\% credible \\" in bare
    for bad in ({"terms": []}, {"terms": "b"}, {"label": "a}b"}, {"exponentiate": True}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            result.to_latex(**bad)


SAID = {
    "ridge": ["precision weights", "by quadrature", "at the median of τ"],
    "lasso": ["We fixed λ = 12", "did not penalize 'x1'", "a Gibbs sampler", "500 refits"],
    "horseshoe": ["Piironen", "not its posterior mode", "2 chains of 250 draws"],
    "elastic_net": ["logistic", "ρ = 0.5", "event was y = 1", "split Hamiltonian", "Wald's"],
    "group_lasso": ["binomial trials", "Yuan", "gave τ"],
    "poisson": ["Poisson regression", "We fixed τ = 0.5", "centred on slopes", "by a factor"],
    "dispersed": ["negative binomial", "by maximum likelihood at", "inverse gamma"],
}


@pytest.mark.parametrize("name", CASES)
def test_methods_says_what_was_done_and_cites_just_that(name):
    data, result = case(name)
    paragraph, references = result.methods().split("\n\n")[:2]
    assert not [words for words in SAID[name] if words not in paragraph]
    assert f"λ = {result.lam:.4g}" in paragraph and f"{result.tau:.4g}" in paragraph
    assert ("σ" in paragraph) == (data.family == "gaussian")
    assert ("agreed with the estimate" in paragraph) == (name != "horseshoe")
    r_hat = re.findall(r"worst\s+R-hat\s+([\d.]{5})", result.report("full"))
    assert re.findall(r"R-hat was ([\d.]{5})", paragraph) == r_hat
    assert bool(r_hat) == (name != "ridge")
    years = re.findall(r"[a-z.] (19\d\d|20\d\d)[;)]", paragraph)
    assert sorted(years) == sorted(re.findall(r"\((\d{4})\)", references))


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ({"tau": 1, "sigma": 2}, ["in closed form, with no", "σ = 2.", "λ = 4."], "half-t"),
        (
            {"clusters": np.arange(40) // 4},
            ["CR2 cluster", "Bell, R", "10-fold", "within one fold", "having chosen λ"],
            "HC3",
        ),
        (
            {"errors": "robust", "penalty": "lasso"},
            ["wild-bootstrap", "MacKinnon, J"],
            "Gaussian n",
        ),
        ({"confidence": "debiased"}, ["Zhang, C", "van de Geer, S"], "least squares"),
        ({"confidence": None, "fit_intercept": False}, ["no intercept"], "Confidence|flat"),
        ({"tau": 0.01}, ["Warnings from this fit\nThe data reject the prior"], "We chose"),
        ({"family": "binomial"}, ["Firth, D", "Heinze, G", "Rahnama Rad, K"], "Wald"),
    ],
)
def test_methods_follows_the_options(options, said, unsaid):
    text = quietly(X, X[:, 0] > X[:, 0].mean() if "family" in options else y, **options).methods()
    assert not [words for words in said if words not in text] and not re.search(unsaid, text)


def test_each_short_name_matches_its_reference():
    for short, full in WORKS.items():
        assert full.startswith(short.split()[0]) and f"({short[-4:]})" in full


def test_the_citation_has_this_version():
    text = (Path(__file__).parents[1] / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\nversion: {br.__version__}\n" in text


def test_methods_names_other_splits_and_two_way_clusters():
    repeated = quietly(X, y, cv=RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)).methods()
    assert "over RepeatedKFold's 6 splits" in repeated and "6-fold" not in repeated
    clusters = np.c_[np.arange(40) % 8, np.arange(40) // 5]
    two_way = quietly(X, y, clusters=clusters, errors="CR1").methods()
    assert "two-way CR1" in two_way and "cluster of the first kind" in two_way
