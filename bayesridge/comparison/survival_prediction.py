"""The chance of surviving past given times, with the uncertainty of the baseline hazard.

A new row's cumulative hazard is Λ = exp(η)·Λ₀(t), and its survival is exp(−Λ). The baseline Λ₀ adds
up the hazards of its stratum's terms (``linear/risk_sets.py``), which depend on the fitted rows' η.
So log Λ varies with the coefficients, and beyond them with the chance in the events themselves.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from bayesridge.bayesian.likelihoods import cox
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.class_prediction import by_row
from bayesridge.comparison.forecast import Forecast
from bayesridge.comparison.rubin import pooled_confidence
from bayesridge.frequentist.families.cox import Cox
from bayesridge.frequentist.intervals.base import confidence_columns, quantile
from bayesridge.ground.arrays import Array, slices, sorted_quantiles
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import listed
from bayesridge.ground.parallel import run
from bayesridge.ground.seeds import stream
from bayesridge.inputs.extras import named_columns, read_extra
from bayesridge.inputs.frames import require_same_rows
from bayesridge.inputs.levels import tidy_labels
from bayesridge.inputs.new_rows import NewRows, new_table
from bayesridge.inputs.pooling import NewLevels
from bayesridge.linear.rows import Rows

_COLUMNS = [
    "estimate",
    "mean",
    "credible_low",
    "credible_high",
    "confidence_low",
    "confidence_high",
]


def survival_family(analysis: Analysis, what: str) -> Cox:
    if not isinstance(family := analysis.family, Cox):
        raise ValueError(f'{what} belongs to family="cox", which models survival times.')
    return family


def unknown_times(table: pd.DataFrame) -> list[str]:
    """A warning, if a table of survival has gaps."""
    times = table.index.get_level_values("time")[table["estimate"].isna()].unique().tolist()
    return [
        f"Survival is NaN at the time {listed(times)}, past the longest follow-up of the row's "
        "stratum or of all rows. A Cox model says nothing of later times."
    ] * bool(times)


def read_times(times: Any) -> Array:
    try:
        values = np.ravel(np.asarray(times, float))
    except (TypeError, ValueError):
        values = np.zeros(0)
    if not (len(values) and np.isfinite(values).all() and (values >= 0).all()):
        raise ValueError(f"times must be numbers of 0 or more, in the fit's units, not {times!r}.")
    return values


def read_strata(analysis: Analysis, X: Any, given: Any) -> Array:
    """The stratum of each new row."""
    observations = analysis.data.observations
    table = new_table(observations.encoding, observations.named, X)
    if (levels := observations.strata) is None:
        if given is not None:
            raise ValueError("The fit had no strata, so new rows take none. Leave strata out.")
        return np.zeros(len(table.frame), int)
    if (given := observations.extras["strata"] if given is None else given) is None:
        raise ValueError("The fit had strata, so new rows need them too. Pass strata=.")
    named_columns({"strata": given}, table)
    require_same_rows({"X": table, "strata": (column := read_extra("strata", given, table))})
    coded = levels.match(tidy_labels(column.frame)["strata"])
    if coded.others:
        raise ValueError(
            f"The stratum {listed(coded.others)} has no rows in the fit, and so no baseline "
            f"hazard. The strata are {listed(levels.values)}."
        )
    return coded.codes


@dataclass(frozen=True)
class Baseline:
    """Λ₀ in some *cells*, each a stratum and a time."""

    family: Cox
    strata: Array
    times: Array

    @lazy
    def _ends(self) -> tuple[Array, Array]:
        """The first of each cell's terms, and the one after its last."""
        sets = self.family.sets
        strata, times = sets.stratum[sets.group], sets.time[sets.group]
        first, end = (np.searchsorted(strata, self.strata, side) for side in ("left", "right"))
        spans = zip(first, end, self.times * (1 + 1e-12), strict=True)
        return first, first + [np.searchsorted(times[a:b], t, "right") for a, b, t in spans]

    @property
    def is_known(self) -> Array:
        """Whether the stratum was followed for so long."""
        _, stop, strata = self.family.rows.times.T
        longest = pd.Series(stop).groupby(strata).max().reindex(self.strata).to_numpy()
        return self.times <= longest * (1 + 1e-12)

    def totals(self, by_term: Array) -> Array:
        """Each cell's sum over its terms, along the last axis."""
        (first, end), found = self._ends, np.zeros((*by_term.shape[:-1], len(self.times)))
        for start in np.unique(first[first < end]):
            cells = (first == start) & (first < end)
            so_far = np.cumsum(by_term[..., start : end[cells].max()], axis=-1)
            found[..., cells] = so_far[..., end[cells] - start - 1]
        return found

    def at(self, eta: Array) -> Array:
        """Given the fitted rows' η."""
        return self.totals(self.family.at(eta).hazards) * np.exp(-eta.max())

    def influence(self, eta: Array) -> tuple[Array, Array]:
        """(cell, fitted row): the gradient of log Λ₀ in η, and each row's score for log Λ₀."""
        fit, (first, end) = self.family.at(eta), self._ends
        terms, total = np.arange(len(fit.totals)), self.totals(fit.hazards)[:, None]
        shares = ((first[:, None] <= terms) & (terms < end[:, None])) / fit.totals
        shares /= np.where(total > 0, total, np.inf)
        gradient = -fit.risks * fit.sets.exposures(shares * fit.hazards)
        return gradient, gradient + fit.sets.w * fit.sets.at_events(shares)

    def variance(self, eta: Array) -> Array:
        """Of log Λ₀ given η, under the model."""
        fit = self.family.at(eta)
        total = self.totals(fit.hazards)
        return self.totals(fit.hazards / fit.totals) / np.where(total > 0, total, np.inf) ** 2

    def spread(self, eta: Array, is_robust: bool) -> tuple[Array, Array]:
        """Of log Λ₀: its gradient in η, and its variance given η."""
        (gradient, scores), variance = self.influence(eta), self.variance(eta)
        if is_robust:
            variance = np.maximum(variance, _sandwich(self.family.rows, scores))
        return gradient, variance


def survival_table(new: Forecast, strata: Array, times: Array) -> pd.DataFrame:
    members, found = new.analysis.members, np.empty((len(strata), len(times), len(_COLUMNS)))
    families = [survival_family(own, "times") for own in members]
    both = [replace(new, analysis=own, rows=after_fitted(own, new.rows)) for own in members]
    distinct, which = np.unique(strata, return_inverse=True)
    cells = [
        Baseline(own, distinct.repeat(len(times)), np.tile(times, len(distinct)))
        for own in families
    ]
    drawn = list(map(draw_baseline, both, cells))
    for k, stratum in enumerate(distinct):
        for span in slices(len(times), 5e6 / len(families[0].rows) / len(members)):
            place = np.full(len(times[span]), stratum), times[span]
            curves = [
                _Curves(forecast, Baseline(family, *place), own[k * len(times) :][span])
                for forecast, family, own in zip(both, families, drawn, strict=True)
            ]
            rows = np.flatnonzero(which == k)
            parts = [rows[part] for part in slices(len(rows), 1e6 / curves[0].drawn.size)]
            summarize = partial(_summary, new.analysis, curves)
            found[rows, span] = np.concatenate(run(summarize, parts, "Predicting"))
    is_known = cells[0].is_known.reshape(len(distinct), -1)[which]
    found[~is_known] = np.nan
    index = by_row(new.rows.index, times, "time")
    return pd.DataFrame(found.reshape(len(index), -1), index, _COLUMNS)


@dataclass(frozen=True)
class _Curves:
    """Λ in one stratum, by (row, time). ``both`` has the fitted rows, then the new ones."""

    both: Forecast
    baseline: Baseline
    drawn: Array  # Λ₀ at each time, in each draw

    @lazy
    def _fits(self) -> list[tuple[Array, Array, Array, Array]]:
        """At the estimate and at the unpenalized fit: the new rows' η, Λ₀, and its ``spread``."""
        baseline, is_robust = self.baseline, self.both.analysis.errors is not None
        etas = (
            np.split(eta, [len(baseline.family.rows)])
            for eta in (self.both.estimate, self.both.unpenalized)
        )
        return [
            (new, baseline.at(fitted), *baseline.spread(fitted, is_robust)) for fitted, new in etas
        ]

    def _summed(self, rows: Array, gradient: Array) -> Forecast:
        """log Λ at these new rows and each time, to first order."""
        n, count = gradient.shape[1], len(self.both.rows.X)
        own = sparse.eye_array(count - n, format="csr")[rows.repeat(len(gradient))]
        shared = sparse.csr_array(np.tile(gradient, (len(rows), 1)))
        return self.both.summed(sparse.hstack([shared, own], format="csr"))

    def estimate(self, rows: Array) -> Array:
        eta, baseline, *_ = self._fits[0]
        return np.outer(np.exp(eta[rows]), baseline).ravel()

    def log_draws(self, rows: Array) -> Array:
        both, n = self.both, len(self.baseline.family.rows)
        logs = both.draws.of(both.targets[n + rows])[:, None] + np.log(self.drawn + 1e-300)
        logs = logs.reshape(-1, logs.shape[-1])
        if not both.analysis.stretch:
            return logs
        _, _, gradient, variance = self._fits[0]
        linear, centre = self._summed(rows, gradient), logs.mean(axis=1, keepdims=True)
        extra = np.tile(variance - self.baseline.variance(both.estimate[:n]), len(rows))
        extra += (linear.factors**2 - 1) * linear.moments[1] ** 2
        factors = np.sqrt(1 + extra / np.maximum(logs.var(axis=1), 1e-6))
        return centre + factors[:, None] * (logs - centre)

    def unpenalized(self, rows: Array) -> tuple[Array, Array]:
        """With its standard error. The interval is symmetric in Λ, as R's ``survfit`` has it."""
        eta, baseline, gradient, variance = self._fits[1]
        hazard = np.outer(np.exp(eta[rows]), baseline).ravel()
        if np.isnan(hazard).any():
            return hazard, hazard
        fit, level = self._summed(rows, gradient).confidence, self.both.analysis.request.level
        se = (fit["confidence_high"] - fit["confidence_estimate"]) / quantile(level, np.inf)
        return hazard, np.where(
            hazard > 0, hazard * np.sqrt(se**2 + np.tile(variance, len(rows))), 0
        )


def _summary(analysis: Analysis, tables: list[_Curves], rows: Array) -> Array:
    """(row, time, column), over the completed tables if there are several."""
    level, count = analysis.request.level, len(tables)
    estimate = np.mean([own.estimate(rows) for own in tables], axis=0)
    logs = np.hstack([own.log_draws(rows)[:, k::count] for k, own in enumerate(tables)])
    survival = np.sort(np.exp(-np.exp(np.minimum(logs, 10))), axis=1)
    tails = sorted_quantiles(survival, [(1 - level) / 2, (1 + level) / 2])
    each = [confidence_columns(*own.unpenalized(rows), level, np.inf) for own in tables]
    fit = pooled_confidence(each, analysis.residual_df, level)
    limits = np.exp(-np.maximum([fit["confidence_high"], fit["confidence_low"]], 0))
    found = np.column_stack([np.exp(-estimate), survival.mean(axis=1), *tails, *limits])
    return found.reshape(len(rows), -1, len(_COLUMNS))


def _sandwich(rows: Rows, scores: Array) -> Array:
    """The variance of the sum of each row of scores, over the clusters or the observations."""
    if rows.clusters is None:
        return scores**2 @ (1 / rows.copies)
    sums = (pd.DataFrame(scores.T).groupby(way).sum() for way in rows.clusters.T)
    return np.max([(each**2).sum() * len(each) / (len(each) - 1) for each in sums], axis=0)


def draw_baseline(both: Forecast, cells: Baseline) -> Array:
    """(cell, draw)."""
    draws, sets, analysis = both.draws, cells.family.sets, both.analysis
    fitted, likelihood = both.targets[: len(sets.w)], cast(cox.Cox, analysis.likelihood)

    def some(part: slice) -> Array:
        etas = fitted.at(draws.problem, draws.theta[:, part], draws.noise[:, part]).T
        rng = stream(analysis.request.chains.seed, "baseline", part.start)
        return cells.totals(likelihood.baseline(sets, etas, rng)).T

    size = 3e5 / max(len(sets.w), len(sets.group))
    return np.hstack(run(some, slices(len(draws.sigma), size), "Drawing the baseline"))


def after_fitted(analysis: Analysis, new: NewRows) -> NewRows:
    rows, levels = analysis.data.observations.in_memory("times"), new.levels
    if levels and analysis.pooling:
        blank = levels.unseen[np.zeros(len(rows), int)]
        blank = replace(blank, terms=tuple(t.weighted(np.zeros(len(rows))) for t in blank.terms))
        levels = NewLevels(
            analysis.pooling.Z.followed_by(levels.seen), blank.followed_by(levels.unseen)
        )
    return replace(
        new,
        X=np.vstack([rows.X, new.X]),
        novel=np.pad(new.novel, ((len(rows), 0), (0, 0))),
        offset=None if new.offset is None else np.r_[rows.offset, new.offset],
        levels=levels,
    )
