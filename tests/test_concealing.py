"""A file without rows holds no label but those that the fitted terms' names show."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesridge as br

pytestmark = pytest.mark.filterwarnings("ignore::bayesridge.BayesRidgeWarning")

rng = np.random.default_rng(6)
SIZES = ["PLANTsmall", "PLANTnever", "PLANTmedium", "PLANTlarge"]
F = pd.DataFrame(
    {
        "x": rng.normal(size=120),
        "email": [f"PLANT{i}x@{'abc'[i % 3]}.org" for i in range(120)],
        "size": pd.Categorical.from_codes(rng.choice([0, 2, 3], 120), SIZES, ordered=True),
        "ward": rng.choice(["PLANTeast", "PLANTnorth", "PLANTwest"], 120),
        "code": pd.Categorical(rng.choice([7771001, 7771002], 120), [7771001, 7771002, 7771003]),
        "firm": [f"PLANTfirm{i % 20}x" for i in range(120)],
        "y": rng.normal(size=120),
    },
    index=[f"PLANTrow{i}x" for i in range(120)],
).assign(account=lambda frame: frame["email"].astype("category"))


def planted(data):
    return set(re.findall(rb"PLANT[a-z0-9]+|777100[123](?!\d)", data))


@pytest.mark.parametrize(
    "term",
    [
        "C(email.str[-5:]) + account.str.len()",
        "C(account.str[-5:]):x",
        "size * ward + code",
        "C(size, Poly) + C(ward, Treatment) + C(code, Sum)",
        "I(size > 'PLANTsmall') + I(code.cat.codes)",
        "I(size.cat.codes) + I(ward == 'PLANTeast')",
        "hashed(firm, levels=3) + ward.isin(['PLANTwest'])",
        "bs(x + account.str.len(), df=4) + offset(ward.str.len())",
        None,
    ],
)
def test_a_file_without_rows_holds_only_the_labels_in_its_names(term, tmp_path):
    data = (f"y ~ x + {term}", F) if term else (F[["x", "size", "ward", "code"]], F["y"])
    result = br.compare(*data, tau=1, draws=50, clusters=F["firm"], errors="CR1")
    shown = planted(" ".join(result.summary().index).encode())
    whole, bare, again = (tmp_path / name for name in ("whole.nc", "bare.nc", "again.nc"))
    result.save(whole)
    assert planted(whole.read_bytes()) - shown  # so the search would find a leak
    result.save(bare, rows=False)
    br.load(bare).save(again, rows=False)
    new = F[:4].astype({"size": str, "account": str, "code": int})
    for path in (bare, again):
        assert planted(path.read_bytes()) == shown
        found = br.load(path, allow_formula=True).predict(new)
        assert_allclose(found[["estimate", "mean"]], result.predict(new)[["estimate", "mean"]])


@pytest.mark.parametrize("term", ["size", "C(size, Poly)", "I(size > 'PLANTsmall')"])
def test_a_category_that_the_file_forgot_is_refused_by_name(term, tmp_path):
    br.compare(f"y ~ {term}", F, tau=1, draws=50).save(tmp_path / "bare.nc", rows=False)
    with pytest.raises(ValueError, match="has the level 'PLANTnever'"):
        br.load(tmp_path / "bare.nc", allow_formula=True).predict({"size": ["PLANTnever"]})
