"""Factorizations that let other threads run.

SciPy's wrappers of LAPACK hold Python's lock, which would stall the other cores, the progress bar
and Ctrl-C. NumPy's do not.
"""

import ctypes

import numpy as np

from bayesridge.ground.arrays import Array


def cholesky(matrix: Array) -> Array | None:
    """The upper triangle T with TᵀT = matrix. None if that is not positive definite."""
    try:
        return np.linalg.cholesky(matrix, upper=True)
    except np.linalg.LinAlgError:
        return None


def triangle_of(matrix: Array) -> Array:
    """The R of a QR factorization."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def jacobi_svd(A: Array) -> tuple[Array, Array, Array]:
    """U, s and V of a tall matrix, accurate whatever the scales of its rows and columns.

    NumPy lacks this routine, so it is called by the address that SciPy exports.
    """
    from numba.extending import get_cython_function_address

    dgejsv = get_cython_function_address("scipy.linalg.cython_lapack", "dgejsv")
    m, n = A.shape
    A, U, V = np.array(A, order="F"), np.empty((m, n), order="F"), np.empty((n, n), order="F")
    s, work = np.empty(n), np.empty(max(2 * m + n, 6 * n + 2 * n * n, 7) + 64 * (m + n))
    rows, columns, room, failed = (np.array([k], np.int32) for k in (m, n, len(work), 0))
    options = [np.array(letter, "S1") for letter in "FUVRNN"]
    arguments = [*options, rows, columns, A, rows, s, U, rows, V, columns, work, room]
    arguments += [np.empty(m + 3 * n + 3, np.int32), failed]
    ctypes.CFUNCTYPE(None)(dgejsv)(*(ctypes.c_void_p(x.ctypes.data) for x in arguments))
    if failed[0]:
        raise np.linalg.LinAlgError("The SVD did not converge. Pass standardize=True.")
    return U, s * (work[0] / work[1]), V
