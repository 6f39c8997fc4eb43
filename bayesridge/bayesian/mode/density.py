"""A PyMC model's own log-density as a function of one vector x: a smooth part, plus kinks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bayesridge.bayesian.mode.coupled import CoupledTerm, as_coupled
from bayesridge.bayesian.mode.curvature import Curvature, SparseCurvature
from bayesridge.bayesian.mode.curves import LARGE, Curve, Linear, varies
from bayesridge.bayesian.mode.graph import Graph, NoModeError, pm, pytensor
from bayesridge.bayesian.mode.jets import Jet
from bayesridge.bayesian.mode.kinks import Kinks, Norms
from bayesridge.bayesian.mode.maps import UNREADABLE
from bayesridge.bayesian.mode.reading import Reader
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import advance


@dataclass(frozen=True)
class Piece:
    """Σᵢ weightᵢ·curve(uᵢ), where u = matrix·x + offset."""

    curve: Curve
    weights: Array

    @property
    def matrix(self) -> Any:
        return self.curve.base.parts[None]

    def base(self, x: Array) -> Array:
        return self.matrix @ x + self.curve.base.offset.ravel()

    def at(self, base: Array) -> Jet:
        """The weighted terms. One that has no weight is left out, even if it is infinite."""
        used = self.weights != 0
        return Jet(*(np.where(used, self.weights * part, 0) for part in self.curve.at(base)))


@dataclass(frozen=True)
class Point:
    """The log-density at x, up to a constant, with the derivatives of its smooth part."""

    x: Array
    value: float
    gradient: Array
    jets: list[Jet]  # of the pieces

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.value) and np.isfinite(self.gradient).all())


class Density:
    """The log-density given σ, τ and the like. Everything is read from the model's graph.

    The smooth part is a linear term, plus the pieces, the ``coupled`` terms and any ``others``.
    """

    def __init__(self, model: Any, given: dict[str, Any], origin: Array | None = None) -> None:
        self._graph = graph = Graph(model, given, origin)
        self._reader = Reader(graph)
        self.size, self.start = graph.size, graph.start
        self.bounds = graph.bounds - graph.origin
        self.kinks = Kinks.none(self.size)
        self.pieces: list[Piece] = []
        self._linear = np.zeros(self.size)
        self.coupled: list[CoupledTerm] = []
        others = []
        for owner in graph.owners():
            if coupled := as_coupled(graph, self._reader, term := graph.term(owner)):
                self.coupled.append(coupled)
                continue
            total = self._reader.read_sum(term)
            if owner in graph.searched and isinstance(owner.owner.op, pm.Laplace):
                self._add_laplace(owner, total)
            elif total is UNREADABLE or not self._add(total):
                others.append(owner)
        self.others = OtherTerms(graph, others) if others else None

    @property
    def is_quadratic(self) -> bool:
        """Whether the smooth part is."""
        return not (self.others or self.coupled) and all(
            piece.curve.degree <= 2 for piece in self.pieces
        )

    def at(self, x: Array) -> Point:
        advance(0)
        value, gradient = self.others.at(x) if self.others else (0.0, np.zeros(self.size))
        value += float(self._linear @ x) + self.kinks.value(x)
        gradient += self._linear
        for own, slope in (term.at(x) for term in self.coupled):
            value, gradient = value + own, gradient + slope
        jets = [piece.at(piece.base(x)) for piece in self.pieces]
        for piece, jet in zip(self.pieces, jets, strict=True):
            value += jet.value.sum()
            gradient += piece.matrix.T @ jet.first
        return Point(x, float(value), gradient, jets)

    def curvature(self, point: Point) -> Curvature:
        """H at the point."""
        diagonal = np.zeros(self.size)
        concave, convex = [np.zeros((0, self.size))], []
        large = []
        concave += [term.rows(point.x) for term in self.coupled]
        for piece, jet in zip(self.pieces, point.jets, strict=True):
            matrix, bend = piece.matrix, -jet.second
            if sparse.issparse(matrix):
                if np.diff(matrix.indptr).max(initial=0) <= 1:  # each term has one coordinate
                    diagonal += matrix.power(2).T @ bend
                    continue
                if self._stays_sparse(matrix) and not _is_convex(jet).any():
                    large.append(sparse.diags_array(np.sqrt(np.maximum(bend, 0))) @ matrix)
                    continue
                matrix = matrix.toarray()
            concave.append(matrix * np.sqrt(np.maximum(bend, 0))[:, None])
            if (upward := _is_convex(jet)).any():
                convex.append(matrix[upward] * np.sqrt(-bend[upward])[:, None])
        if large and not (convex or (diagonal < 0).any()):
            return SparseCurvature(
                sparse.vstack([*large, *map(sparse.csr_array, concave)], "csr"), diagonal
            )
        concave += [each.toarray() for each in large]
        rows = concave[1] if len(concave) == 2 else np.vstack(concave)
        if not (convex or self.others or (diagonal < 0).any()):
            return Curvature(rows, diagonal)
        matrix = rows.T @ rows + np.diag(diagonal) - sum(part.T @ part for part in convex)
        if self.others:
            matrix += self.others.curvature(point.x, np.sqrt(np.abs(np.diag(matrix))))
        return Curvature.of_matrix(matrix)

    def _stays_sparse(self, matrix: Any) -> bool:
        entries = matrix.shape[0] * matrix.shape[1]
        is_simple = not (self.others or self.coupled or self.kinks.has_groups)
        return is_simple and entries > LARGE and matrix.nnz < entries / 10

    def coefficients(self, x: Array) -> tuple[Array, float]:
        """The slopes, and the intercept or 0, once x has passed PyMC's checks of parameters."""
        graph, model = self._graph, self._graph.model
        if not all(np.all(met) for met in graph.evaluate(self._reader.conditions, x)):
            raise NoModeError("a distribution's parameters are out of bounds")
        outputs = [model[name] for name in ("beta", "intercept") if name in model.named_vars]
        beta, *intercept = graph.evaluate(outputs, x)
        return np.array(beta, dtype=float), float(intercept[0].item()) if intercept else 0.0

    def effects(self, x: Array) -> Array:
        """Of the pooled levels, if the model has any."""
        model = self._graph.model
        return (
            self._graph.evaluate([model["pooled"]], x)[0] if "pooled" in model.named_vars else x[:0]
        )

    def _add(self, total: Linear) -> bool:
        """Add a term if it is made of pieces, and say whether it was."""
        pieces = _pieces(total)
        if any(set(piece.curve.base.parts) != {None} for piece in pieces):
            return False
        if not np.isfinite(total.offset):
            raise NoModeError("its density is zero or undefined everywhere")
        self.pieces += pieces
        for source, part in total.parts.items():
            if isinstance(source, Norms):
                self.kinks.add(source, _row(part))
        if None in total.parts:
            self._linear += _row(total.parts[None])
        return True

    def _add_laplace(self, rv: Any, total: Any) -> None:
        """The kink is at the prior's location. The slope is that of its density, beyond it."""
        location, scale = (self._reader.read(item) for item in rv.owner.op.dist_params(rv.owner))
        if any(item is UNREADABLE or varies(item) for item in (location, scale)):
            raise NoModeError(f"the prior of {rv.name!r} depends on other coefficients")
        index = self._graph.searched.index(rv)
        positions, shape = self._graph.positions[index], self._graph.shapes[index]
        self.kinks.require_smooth(positions)
        beyond = np.zeros(self.size)
        beyond[positions] = np.broadcast_to(location + np.abs(location) + scale, shape).ravel()
        self.kinks.centre[positions] = np.broadcast_to(location, shape).ravel()
        for piece in _pieces(total):
            self.kinks.slope[:] -= piece.matrix.T @ piece.at(piece.base(beyond)).first


def _is_convex(jet: Jet) -> Array:
    """Which terms curve upward by more than rounding error."""
    return jet.second > 1e-9 * np.abs(jet.second[np.isfinite(jet.second)]).max(initial=0)


def _pieces(total: Linear) -> list[Piece]:
    parts = total.parts.items()
    return [Piece(source, _row(part)) for source, part in parts if isinstance(source, Curve)]


def _row(matrix: Any) -> Array:
    return np.ravel(matrix.toarray() if sparse.issparse(matrix) else matrix)


class OtherTerms:
    """Terms that the reading cannot take apart, such as a user's cosine or a probit likelihood.

    PyTensor differentiates their sum, and its Hessian is found by differences.
    """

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
