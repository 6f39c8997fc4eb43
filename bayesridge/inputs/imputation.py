"""Multiple imputation by chained equations.

In turn, each variable with gaps is regressed on the others and on the response, and its gaps are
drawn anew. Each regression gives the rows random weights (Rubin's Bayesian bootstrap), so that its
own uncertainty enters the draws. A factor has a logistic regression. A number has a ridge
regression, and a gap gets its prediction plus the residual of a row that is predicted alike.

No such regression suits a number whose effect is curved. That is drawn without the response and
then resampled by the response's likelihood under the model's own columns (Bartlett et al. 2015).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import advance
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.fitted_table import Variables, encoded
from bayesridge.inputs.formula import FormulaEncoding
from bayesridge.inputs.variables import Variable
from bayesridge.linear.risk_sets import risk_sets
from bayesridge.linear.rows import Rows

_ROUNDS = 8
_ROWS_PER_PREDICTOR = 5
_UNSHRUNK = 10.0  # the response's columns are scaled up, so that the ridge penalty spares them
_MOST_LEVELS = 50  # of a factor that predicts by its indicators


@dataclass(frozen=True)
class Imputer:
    data: Dataset
    known: Variables  # with any values in the gaps
    gaps: dict[str, Array]

    @property
    def _rows(self) -> Rows:
        return self.data.observations.in_memory("Imputation")

    def complete(self, rng: np.random.Generator, training: Array | None = None) -> Variables:
        """One completed table.

        Only the ``training`` rows are learned from. The others are then filled in without their
        response, as new rows would be.
        """
        training = np.ones(len(self._rows), bool) if training is None else training
        known = {
            name: Variable(each.values.copy(), each.labels) for name, each in self.known.items()
        }
        for name, gaps in self.gaps.items():
            if not (seen := training & ~gaps).any():
                raise ValueError(f"No training row has a value of {name!r}. Use fewer folds.")
            known[name].values[gaps] = rng.choice(known[name].values[seen], gaps.sum())
        for rows, response in ((training, self._response), (~training, self._response[:, :0])):
            wanted = {name: own for name, gaps in self.gaps.items() if (own := gaps & rows).any()}
            curved = [name for name in wanted if response.size and self._is_curved(name)]
            rounds = (
                _ROUNDS * (1 + bool(curved)) if len(wanted) > 1 or self._groups or curved else 1
            )
            for name in [*wanted] * rounds:
                advance(0)
                gaps, within = np.flatnonzero(wanted[name]), rows if rows is training else None
                if name in curved:
                    drawn = self._resampled(known, name, training, gaps, rng)
                else:
                    seen = training & ~self.gaps[name]
                    X = self._predictors(known, name, response, seen, within)
                    drawn = self._draw(known, name, X, seen, gaps, rng)
                known[name].values[gaps] = drawn
        return known

    def _resampled(
        self, known: Variables, name: str, training: Array, own: Array, rng: np.random.Generator
    ) -> Array:
        """Candidates are drawn without the response, and one is picked by its likelihood."""
        count = int(np.clip(2e4 / len(own), 30, 100))
        X, rows = (
            self._predictors(known, name, self._response[:, :0], training, training),
            own.repeat(count),
        )
        candidates = self._draw(known, name, X, training, rows, rng)
        both = np.r_[np.flatnonzero(training), rows]
        table = {k: Variable(each.values[both], each.labels) for k, each in known.items()}
        table[name].values[-len(rows) :] = candidates
        new = encoded(self.data, table)
        columns = [new.X, *([new.levels.seen.basis] if new.levels else [])]
        columns += [
            _means_of_the_others(self._response, np.where(training, g, -1))[both]
            for g in self._groups
        ]
        columns += [] if self._rows.offset is None else [self._rows.offset[both, None]]
        is_fitted = np.arange(len(both)) < training.sum()
        logs = self._log_likelihood(
            _standardized(np.hstack(columns), is_fitted), both, is_fitted, rng
        )
        best = (logs + rng.gumbel(size=len(rows))).reshape(-1, count).argmax(axis=1)
        return candidates[np.arange(0, len(rows), count) + best]

    def _log_likelihood(
        self, X: Array, rows: Array, is_fitted: Array, rng: np.random.Generator
    ) -> Array:
        """Of the other rows, in a regression of the response on the model's columns."""
        from sklearn.linear_model import PoissonRegressor

        y, weights, new = self._response[rows], rng.exponential(size=is_fitted.sum()), ~is_fitted
        if self._rows.times is not None:  # the events are like counts, over the cumulative hazard
            events, hazard = y[:, 0], np.maximum(y[:, 1], 1e-12)
            model = PoissonRegressor(
                alpha=0.25 / (weights @ hazard[is_fitted]), solver="newton-cholesky"
            )
            rates = model.fit(
                X[is_fitted], (events / hazard)[is_fitted], weights * hazard[is_fitted]
            ).predict(X[new])
            return events[new] * np.log(rates) - hazard[new] * rates
        if (
            self.data.observations.labels and self._rows.trials is None
        ) or self.data.observations.classes:
            codes = self._rows.y[rows]
            model = _logistic(X[is_fitted], codes[is_fitted], weights)
            return model.predict_log_proba(X[new])[
                np.arange(new.sum()), np.searchsorted(model.classes_, codes[new])
            ]
        y = _standardized(y[:, -1:], is_fitted)[:, 0]
        fit, residuals = _ridge(X, is_fitted, y[is_fitted], weights)
        return -((y - fit)[new] ** 2) / 2 / max(np.average(residuals**2, weights=weights), 1e-12)

    @lazy
    def _response(self) -> Array:
        """For survival, the event and the cumulative hazard (White and Royston 2009)."""
        rows, kind = self._rows, self.data.observations.response
        columns = (
            [rows.y, np.log(rows.y + (kind == "counts"))]
            if kind in ("counts", "amounts")
            else [rows.y]
        )
        if classes := self.data.observations.classes:
            columns = list(rows.y == np.arange(1, len(classes))[:, None])
        if rows.times is not None:
            sets = risk_sets(rows)
            columns.append(sets.exposures(sets.term_weight / sets.totals(sets.w)))
        return np.column_stack(columns) * 1.0

    @lazy
    def _groups(self) -> list[Array]:
        """The codes of the clusters, the strata and the pooled levels."""
        rows, pooling = self._rows, self.data.observations.pooling
        found = [] if rows.clusters is None else list(rows.clusters.T)
        found += (
            [rows.times[:, 2].astype(int)]
            if self.data.observations.strata and rows.times is not None
            else []
        )
        return found + ([term.codes for term in pooling.Z.factors.terms] if pooling else [])

    def _predictors(
        self, known: Variables, name: str, response: Array, seen: Array, within: Array | None
    ) -> Array:
        """Standardized. A group's means are of the rows ``within`` alone, if that is given."""
        rows, inputs = self._rows, self.data.observations.encoding.inputs
        own, others = _columns(known[name]), {k: _columns(known[k]) for k in inputs if k != name}
        columns = [*others.values(), np.log(rows.w)[:, None]]
        columns += [] if rows.offset is None else [rows.offset[:, None]]
        for codes in self._groups:
            codes = codes if within is None else np.where(within, codes, -1)
            columns.append(_means_of_the_others(np.hstack([own, response]), codes))
        # Where the model has name:other, the response's slope on name differs with the other.
        columns += [
            others[k] * (y - y[seen].mean())[:, None]
            for k in self._partners(name)
            for y in response.T
        ]
        X = _standardized(np.hstack(columns), seen)
        if X.shape[1] > (most := seen.sum() // _ROWS_PER_PREDICTOR):
            strength = np.abs(X[seen].T @ _standardized(own, seen)[seen]).max(axis=1, initial=0)
            X = X[:, np.argsort(-strength, kind="stable")[:most]]
        return np.hstack([_UNSHRUNK * _standardized(response, seen), X, np.zeros((len(X), 1))])

    def _partners(self, name: str) -> list[str]:
        if not isinstance(encoding := self.data.observations.encoding, FormulaEncoding):
            return []
        texts = [part.name for term in encoding.made_from(name) for part in term.parts]
        return sorted(
            {k for text in texts for k in encoding.learned[text].expression.variables} - {name}
        )

    def _draw(
        self,
        known: Variables,
        name: str,
        X: Array,
        seen: Array,
        wanted: Array,
        rng: np.random.Generator,
    ) -> Array:
        (values, labels), weights = known[name], rng.exponential(size=seen.sum())
        distinct, codes = np.unique(values := values[seen], return_inverse=True)
        if len(distinct) == 1:
            return distinct.repeat(len(wanted))
        if labels is not None or len(distinct) == 2:
            model = _logistic(X[seen], codes, weights)
            at_most = np.cumsum(model.predict_proba(X[wanted])[:, :-1], axis=1)
            return distinct[(at_most < rng.random((len(wanted), 1))).sum(axis=1)]
        fit, residuals = _ridge(X, seen, values, weights)
        order, span = np.argsort(fit[seen]), min(max(len(values) // 4, 10), len(values))
        first = np.clip(
            np.searchsorted(fit[seen][order], fit[wanted]) - span // 2, 0, len(values) - span
        )
        totals = np.r_[0, np.cumsum(weights[order])]
        donors = (
            np.searchsorted(totals, rng.uniform(totals[first], totals[first + span]), "right") - 1
        )
        drawn = fit[wanted] + residuals[order[donors]]
        drawn = np.rint(drawn) if (values == np.rint(values)).all() else drawn
        if self._is_curved(name):  # a transform may have no value outside the range
            return np.clip(drawn, values.min(), values.max())
        return np.maximum(drawn, 0) if values.min() >= 0 else drawn

    def _is_curved(self, name: str) -> bool:
        """Whether it is a number that the formula transforms or smooths."""
        encoding = self.data.observations.encoding
        if not isinstance(encoding, FormulaEncoding) or self.known[name].labels is not None:
            return False
        uses = (
            each.expression
            for each in encoding.learned.values()
            if name in each.expression.variables
        )
        return any(not e.is_name or any(e.text == s.x for s in encoding.smooths) for e in uses)


def gaps_between(tables: list[Variables]) -> dict[str, Array]:
    """The cells in which completed tables differ."""
    cells = {name: np.ptp([each[name].values for each in tables], axis=0) > 0 for name in tables[0]}
    return {name: gaps for name, gaps in cells.items() if gaps.any()}


def _ridge(X: Array, seen: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """Predictions for all rows, and the seen rows' residuals, enlarged to the noise's own size."""
    from sklearn.linear_model import BayesianRidge

    centre, sd = y.mean(), y.std()
    # This keeps the prior wide: a predictor that is shrunk leaves its part to the response.
    model = BayesianRidge(lambda_2=0.5).fit(X[seen], (y - centre) / sd, weights)
    fit, centred = centre + sd * model.predict(X), X[seen] - np.average(X[seen], 0, weights)
    # With the hat matrix H = left·rightᵀ, the residuals' covariance is (I − H)(I − H)ᵀ.
    left = np.c_[model.alpha_ * centred @ model.sigma_, np.full(len(y), 1 / weights.sum())]
    right = np.c_[centred, np.ones(len(y))] * weights[:, None]
    shares = 1 + (left * (left @ (right.T @ right) - 2 * right)).sum(axis=1)
    return fit, (y - fit[seen]) / np.sqrt(np.maximum(shares, 1e-4))


def _logistic(X: Array, codes: Array, weights: Array) -> Any:
    """With N(0, 2²) slopes. The weights set that, since scikit-learn has renamed its penalty."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(max_iter=5000).fit(X, codes, 4 * weights)


def _columns(variable: Variable) -> Array:
    values, labels = variable
    if labels is None:
        return values[:, None]
    commonest = np.argsort(-np.bincount(values), kind="stable")[:_MOST_LEVELS]
    return 1.0 * (values[:, None] == np.sort(commonest))


def _standardized(X: Array, rows: Array) -> Array:
    sd = X[rows].std(axis=0)
    varies = sd > 1e-12 * np.abs(X[rows]).max(axis=0, initial=0)
    return (X - X[rows].mean(axis=0))[:, varies] / sd[varies]


def _means_of_the_others(X: Array, codes: Array) -> Array:
    """In each row's group; or the overall mean, for a row that is alone."""
    groups = pd.DataFrame(X).groupby(codes)
    others = groups.transform("size").to_numpy()[:, None] - 1
    totals = groups.transform("sum").to_numpy() - X
    return np.where(others > 0, totals / np.maximum(others, 1), X.mean(axis=0))
