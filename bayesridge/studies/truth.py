"""A true β for a design, and responses simulated from it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.request import Request
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.tuning.criteria import FOLDED
from bayesridge.ground.arrays import Array
from bayesridge.inputs.by_column import per_column
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import Fold, passes, splits
from bayesridge.linear.reduced import ReducedRows, centre, reduce_rows
from bayesridge.linear.rows import Rows
from bayesridge.linear.terms import Terms
from bayesridge.linear.working import WorkingProblem, make_design, respond


def read_truth(terms: Terms, true_beta: Any) -> Array:
    """Slopes in the user's units. A mapping leaves the columns that it does not name at 0."""
    if true_beta is None or isinstance(true_beta, str):
        raise TypeError(f"true_beta must give one slope per column, not {true_beta!r}.")
    return per_column(terms.layout, true_beta, "true_beta", 0.0)


class Responder:
    """Makes problems for new responses on the same rows, with all work on X done once."""

    def __init__(self, rows: Rows, terms: Terms) -> None:
        self.order = np.argsort(-rows.w, kind="stable")
        ordered = rows[self.order]
        self.weights, shift = ordered.w, centre(ordered)
        matrix, self.basis = ordered.whitened(shift), None
        if len(matrix) > matrix.shape[1]:
            self.basis, triangle = np.linalg.qr(matrix[:, :-1])
            matrix = np.pad(triangle, (0, 1))
        sizes = len(rows), float(self.weights.sum()), float(np.log(self.weights).sum())
        self.reduced = ReducedRows(matrix, shift, *sizes)
        self.design = make_design(self.reduced, terms)

    def __call__(self, y: Array) -> tuple[WorkingProblem, ReducedRows]:
        y = y[self.order]
        mean = np.average(y, weights=self.weights)
        column = np.sqrt(self.weights) * (y - mean)
        if self.basis is not None:
            inside = column @ self.basis
            column = np.r_[inside, np.linalg.norm(column - self.basis @ inside)]
        matrix = np.column_stack([self.reduced.matrix[:, :-1], column])
        reduced = replace(self.reduced, matrix=matrix, shift=np.r_[self.reduced.shift[:-1], mean])
        return respond(self.design, reduced), reduced


@dataclass(frozen=True)
class World:
    """A design on which responses can be drawn and analysed again and again."""

    data: Dataset
    rows: Rows
    responder: Responder
    folds: list[tuple[Responder, Array, Array]]  # with the training and test positions
    passes: float

    def mean(self, beta: Array) -> Array:
        return (self.rows.X - self.responder.design.shift) @ beta

    def analyse(self, y: Array, request: Request, nodewise: Nodewise) -> Analysis:
        rows, (problem, reduced) = replace(self.rows, y=y), self.responder(y)
        observations = replace(self.data.observations, rows=rows)
        data = replace(self.data, observations=observations, reduced=reduced, problem=problem)
        folds: list[Fold] = [partial(_fold, rows, *fold) for fold in self.folds]
        return Analysis(data, request, folds=lambda: (folds, self.passes), nodewise=nodewise)


def make_world(data: Dataset, request: Request) -> World:
    rows, cv, seed = data.observations.in_memory("A simulation"), request.cv, request.chains.seed
    pairs = splits(data, cv, seed) if request.from_lam and request.criterion in FOLDED else []
    folds = [(Responder(rows[train], data.terms), train, test) for train, test in pairs]
    return World(data, rows, Responder(rows, data.terms), folds, passes(data, cv, seed))


def _fold(
    rows: Rows, responder: Responder, train: Array, test: Array
) -> tuple[WorkingProblem, ReducedRows]:
    return responder(rows.y[train])[0], reduce_rows(rows[test])
