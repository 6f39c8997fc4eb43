"""One column at a time of the A of ``sparse.py``, compiled. ``columns`` is its ``compiled``.

The residual y − Aθ is held as ``residual`` − Q·``along``, so that a move touches few rows.
"""

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inlined


@inlined
def column_score(columns: tuple[Array, ...], j: int, residual: Array, along: Array) -> float:
    starts, rows, values, K, _ = columns
    total = 0.0
    for entry in range(starts[j], starts[j + 1]):
        total += values[entry] * residual[rows[entry]]
    for k in range(len(along)):
        total -= K[j, k] * along[k]
    return total


@inlined
def move_along(
    columns: tuple[Array, ...], j: int, step: float, residual: Array, along: Array
) -> None:
    starts, rows, values, K, _ = columns
    for entry in range(starts[j], starts[j + 1]):
        residual[rows[entry]] -= step * values[entry]
    for k in range(len(along)):
        along[k] -= step * K[j, k]
