"""Responses simulated from a true β, and their analyses."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.request import Request
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.ground.arrays import Array
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import Fold, passes, splits
from bayesridge.linear.reduced import ReducedRows, centre, reduce_rows
from bayesridge.linear.rows import Rows
from bayesridge.linear.terms import Terms
from bayesridge.linear.working import WorkingProblem, make_design, respond
from bayesridge.studies.study import Study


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
        reduced = replace(self.reduced, held=matrix, shift=np.r_[self.reduced.shift[:-1], mean])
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

    def respond(self, study: Study, beta: Array, rng: np.random.Generator) -> Array:
        """Outside the Gaussian family, the noise sets each response's quantile.

        Rows of one cluster are then correlated, and each still has the family's distribution.
        """
        rows = self.rows
        if study.family is None:
            return self.mean(beta) + study.noise.draw(rows.w, rng)
        eta = with_offset(rows, study.level + self.mean(beta))
        uniform = special.ndtr(study.noise.draw(np.ones(len(rows)), rng))
        return study.family.quantile(uniform, eta, rows.trials)

    def analyse(self, y: Array, request: Request, nodewise: Nodewise) -> Analysis:
        rows, (problem, reduced) = replace(self.rows, y=y), self.responder(y)
        observations = replace(self.data.observations, rows=rows)
        data = replace(self.data, observations=observations, reduced=reduced, problem=problem)
        folds: list[Fold] = [partial(_fold, rows, *fold) for fold in self.folds]
        data = request.family.adapted(data)
        return Analysis(data, request, folds=lambda: (folds, self.passes), nodewise=nodewise)


def make_world(data: Dataset, request: Request) -> World:
    rows, cv, seed = data.observations.in_memory("A simulation"), request.cv, request.chains.seed
    shared = request.from_lam and request.folded and request.is_gaussian
    pairs = splits(data, cv, seed) if shared else []
    folds = [(Responder(rows[train], data.terms), train, test) for train, test in pairs]
    return World(
        data, rows, Responder(rows, data.terms), folds, passes(data, cv, seed) if shared else 1
    )


def _fold(
    rows: Rows, responder: Responder, train: Array, test: Array
) -> tuple[WorkingProblem, ReducedRows]:
    return responder(rows.y[train])[0], reduce_rows(rows[test])
