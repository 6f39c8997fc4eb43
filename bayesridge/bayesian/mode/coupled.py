"""A term that cannot be read row by row, but depends on x only through a vector named "eta".

Such are the likelihoods of survival times and of classes. PyTensor differentiates the term in η,
which has no matrix in it and so is quick. The chain rule does the rest.
"""

from typing import Any

import numpy as np
from scipy import sparse

from bayesridge.bayesian.mode.curvature import NotConcaveError
from bayesridge.bayesian.mode.curves import as_linear
from bayesridge.bayesian.mode.graph import Graph, perform, pt, pytensor
from bayesridge.bayesian.mode.maps import UNREADABLE
from bayesridge.bayesian.mode.reading import Reader
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import advance


class CoupledTerm:
    """f(η), where η = matrix·x + offset."""

    def __init__(self, graph: Graph, total: Any, eta: Any, matrix: Array, offset: Array) -> None:
        self._graph, self._eta, self._matrix, self._offset = graph, eta, matrix, offset
        self._total, self._gradient = total, pytensor.grad(total, eta)
        self._direction = pt.vector(dtype="float64")
        self._product = pytensor.grad((self._gradient * self._direction).sum(), eta)
        # The Hessian is needed only along the directions in which x can move η.
        self._basis: Array
        is_tall = len(matrix) > matrix.shape[1]
        self._basis, self._reach = (
            np.linalg.qr(matrix) if is_tall else (np.eye(len(matrix)), matrix)
        )

    def at(self, x: Array) -> tuple[float, Array]:
        """The value and the gradient."""
        known = {self._eta: self._matrix @ x + self._offset}
        value, slope = (self._graph.walk(v, known, perform) for v in (self._total, self._gradient))
        return float(value), slope @ self._matrix

    def rows(self, x: Array) -> Array:
        """Their cross-products are its share of H."""
        known = {self._eta: self._matrix @ x + self._offset, self._direction: self._basis[:, 0]}
        self._graph.walk(self._product, known, perform)
        moving, steps, products = {self._direction}, [], np.empty(self._basis.shape[::-1])
        for variable in known:  # in the order of their evaluation
            if variable.owner and variable not in moving and moving & set(variable.owner.inputs):
                moving.update(variable.owner.outputs)
                steps.append(variable.owner)
        for j, direction in enumerate(self._basis.T):
            advance(0)
            known[self._direction] = direction
            for node in steps:
                outputs = perform(node, [known[each] for each in node.inputs])
                known.update(zip(node.outputs, outputs, strict=True))
            products[j] = -known[self._product]
        if not np.isfinite(products).all():
            raise NotConcaveError
        values, vectors = np.linalg.eigh(products @ self._basis)
        if values[0] < -1e-8 * max(values[-1], 1):
            raise NotConcaveError
        return (vectors * np.sqrt(np.abs(values))).T @ self._reach


def as_coupled(graph: Graph, reader: Reader, term: Any) -> CoupledTerm | None:
    """None unless the term has this form."""
    etas = [each for each in pytensor.graph.ancestors([term]) if each.name == "eta"]
    if len(etas) != 1 or etas[0].ndim != 1 or (eta := reader.read(etas[0])) is UNREADABLE:
        return None
    besides, linear = pytensor.graph.ancestors([term], blockers=etas), as_linear(eta)
    if set(linear.parts) != {None} or set(graph.searched + graph.values).intersection(besides):
        return None
    matrix = (
        linear.parts[None].toarray() if sparse.issparse(linear.parts[None]) else linear.parts[None]
    )
    return CoupledTerm(graph, term.sum(), etas[0], matrix, linear.offset)
