import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesridge as br
from bayesridge.bayesian.compat import interpreted, library
from tests.plain import coefficients, largest_lam, simulate
from tests.test_solvers import awkward

GROUP = {"penalty": "group_lasso"}


def fours(p):
    """Groups of up to four columns that are not adjacent."""
    count = -(-p // 4)
    return {f"g{g}": [f"x{j}" for j in range(g, p, count)] for g in range(count)}


def test_birthwt_matches_gglasso(table):
    frame = table("birthwt")
    groups = {name: list(frame.filter(regex=f"^{name}")) for name in ("age", "lwt", "ptl", "ftv")}
    options = {"column_groups": groups | {"race": ["white", "black"]}, **GROUP}
    result = br.compare("bwt ~ .", frame, lam=3, **options)
    # gglasso 1.6, with lambda=3/n, pf=sqrt(size) and eps=1e-26.
    expected = np.zeros(16)
    expected[6:10] = 0.275620523302694, -0.0594472916831394, -0.268905909037102, -0.168749688182988
    expected[10:13] = 0.0201727002441933, -0.185660556574318, -0.418860336416291
    assert_allclose([result.estimate, result.mode], [expected] * 2, rtol=1e-9, atol=0)
    path = br.penalty_path("bwt ~ .", frame, standardize=False, **options)
    assert path.criteria.index[0] == pytest.approx(13.864444)
    shares = result.selection()
    assert shares["age1"] == shares["age3"] < 0.2 and shares["white"] == shares["black"] > 0.9


@pytest.mark.parametrize("kind", ["wide", "uneven", "duplicated", "nearly duplicated", "binary"])
@pytest.mark.parametrize("share", [0.3, 0.02, 1e-4])
def test_the_optimality_conditions_and_groups_of_one(kind, share):
    X, y = awkward(kind)
    lam, groups, centred = share * largest_lam(X, y), fours(X.shape[1]), X - X.mean(axis=0)
    fit = br.fit(X, y, lam, standardize=False, column_groups=groups, **GROUP)
    pull = (y - fit.predict(X)).to_numpy() @ centred
    for names in groups.values():
        beta = fit.estimate[names].to_numpy()
        share = pull[fit.estimate.index.get_indexer(names)] / (lam * np.sqrt(len(names)))
        if beta.any():
            assert_allclose(share, beta / np.linalg.norm(beta), atol=1e-9)
        assert np.linalg.norm(share) <= 1 + 1e-9
    single, lasso = (
        br.fit(X, y, lam, standardize=False, penalty=p) for p in ("group_lasso", "lasso")
    )
    assert_allclose(single.predict(X), lasso.predict(X), atol=1e-8)


def test_a_factor_and_a_spline_enter_whole(survey):
    path = br.penalty_path("y ~ a + bs(b, df=4) + region", survey, standardize=True, **GROUP)
    for term in ("bs", "region"):
        counts = (path.estimate.filter(like=term) != 0).mean(axis=1)
        assert set(counts) == {0, 1}


def test_df_is_the_divergence_of_the_fit():
    (X, y), options = simulate(15, 24), {"column_groups": fours(24), **GROUP}
    fit = br.fit(X, y, 3, **options)
    moved = [br.fit(X, y + 1e-5 * e, 3, **options).predict(X) @ e for e in np.eye(15)]
    assert fit.df + 1 == pytest.approx(((moved - fit.predict(X)) / 1e-5).sum(), abs=1e-4)


def test_groups_of_one_give_the_lassos_posterior():
    X, y = simulate(30, 4)
    ours, lasso = (br.compare(X, y, 1, sigma=2, penalty=p) for p in ("group_lasso", "lasso"))
    assert_allclose(coefficients(ours), coefficients(lasso), atol=1e-11)
    assert_allclose(ours.summary(), lasso.summary(), atol=1e-6)
    assert_array_equal(ours.selection(), lasso.selection())


def test_selection_is_the_share_of_refits():
    x = np.linalg.qr(simulate(40, 1)[0] - simulate(40, 1)[0].mean())[0]
    result = br.compare(x, 1.5 * x[:, 0], lam=2, sigma=1, penalty="lasso")
    # The refit is nonzero where |1.5 + ε| > 2.
    assert result.selection()["x0"] == pytest.approx(0.3088, abs=0.03)
    with pytest.raises(ValueError, match="Ridge selects nothing"):
        br.compare(*simulate(30, 3), 2).selection()


def test_a_slope_that_is_always_selected_has_a_share_of_exactly_one():
    X, y = simulate(40, 2)
    assert br.compare(X, y + 9 * X[:, 0], tau=5, sigma=1, penalty="lasso").selection()["x0"] == 1


def test_nuts_starts_where_the_density_has_a_gradient(monkeypatch):
    def check_the_starts(*_, model, initvals, **options):
        with interpreted():
            slope = library("pytensor").function(
                model.value_vars, model.dlogp(), mode="FAST_COMPILE"
            )
        assert all(np.isfinite(slope(**point)).all() for point in initvals)
        raise InterruptedError  # sampling would take a long compilation

    monkeypatch.setattr(library("pymc"), "sample", check_the_starts)
    with pytest.raises(InterruptedError):
        br.compare(*simulate(40, 8), 1, sigma=1, sampler="nuts", column_groups=fours(8), **GROUP)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column_groups": {"a": ["x0", "x1"], "b": ["x1"]}}, "'x1' in both 'a' and 'b'"),
        ({"column_groups": {"a": ["x0", "x9"]}}, r"column_groups\['a'\] names 'x9'"),
        ({"column_groups": {"a": []}}, "is empty"),
        ({"column_groups": {"a": ["x0", "x1"]}, "unpenalized": "x0"}, "'x0' is unpenalized"),
        ({"column_groups": {}, "penalty": "lasso"}, "belongs to penalty='group_lasso'"),
    ],
)
def test_bad_groups_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        br.compare(*simulate(20, 4), 1, **GROUP | options)
