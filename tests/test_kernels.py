"""What the compiled code and the factorizations are built from, against NumPy and SciPy."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import svdvals

from bayesridge.ground.arrays import sorted_quantiles
from bayesridge.ground.factors import cholesky, jacobi_svd
from bayesridge.ground.vector_kernel import combine, project
from bayesridge.inputs.prepare import prepare
from tests.plain import simulate


def test_products_with_a_vector():
    @numba.njit
    def both(weights, rows, across, down):
        combine(weights, rows, across)
        project(rows, across, down)

    rng = np.random.default_rng(0)
    weights, rows, across, down = (
        rng.normal(size=3),
        rng.normal(size=(3, 5)),
        np.ones(5),
        np.ones(3),
    )
    both(weights, rows, across, down)
    assert_allclose([*across, *down], [*(weights @ rows), *(rows @ rows.T @ weights)])


def test_the_jacobi_svd_keeps_the_digits_of_short_columns():
    Q = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 6)))[0]
    lengths = np.geomspace(1e-20, 1e20, 6)
    U, s, V = jacobi_svd(Q * lengths)
    assert_allclose(s, lengths[::-1], rtol=1e-13)
    assert_allclose(U * s @ V.T / lengths, Q, atol=1e-13)


def test_cholesky_answers_none_for_a_matrix_that_is_not_definite():
    assert_allclose(cholesky(np.array([[4.0, 2], [2, 10]])), [[2, 1], [0, 3]])
    assert cholesky(np.array([[1.0, 2], [2, 1]])) is None


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("twin", [False, True])
def test_the_spectra_of_many_columns_are_the_svds(standardize, twin):
    X, y = simulate(600, 210)
    X = X * np.geomspace(1, 4, 210)
    if twin:
        X[:, 1] = X[:, 0]
    design = prepare(X, y, 2, standardize=standardize).problem.design
    for found, A in ((design.spectrum, design.A), (design.balanced, design.A / design.norms)):
        assert_allclose(found.s, svdvals(A)[: 210 - twin], rtol=1e-10)
        assert_allclose(found.U * found.s @ found.V.T, A, atol=1e-10)
        assert_allclose(found.U.T @ found.U, np.eye(210 - twin), atol=1e-10)


def test_quantiles_of_sorted_rows():
    rows, probabilities = np.sort(np.random.default_rng(0).normal(size=(3, 41))), [0, 0.03, 0.5, 1]
    assert_allclose(sorted_quantiles(rows, probabilities), np.quantile(rows, probabilities, axis=1))
