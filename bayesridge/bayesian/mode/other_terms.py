"""Terms that the reading cannot take apart, such as a user's cosine or a probit likelihood.

PyTensor differentiates them, and their Hessian is found by differences.
"""

from typing import Any

import numpy as np

from bayesridge.bayesian.mode.graph import Graph, pytensor
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import advance


class OtherTerms:
    """The sum of the terms of these variables and potentials."""

    def __init__(self, graph: Graph, owners: list[Any]) -> None:
        total = sum(graph.rewritten_term(owner).sum() for owner in owners)
        gradients = pytensor.grad(total, graph.values, disconnected_inputs="ignore")
        self._graph, self._outputs = graph, [total, *gradients]

    def at(self, x: Array) -> tuple[float, Array]:
        """The value and the gradient."""
        value, *gradients = self._graph.evaluate(self._outputs, x)
        return float(value), np.concatenate([np.ravel(part) for part in gradients], dtype=float)

    def curvature(self, x: Array, norms: Array) -> Array:
        """Their share of H, over a small part of each coordinate's sd: 1/norm, if that is known."""
        steps = 1e-4 / np.where(norms > 0, norms, 1) + 1e-7 * np.abs(x)
        gradient = self.at(x)[1]
        matrix = np.empty((len(x), len(x)))
        for j, step in enumerate(steps):
            moved = x.copy()
            moved[j] += step
            matrix[j] = (gradient - self.at(moved)[1]) / step
            advance(0)
        return matrix
