"""Factorizations that let other threads run.

SciPy's wrappers of LAPACK hold Python's lock, which would stall the other cores, the progress bar
and Ctrl-C. NumPy's do not.
"""

import ctypes

import numpy as np
from scipy.linalg import cython_lapack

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

    NumPy lacks this routine, so it is called by its address.
    """
    m, n = A.shape
    A, U, V = np.array(A, order="F"), np.empty((m, n), order="F"), np.empty((n, n), order="F")
    s, work = np.empty(n), np.empty(max(2 * m + n, 6 * n + 2 * n * n, 7) + 64 * (m + n))
    rows, columns, room, failed = (np.array([k], np.int32) for k in (m, n, len(work), 0))
    options = [np.array(letter, "S1") for letter in "FUVRNN"]
    arguments = [*options, rows, columns, A, rows, s, U, rows, V, columns, work, room]
    arguments += [np.empty(m + 3 * n + 3, np.int32), failed]
    ctypes.CFUNCTYPE(None)(_address("dgejsv"))(*(ctypes.c_void_p(x.ctypes.data) for x in arguments))
    if failed[0]:
        raise np.linalg.LinAlgError("The SVD did not converge. Pass standardize=True.")
    return U, s * (work[0] / work[1]), V


def _address(routine: str) -> int:
    capsule, api = ctypes.py_object(cython_lapack.__pyx_capi__[routine]), ctypes.pythonapi
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    find = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(find(("PyCapsule_GetPointer", api))(capsule, name(capsule)))
