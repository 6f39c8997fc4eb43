"""The signatures of a likelihood's compiled functions, which the solver takes as pointers.

Each sees all the rows, through the family's ``table``, whose first two rows hold w and y.

``loss(table, nuisance, eta, out)`` writes each row's weighted negative log-likelihood, up to terms
without η. ``derivatives(table, nuisance, eta, score, information)`` writes −∂loss/∂η, and the
diagonal D of a Hessian D − MᵀM. ``coupling(table, eta, information, columns, bounds, out)`` writes
M times each column, where the columns from bounds[b] up to bounds[b + 1] belong to block b of η.
"""

from functools import partial

import numba

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import callback

_NUMBER, _VECTOR, _MATRIX = numba.float64, numba.float64[::1], numba.float64[:, ::1]
compiled_loss = partial(callback, signature=numba.void(_MATRIX, _NUMBER, _VECTOR, _VECTOR))
compiled_derivatives = partial(
    callback, signature=numba.void(_MATRIX, _NUMBER, _VECTOR, _VECTOR, _VECTOR)
)
compiled_coupling = partial(
    callback, signature=numba.void(_MATRIX, _VECTOR, _VECTOR, _MATRIX, numba.int64[::1], _MATRIX)
)


@compiled_coupling
def uncoupled(
    table: Array, eta: Array, information: Array, columns: Array, bounds: Array, out: Array
) -> None:
    """Where each row has a loss of its own, M has no rows."""
