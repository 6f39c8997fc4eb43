"""The analyses of several completed tables, as one.

It has the first table's data and coordinates. Its estimate is the tables' average, its posterior
mixes their draws, and its frequentist intervals follow Rubin's rules.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from bayesridge.bayesian.draws import Draws
from bayesridge.comparison.analysis import Analysis, Result
from bayesridge.comparison.check import Mode
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.comparison.posterior import Sampled
from bayesridge.comparison.rubin import pool, pooled_confidence, pooled_test
from bayesridge.comparison.stretch import Factors, Stretch
from bayesridge.frequentist.intervals.base import ConfidenceIntervals, Intervals, quantiles
from bayesridge.frequentist.intervals.joint import JointTest
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import listed
from bayesridge.ground.parallel import run
from bayesridge.inputs.fitted_table import fitted_variables
from bayesridge.inputs.imputation import gaps_between
from bayesridge.linear.targets import Targets, to_working, transferred

_MOST_THINNING = 10


@dataclass(frozen=True, eq=False, repr=False)
class Combined(Result):
    tables: list[Result]

    @property
    def members(self) -> Sequence[Analysis]:
        return self.tables

    def each(self, targets: Targets) -> list[tuple[Analysis, Targets]]:
        """Every table's analysis, with these targets in its own coordinates."""
        return [
            (own, transferred(targets, self.data.design, own.data.design)) for own in self.tables
        ]

    @lazy
    def sampling(self) -> Intervals:
        return _Sampling(self)

    def confidence_by(self, method: str | None, many: bool = False) -> ConfidenceIntervals:
        return _Confidence(self) if method else self.tables[0].confidence_by(None)

    @property
    def separates_clusters(self) -> bool:
        return False

    @lazy
    def stretch(self) -> Stretch | None:
        return self.tables[0].stretch and _Stretch(self)


def imputed_cells(analysis: Analysis) -> dict[str, Array]:
    """The rows in which each variable was imputed. Of a user's tables, where they differ."""
    tables = [own.data for own in analysis.members]
    if not tables[1:] or analysis.data.observations.gaps:
        return analysis.data.observations.gaps
    return gaps_between([fitted_variables(each, "Imputation") for each in tables])


def imputed_responses(analysis: Analysis) -> int:
    """How many rows' responses differ between the completed tables."""
    rows = [own.data.unstacked.observations.in_memory("") for own in analysis.members]
    values = [np.c_[own.y, own.y if own.times is None else own.times] for own in rows]
    return int(np.ptp(values, axis=0).any(axis=1).sum())


def thinned_members(analysis: Analysis) -> Sequence[Analysis]:
    """Each table's analysis with a share of its draws, for work that mixes them all."""
    if not isinstance(analysis, Combined):
        return [analysis]
    step, found = min(len(analysis.tables), _MOST_THINNING), []
    for k, own in enumerate(analysis.tables):
        draws = own.posterior.draws
        kept: dict[str, Any] = {
            name: getattr(draws, name)[..., k % step :: step] for name in _arrays(draws)
        }
        found.append(replace(own, sampled=Sampled(replace(draws, **kept, chains=1), None)))
    return found


def _arrays(draws: Draws) -> list[str]:
    return [name for name, value in vars(draws).items() if isinstance(value, np.ndarray)]


def run_each(pipelines: list[Pipeline]) -> Combined:
    """All take the errors that most of them would choose."""
    chosen = run(lambda each: each.variance, pipelines, "Fitting each table")
    commonest = Counter(each.errors for each in chosen).most_common(1)[0][0]
    judged = next(each for each in chosen if each.errors == commonest)
    alike = [
        replace(each, judged=judged, shared=each.fitter, progressbar=False) for each in pipelines
    ]
    return replace(
        combined(run(Pipeline.result, alike, "Fitting each table")),
        progressbar=pipelines[0].progressbar,
    )


def combined(tables: list[Result]) -> Combined:
    first = tables[0]
    for own in tables:
        if len(odd := np.setxor1d(own.data.design.fitted, first.data.design.fitted)):
            raise ValueError(
                f"The column {listed(first.data.terms.named(odd))} is constant or redundant in "
                "some of the completed tables and not in others. Merge such a level, or drop it."
            )

    def mean(read: Any) -> Any:
        return np.mean([read(own) for own in tables], axis=0)

    estimate = mean(lambda own: own.estimate)
    theta, phi = (each[:, 0] for each in to_working(first.data.problem, estimate[:, None]))
    numbers: dict[str, Any] = {
        k: float(mean(lambda own, k=k: getattr(own.solution, k))) for k in ("df", "rss", "spare")
    }
    lam = float(np.median([own.solution.lam for own in tables]))
    solution = replace(first.solution, theta=theta, phi=phi, lam=lam, **numbers)
    checks = [own.check for own in tables if own.check is not None]
    worst = max(checks, key=lambda check: (not check, check.error), default=None)
    changed = {
        "estimate": estimate,
        "fitted": replace(
            first.fitted, solution=solution, effects=mean(lambda own: own.fitted.effects)
        ),
        "checked": Mode(mean(lambda own: own.mode), mean(lambda own: own.checked.effects), worst),
        "sampled": _sampled(tables),
        "sigma": float(mean(lambda own: own.sigma)),
        "tau": float(np.median([own.tau for own in tables])),
        "level_scales": mean(lambda own: own.level_scales),
        "partials": mean(lambda own: own.partials),
        "conflict": next((own.conflict for own in tables if own.conflict), None),
        "rival": None,
    }
    return Combined(
        **{f.name: getattr(first, f.name) for f in fields(Result)} | changed, tables=tables
    )


def _sampled(tables: list[Result]) -> Sampled:
    """Each chain takes its draws from the tables in turn. The diagnostics are the worst table's."""
    first, count = tables[0], len(tables)
    template, problem = first.posterior.draws, first.data.problem
    length = len(template.sigma) // template.chains
    turns = np.arange(-(-length // count) * count).reshape(-1, count) % length
    kept = turns.T[:, None] + length * np.arange(template.chains)[:, None]

    def mixed(each: list[Array]) -> Array:
        stack = np.stack([values[..., own] for values, own in zip(each, kept, strict=True)], -1)
        return stack.reshape(*stack.shape[:-3], kept.size)

    draws: list[Draws] = [own.posterior.draws for own in tables]
    found: dict[str, Any] = {
        name: mixed([getattr(own, name) for own in draws]) for name in _arrays(template)
    }
    coefficients = mixed(
        [own.of(table.data.coefficients) for own, table in zip(draws, tables, strict=True)]
    )
    found["theta"], found["noise"] = to_working(problem, coefficients)
    stats = {"imputation": np.tile(np.arange(count), kept.shape[1:])}
    diagnostics = [own.diagnostics for own in tables if own.diagnostics]
    worst = None
    if diagnostics:
        least = min(diagnostics, key=lambda each: each.ess)
        worst = replace(
            max(diagnostics, key=lambda each: each.r_hat), ess=least.ess, ess_of=least.ess_of
        )
    thinning = max(own.sampled.thinning for own in tables)
    return Sampled(
        replace(template, **found, stats=stats, is_noise_normal=False), None, worst, thinning
    )


@dataclass(frozen=True)
class _Sampling:
    whole: Combined

    def at(self, targets: Targets, level: float) -> Columns:
        each = self.whole.each(targets)
        estimates = np.array([own.estimate_at(theirs) for own, theirs in each])
        se = np.array([own.sampling.at(theirs, level)["sampling_se"] for own, theirs in each])
        estimate, se, df, _ = pool(estimates, se, self.whole.residual_df)
        half = np.where(se > 0, quantiles(level, df) * se, se)
        return {
            "sampling_se": se,
            "sampling_low": estimate - half,
            "sampling_high": estimate + half,
        }

    @property
    def warnings(self) -> list[str]:
        return []


@dataclass(frozen=True)
class _Confidence:
    whole: Combined

    @property
    def _first(self) -> ConfidenceIntervals:
        return (first := self.whole.tables[0]).confidence_by(first.confidence_method, many=True)

    @property
    def label(self) -> str:
        return self._first.label

    @property
    def approximate(self) -> bool:
        return self._first.approximate

    @property
    def warnings(self) -> list[str]:
        return []

    def at(self, targets: Targets, level: float) -> Columns:
        each = self.whole.each(targets)
        found = [own.confidence_by(own.confidence_method, True).at(t, level) for own, t in each]
        return pooled_confidence(found, self.whole.residual_df, level)

    def test(self, columns: Array) -> JointTest:
        return pooled_test([own.confidence.test(columns) for own in self.whole.tables])

    def promise(self, level: str) -> str:
        return (
            f"from {self.label} in each completed table, combined by Rubin's rules. It covers the "
            f"true, fixed coefficient in about {level} of samples, if the values are missing at "
            "random. p tests that the coefficient is 0."
        )


@dataclass(frozen=True)
class _Stretch:
    whole: Combined

    def factors(self, targets: Targets, sd: Array, level: float) -> Factors:
        each = self.whole.each(targets)
        found = [own.stretch.factors(theirs, sd, level) for own, theirs in each if own.stretch]
        return Factors(*np.sqrt(np.mean(np.square(found), axis=0)))
