"""The multinomial likelihood on its stacked rows, compiled. The table's last row has n."""

import numpy as np

from bayesridge.frequentist.families.loss_kernel import (
    compiled_coupling,
    compiled_derivatives,
    compiled_loss,
)
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner


@inner
def _exponentials(eta: Array, i: int, n: int, out: Array) -> tuple[float, float]:
    """Write those of one observation's η less the largest. Returns that, and their sum."""
    largest, total = eta[i], 0.0
    for row in range(i + n, len(eta), n):
        largest = max(largest, eta[row])
    for row in range(i, len(eta), n):
        out[row] = np.exp(eta[row] - largest)
        total += out[row]
    return largest, total


@compiled_loss
def loss(table: Array, _: float, eta: Array, out: Array) -> None:
    n = int(table[-1, 0])
    for i in range(n):
        largest, total = _exponentials(eta, i, n, out)
        log_total = largest + np.log(total)
        for row in range(i, len(eta), n):
            out[row] = table[0, i] * table[1, row] * (log_total - eta[row])


@compiled_derivatives
def derivatives(table: Array, _: float, eta: Array, score: Array, information: Array) -> None:
    n = int(table[-1, 0])
    for i in range(n):
        share = table[0, i] / _exponentials(eta, i, n, information)[1]
        for row in range(i, len(eta), n):
            information[row] *= share
            score[row] = table[0, i] * table[1, row] - information[row]


@compiled_coupling
def coupling(
    table: Array, eta: Array, information: Array, columns: Array, bounds: Array, out: Array
) -> None:
    n = columns.shape[1]
    factors = np.empty(n)
    for b in range(len(bounds) - 1):
        for i in range(n):
            factors[i] = information[b * n + i] / np.sqrt(table[0, i])
        for j in range(bounds[b], bounds[b + 1]):
            for i in range(n):
                out[j, i] = factors[i] * columns[j, i]
