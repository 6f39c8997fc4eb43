"""The change in the average prediction between two tables, in one analysis.

With weights v on the rows, let a and b be the weighted sums of the mean response before and after.
The difference is b − a, and the ratio is taken as its logarithm. Each is a smooth function of the
rows' η, so the frequentist intervals are those of its linearization: the delta method.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesridge.bayesian.likelihoods.base import Cases
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.forecast import Forecast
from bayesridge.comparison.new_levels import Nodes, level_sds, nodes_for
from bayesridge.comparison.survival_prediction import Baseline, after_fitted, draw_baseline
from bayesridge.frequentist.families.cox import Cox
from bayesridge.frequentist.intervals.base import confidence_columns
from bayesridge.frequentist.pooling.reml import STEP
from bayesridge.ground.arrays import Array, Columns, slices
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import run
from bayesridge.inputs.new_rows import NewRows
from bayesridge.inputs.stacked import stacked_rows

_NUDGE = 1e-4  # in η, for the mean's derivative
_SAMPLED = 2_000  # rows whose predictions are computed in every draw


class Found(NamedTuple):
    """Each has an entry for every class, or just one."""

    columns: Columns
    draws: Array  # stretched to the errors in force


@dataclass(frozen=True)
class AverageChange:
    analysis: Analysis
    new: NewRows  # the rows before, and then after
    rows: Array  # which fitted rows they are
    steps: Array  # by which each row's change is divided
    is_ratio: bool
    time: float | None  # by which a Cox model's risk is taken

    @lazy
    def _shares(self) -> Array:
        weights = self.analysis.data.unstacked.observations.in_memory("").w[self.rows]
        return weights / weights.sum()

    @lazy
    def _forecast(self) -> Forecast:
        """Without factors' effects, which are averaged over. A Cox model's fitted rows lead."""
        new, stacking = self.new, self.analysis.data.stacking
        if new.levels:
            seen = new.levels.seen
            terms = (t if t.is_smooth else t.weighted(np.zeros(seen.rows)) for t in seen.terms)
            new = replace(new, levels=new.levels._replace(seen=replace(seen, terms=tuple(terms))))
        new = stacked_rows(new, stacking) if stacking else new
        return Forecast(
            self.analysis, after_fitted(self.analysis, new) if self._baseline else new, Cases()
        )

    @lazy
    def _baseline(self) -> Baseline | None:
        if not isinstance(family := self.analysis.family, Cox):
            return None
        strata = np.arange(int(family.rows.times[:, 2].max()) + 1)
        return Baseline(family, strata, np.full(len(strata), self.time))

    @lazy
    def _strata(self) -> Array:
        assert self._baseline
        return self._baseline.family.rows.times[self.rows, 2].astype(int)

    @lazy
    def _lead(self) -> int:
        return len(self._baseline.family.rows) if self._baseline else 0

    def _mean(self, eta: Array) -> Array:
        if self._baseline:
            return -np.expm1(-np.exp(np.minimum(eta, 10)))
        return self.analysis.likelihood.mean(eta)

    def _blocks(self, eta: Array) -> Array:
        """From the forecast's η to (block, before or after, row), with any log baseline added."""
        blocks = eta[self._lead :].reshape(-1, 2, len(self.rows))
        if not self._baseline:
            return blocks
        return blocks + np.log(self._baseline.at(eta[: self._lead]) + 1e-300)[self._strata]

    def _sds(self, cholesky: Array | None, rows: Any = slice(None)) -> Array:
        """(before or after, row) and any draws: the sd of the levels' effects."""
        if cholesky is None or not self.new.levels:
            return np.zeros(1)
        which = np.arange(2 * len(self.rows)).reshape(2, -1)[:, rows]
        return level_sds(self.new.levels.seen[which.ravel()], cholesky).reshape(
            *which.shape, *cholesky.shape[2:]
        )

    @lazy
    def _cholesky(self) -> Array | None:
        """Of the estimate. A linear mean is the same with the effects as without."""
        analysis, pooling = self.analysis, self.analysis.pooling
        if not (pooling and pooling.factors) or analysis.request.is_quadratic:
            return None
        return pooling.Z.cholesky(analysis.level_scales, analysis.partials)

    @lazy
    def _nodes(self) -> Nodes:
        stacking, sds = self.analysis.data.stacking, self._sds(self._cholesky)
        sds = sds + 0.2 * (self._cholesky is not None)  # the posterior's sd is never 0
        return nodes_for(sds, len(stacking.positions) if stacking else 1)

    def _means(self, blocks: Array, cholesky: Array | None, rows: Any = slice(None)) -> Array:
        return self._nodes.average(self._mean, blocks, self._sds(cholesky, rows))

    def _sums(self, means: Array, shares: Array, rows: Any = slice(None)) -> Array:
        """The change and the midpoint of the average mean, each by class and by any draw."""
        before, after = np.moveaxis(means, (1, 2), (0, -1))
        return np.array(
            [(after - before) @ (shares / self.steps[rows]), (after + before) @ shares / 2]
        )

    def _effect(self, sums: Array) -> Array:
        change, middle = sums
        if not self.is_ratio:
            return change
        step = float(self.steps.min())  # 1 for a contrast, and next to 0 for a derivative
        if (np.abs(change * step) >= 2 * middle).any():
            raise ValueError(
                'comparison="ratio" needs average predictions above 0, and these are not, in the '
                'estimate or in some draws. Use comparison="difference".'
            )
        return 2 * np.arctanh(change * step / 2 / middle) / step

    def _slopes(self, blocks: Array, shares: Array, rows: Any = slice(None)) -> Array:
        """The gradient of ``_sums`` in η, as (sum, class, block, before or after, row)."""
        nudges = _NUDGE * np.eye(len(blocks))[:, :, None, None]
        ends = [
            [self._means(blocks + sign * h, self._cholesky, rows) for h in nudges]
            for sign in (1, -1)
        ]
        slopes = (np.array(ends[0]) - ends[1]).swapaxes(0, 1) / (2 * _NUDGE)
        if self.analysis.family.is_coupled and len(blocks) > 1:  # only their differences matter
            slopes -= slopes.mean(axis=1, keepdims=True)
        if self.analysis.request.is_quadratic:
            slopes = np.ones(slopes.shape)
        signed = np.array([[-1], [1]]) * shares / self.steps[rows]
        return np.array([slopes * signed, slopes * shares / 2])

    def _linearized(self, eta: Array, sums: Array | None = None) -> tuple[Array, Forecast, Array]:
        """The effect at a fit, its linearization, and the variance that a baseline hazard adds."""
        blocks = self._blocks(eta)
        sums = (
            self._sums(self._means(blocks, self._cholesky), self._shares) if sums is None else sums
        )
        gradient, others = self._slopes(blocks, self._shares)
        if self.is_ratio:
            change, middle = sums[:, :, None, None, None]
            gradient = (gradient * middle - others * change) / (
                middle**2 - (change * self.steps.min() / 2) ** 2
            )
        mix, variance = gradient.reshape(len(gradient), -1), np.zeros(len(gradient))
        if baseline := self._baseline:
            by_stratum: Array = np.bincount(
                self._strata, gradient.sum(axis=(0, 1, 2)), len(baseline.strata)
            )
            through, variances = baseline.spread(
                eta[: self._lead], self.analysis.errors is not None
            )
            mix, variance = (
                np.c_[(by_stratum @ through)[None], mix],
                (by_stratum**2 @ variances)[None],
            )
        return self._effect(sums), self._forecast.summed(sparse.csr_array(mix)), variance

    def found(self) -> Found:
        analysis, level = self.analysis, self.analysis.request.level
        estimate, linear, _ = self._linearized(self._forecast.estimate)
        gap = analysis.mode - analysis.estimate
        moved = linear.mix @ (
            self._forecast.rows.X @ gap[1:] + gap[0] * analysis.data.terms.fit_intercept
        )
        columns = {"estimate": estimate, "mode": estimate + moved}
        if analysis.request.is_quadratic and not self.is_ratio:
            columns |= (
                linear.posterior.at(linear.shown, level)
                if self.new.levels
                else analysis.credible(linear.columns)
            )
        sampling = analysis.sampling.at(linear.columns, level)
        shift = estimate - analysis.estimate_at(linear.columns)
        columns |= {k: v + shift * (k != "sampling_se") for k, v in sampling.items()}
        if self._moves_a_curve:  # the sampling interval would take its basis as known
            columns |= dict.fromkeys(sampling, estimate * np.nan)
        draws = self._draws()
        centre = draws.mean(axis=1, keepdims=True)
        return Found(
            columns | self._confidence(), centre + linear.factors[:, None] * (draws - centre)
        )

    @property
    def _moves_a_curve(self) -> bool:
        levels, count = self.new.levels, len(self.rows)
        return bool(levels and (levels.seen.basis[:count] != levels.seen.basis[count:]).any())

    def _confidence(self) -> Columns:
        """Where only debiasing gives an interval, it takes one step from the estimate."""
        analysis, new, sums = self.analysis, self._forecast, None
        is_linear = analysis.request.is_quadratic
        eta = new.estimate if is_linear or np.isnan(new.unpenalized).any() else new.unpenalized
        if is_linear:
            slopes = sparse.csr_array(self._slopes(self._blocks(eta), self._shares).reshape(2, -1))
            sums = new.summed(slopes).confidence["confidence_estimate"][:, None]
        effect, linear, variance = self._linearized(eta, sums)
        fit = linear.confidence
        effect = effect if is_linear else effect + fit["confidence_estimate"] - linear.mix @ eta
        variance = fit["confidence_se"] ** 2 + variance + self._variance_from_sds(eta)
        family = analysis.request.family.family
        has_scale = analysis.request.sigma is None or (family.is_scaled and family.unknowns)
        df = fit.get("confidence_df", analysis.residual_df if has_scale else np.inf)
        half = fit["confidence_high"] - fit["confidence_estimate"]
        found = confidence_columns(effect, np.sqrt(variance), analysis.request.level, df)
        return (
            found
            | {"confidence_df": df + 0 * effect}
            | {
                "confidence_low": np.minimum(found["confidence_low"], effect - half),
                "confidence_high": np.maximum(found["confidence_high"], effect + half),
            }
        )

    def _variance_from_sds(self, eta: Array) -> Array | float:
        """What the doubt about the pooled sds adds, with the coefficients held."""
        scales, pooling = self.analysis.fitter.scales, self.analysis.pooling
        if self._cholesky is None or not (scales and pooling and scales.neighbours):
            return 0.0
        roots = (pooling.Z.cholesky(*pooling.Z.scales(near.root)) for near in scales.neighbours)
        near = [self._sums(self._means(self._blocks(eta), root), self._shares) for root in roots]
        above, below = np.reshape(list(map(self._effect, near)), (2, len(near) // 2, -1))
        slopes = (above - below) / (2 * STEP)
        return np.einsum("ic,ij,jc->c", slopes, scales.covariance, slopes)

    def _draws(self) -> Array:
        """(class, draw). Of many rows, an even sample is predicted in each draw.

        It is corrected to the level and the gradient of all the rows, which leaves it only the
        slight curvature to stand for.
        """
        new, count = self._forecast, len(self.rows)
        blocks, size = self._blocks(new.estimate), max(_SAMPLED // len(self._nodes.weights), 300)
        rows, shares = np.arange(count), self._shares
        if count > size:
            order = np.argsort(blocks[-1, 0], kind="stable")
            rows = order[np.searchsorted(np.cumsum(shares[order]), (np.arange(size) + 0.5) / size)]
            shares = np.full(size, 1 / size)
        places = self._lead + np.arange(blocks.size).reshape(blocks.shape)
        draws, cholesky = new.draws, None
        if self._cholesky is not None and isinstance(draws, PooledDraws) and self.analysis.pooling:
            cholesky = self.analysis.pooling.Z.cholesky(draws.level_scales, draws.partials)
        logs = np.log(draw_baseline(new, self._baseline) + 1e-300) if self._baseline else None

        def some(part: slice) -> Array:
            own = places[:, :, rows[part]]
            eta = draws.of(new.targets[own.ravel()]).reshape(*own.shape, -1)
            eta += 0 if logs is None else logs[self._strata[rows[part]]]
            return self._sums(self._means(eta, cholesky, rows[part]), shares[part], rows[part])

        sums = np.sum(run(some, slices(len(rows), 5e4 / len(blocks) / len(draws.sigma))), axis=0)
        if count > size:
            sums += self._correction(blocks, rows, shares, logs)
        return self._effect(sums)

    def _correction(self, blocks: Array, rows: Array, shares: Array, logs: Array | None) -> Array:
        """All the rows' sums less the sample's, to first order around the estimate."""
        new, means = self._forecast, self._means(blocks, self._cholesky)
        level = self._sums(means, self._shares) - self._sums(means[:, :, rows], shares, rows)
        slopes = self._slopes(blocks, self._shares - np.bincount(rows, shares, len(self.rows)))
        mix = np.pad(slopes.reshape(level.size, -1), ((0, 0), (self._lead, 0)))
        moves = (
            new.draws.of(new.summed(mix).targets) - (mix[:, self._lead :] @ blocks.ravel())[:, None]
        )
        if logs is not None:
            by_row = slopes.sum(axis=(1, 2, 3))
            moves += (
                np.array([np.bincount(self._strata, each, len(logs)) for each in by_row]) @ logs
            )
        return level[:, :, None] + moves.reshape(*level.shape, -1)
