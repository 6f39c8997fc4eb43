"""A true β for a design, and responses simulated from it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesridge.data.compact import Compact, centre, compress
from bayesridge.data.design import Problem, make_design, respond
from bayesridge.data.folds import Fold, splits
from bayesridge.data.prepare import Data
from bayesridge.data.rows import Rows
from bayesridge.data.terms import Terms, per_column
from bayesridge.frequentist.criteria import Evidence
from bayesridge.ground.arrays import Array


def read_truth(terms: Terms, true_beta: Any) -> Array:
    """Slopes in the user's units. A mapping leaves the columns that it does not name at 0."""
    if true_beta is None or isinstance(true_beta, str):
        raise TypeError(f"true_beta must give one slope per column, not {true_beta!r}.")
    return per_column(terms.layout, true_beta, "true_beta", 0.0)


def working_truth(data: Data, beta: Array) -> Array:
    """The θ of these slopes."""
    design = data.design
    return (beta - data.terms.prior_mean)[design.penalized] / design.unit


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
        self.compact = Compact(matrix, shift, *sizes)
        self.design = make_design(self.compact, terms)

    def __call__(self, y: Array) -> tuple[Problem, Compact]:
        y = y[self.order]
        mean = np.average(y, weights=self.weights)
        column = np.sqrt(self.weights) * (y - mean)
        if self.basis is not None:
            inside = column @ self.basis
            column = np.r_[inside, np.linalg.norm(column - self.basis @ inside)]
        matrix = np.column_stack([self.compact.matrix[:, :-1], column])
        compact = replace(self.compact, matrix=matrix, shift=np.r_[self.compact.shift[:-1], mean])
        return respond(self.design, compact), compact


@dataclass(frozen=True)
class World:
    """A design on which responses can be drawn and analysed again and again."""

    rows: Rows
    responder: Responder
    folds: list[tuple[Responder, Array, Array]]

    def mean(self, beta: Array) -> Array:
        return (self.rows.X - self.responder.design.shift) @ beta

    def noise(self, sigma: float, rng: np.random.Generator) -> Array:
        return sigma * rng.standard_normal(len(self.rows)) / np.sqrt(self.rows.w)

    def observe(self, y: Array, sigma: float | None) -> Evidence:
        rows = replace(self.rows, y=y)
        folds: list[Fold] = [partial(_fold, rows, *fold) for fold in self.folds]
        return Evidence(*self.responder(y), rows, folds.copy, sigma)


def make_world(data: Data, folded: bool = False, cv: Any = None, seed: int = 0) -> World:
    rows = data.rows_in_memory("A simulation")
    pairs = splits(data, cv, seed) if folded else []
    folds = [(Responder(rows[train], data.terms), train, test) for train, test in pairs]
    return World(rows, Responder(rows, data.terms), folds)


def _fold(rows: Rows, responder: Responder, train: Array, test: Array) -> tuple[Problem, Compact]:
    return responder(rows.y[train])[0], compress(rows[test])
