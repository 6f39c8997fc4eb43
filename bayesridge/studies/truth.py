"""Responses simulated from a true β, and their analyses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from bayesridge.comparison.pipeline import Pipeline, make_fitter
from bayesridge.comparison.request import Request
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.tuning.crossval import Folds
from bayesridge.ground.arrays import EPS, Array
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import Fold, passes, splits
from bayesridge.inputs.subsets import observations_of
from bayesridge.linear.reduced import ReducedRows, centre, padded, reduce_rows
from bayesridge.linear.rows import Copies, Rows, Selection, Split
from bayesridge.linear.terms import Terms
from bayesridge.linear.working import WorkingProblem, make_design, respond
from bayesridge.studies.copies import halves, normal_halves, tabulated
from bayesridge.studies.study import Study

_MOST_REPEATED = 20_000  # copies, up to which each is simulated as a row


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
        log_weight = 0.0 if rows.precisions is None else float(np.log(self.weights).sum())
        sizes = rows.n, float(self.weights.sum()), log_weight
        self.reduced = ReducedRows(padded(matrix, rows.n), shift, *sizes)
        self.design = make_design(self.reduced, terms)

    def __call__(self, y: Array) -> tuple[WorkingProblem, ReducedRows]:
        y = y[self.order]
        mean = np.average(y, weights=self.weights)
        column = np.sqrt(self.weights) * (y - mean)
        if self.basis is not None:
            inside = column @ self.basis
            column = np.r_[inside, np.linalg.norm(column - self.basis @ inside)]
        column = np.pad(column, (0, len(self.reduced.ones) - len(column)))
        matrix = np.column_stack([self.reduced.matrix[:, :-1], column])
        reduced = replace(self.reduced, held=matrix, shift=np.r_[self.reduced.shift[:-1], mean])
        return respond(self.design, reduced), reduced


@dataclass(frozen=True)
class World:
    """A design on which responses can be drawn and analysed again and again."""

    data: Dataset
    rows: Rows
    origins: Copies  # of those rows, among the user's
    responder: Responder
    folds: list[tuple[Responder, Selection, Selection]]  # with the training and test rows
    passes: float
    drawn_up: list[Split] | None  # folds of the user's rows, where ours are others

    def mean(self, beta: Array) -> Array:
        return (self.rows.X - self.responder.design.shift) @ beta

    def respond(self, study: Study, beta: Array, rng: np.random.Generator) -> Array:
        """Outside the Gaussian family, the noise sets each response's quantile.

        Rows of one cluster are then correlated, and each still has the family's distribution.
        Where such rows still have counts, their responses come as ``tabulated`` gives them.
        """
        rows, noise, family = self.rows, study.noise.of(self.origins.positions), study.family
        has_counts = rows.counts is not None
        own = normal_halves(self.origins, rng) if has_counts else rng.standard_normal(len(rows))
        shared = noise.shared(rng) + np.zeros(len(rows))
        mean = study.level + self.mean(beta)
        if pooling := self.data.observations.pooling:
            mean += pooling.Z.at(study.level_root @ rng.standard_normal(pooling.Z.count))
        if family.has_sigma:
            sd = noise.sd if rows.precisions is None else noise.sd / np.sqrt(rows.precisions)
            return mean + sd * noise.standard(own, shared)
        eta = with_offset(rows, mean)

        def response(at: Array, own: Array) -> Array:
            uniform = np.clip(special.ndtr(noise.standard(own, shared[at])), EPS, 1 - EPS)
            sizes = family.sizes(rows)
            return family.quantile(uniform, eta[at], None if sizes is None else sizes[at])

        if has_counts:
            return tabulated(rows.copies, response, rng)
        return response(np.arange(len(rows)), own)

    def analyse(self, y: Array, request: Request, nodewise: Nodewise) -> Pipeline:
        observations, origins = self.data.observations, self.origins.positions
        if y.ndim == 2:  # the same design in other rows; only a Gaussian problem holds y
            parts = Copies(y[:, 0].astype(np.int64), y[:, 2].astype(np.int64))
            observations, origins = observations_of(observations, parts), origins[parts]
            y, (problem, reduced) = y[:, 1], self.responder(self.rows.y)
        else:
            problem, reduced = self.responder(y)
        rows = replace(observations.in_memory("A simulation"), y=y)
        observations = replace(observations, rows=rows)
        data = replace(self.data, observations=observations, reduced=reduced, problem=problem)
        folds: list[Fold] = [partial(_fold, rows, *fold) for fold in self.folds]
        if self.drawn_up:
            request = replace(request, cv=_Inherited(self.drawn_up, origins))
        data = request.family.adapted(data)
        known = partial(Folds, folds, self.passes) if folds else None
        return Pipeline(
            data, request, shared=make_fitter(data, request, folds=known, nodewise=nodewise)
        )


@dataclass(frozen=True)
class _Inherited:
    """A splitter that puts each row where the user's row that it came from is."""

    pairs: list[Split]
    origins: Array

    def split(self, *_: object) -> Iterator[Split]:
        for train, test in self.pairs:
            yield self._of(train), self._of(test)

    def _of(self, positions: Array) -> Array:
        return np.flatnonzero(np.isin(self.origins, positions))


def make_world(data: Dataset, request: Request) -> World:
    """Each copy of a row gets a response of its own: in a row of its own, if they are few."""
    rows, cv, seed = data.observations.in_memory("A simulation"), request.cv, request.chains.seed
    origins, drawn_up = Copies(np.arange(len(rows)), rows.copies), None
    if rows.counts is not None:
        is_few = rows.counts.sum() <= max(_MOST_REPEATED, 2 * len(rows))
        origins = rows.repeated() if is_few else halves(rows)
        if hasattr(cv, "split") and not isinstance((pairs := splits(data, cv, seed))[0][0], Copies):
            drawn_up, cv = pairs, _Inherited(pairs, origins.positions)
        observations = observations_of(data.observations, origins)
        rows = observations.in_memory("A simulation")
        if is_few:
            rows = replace(rows, counts=None)
        data = replace(data, observations=replace(observations, rows=rows))
    shared = request.from_lam and request.folded and make_fitter(data, request).is_least_squares
    pairs = splits(data, cv, seed) if shared else []
    folds = [(Responder(rows[train], data.terms), train, test) for train, test in pairs]
    repeats = passes(data, cv, seed) if shared else 1
    return World(data, rows, origins, Responder(rows, data.terms), folds, repeats, drawn_up)


def _fold(
    rows: Rows, responder: Responder, train: Selection, test: Selection
) -> tuple[WorkingProblem, ReducedRows]:
    return responder(rows.y[train])[0], reduce_rows(rows[test])
