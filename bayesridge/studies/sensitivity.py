"""The same comparison over a range of τ, and where its conclusions change."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.comparison import findings, summaries
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.pipeline import at_tau
from bayesridge.frequentist.intervals.least_squares import ols_exists, ols_variance
from bayesridge.ground.arguments import positive
from bayesridge.ground.arrays import Array
from bayesridge.ground.limits import TooLargeError
from bayesridge.ground.parallel import run

_STEPS = 3  # values of τ for each factor of 10
_MOST = 200
_CONCLUSIONS = {1: "is above 0", 0: "holds 0", -1: "is below 0"}


@dataclass(frozen=True)
class Sweep:
    """``table`` is indexed by (tau, term). ``rejected`` and ``unreliable`` list values of τ."""

    table: pd.DataFrame
    taus: Array
    rejected: list[float]  # by the data
    unreliable: list[float]  # the draws are poor, or the mode check failed
    unidentified: list[str]  # slopes that only the prior determines, and cutpoints or intercepts


def read_taus(analysis: Analysis, taus: Any) -> Array:
    """Rising and distinct. By default they pass tenfold beyond this τ, and any the data prefer."""
    if taus is None:
        own = analysis.posterior.tau_median
        preferred = analysis.conflict.tau if analysis.conflict else own
        beyond = np.log10(max(preferred / own, 1))
        steps = _STEPS if beyond < 3 else 1
        return own * 10 ** (np.arange(-steps, np.ceil(steps * (1 + beyond)) + 1) / steps)
    values = np.unique([positive("Each of taus", tau) for tau in np.ravel(taus).tolist()])
    if not len(values):
        raise ValueError("taus is empty. Pass at least one value, or leave it out.")
    if len(values) > _MOST:
        raise TooLargeError(f"taus has {len(values):,} values, and the limit is {_MOST}.")
    return values


def sweep(analysis: Analysis, taus: Array) -> Sweep:
    """Each τ runs the whole pipeline, apart from the confidence intervals, which ignore τ."""

    def at(tau: float) -> tuple[pd.DataFrame, bool, bool]:
        other = at_tau(analysis, tau)
        table = summaries.summary(other, analysis.coding).drop(analysis.coding.hidden)
        table = summaries.with_adjusted(table, analysis.data.terms.layout.leads)
        return table, other.conflict is not None, findings.is_unreliable(other)

    tables, rejected, unreliable = zip(*run(at, taus.tolist(), "Varying τ"), strict=True)
    table = pd.concat(tables, keys=taus, names=["tau"])
    return Sweep(
        table,
        taus,
        rejected=taus[list(rejected)].tolist(),
        unreliable=taus[list(unreliable)].tolist(),
        unidentified=_unidentified(analysis) + analysis.data.terms.layout.leads,
    )


def _unidentified(analysis: Analysis) -> list[str]:
    """Without OLS no slope is identified, so none is set apart."""
    design, rows = analysis.data.design, analysis.coding
    if design.is_sparse or not ols_exists(design):
        return []
    lost = np.isnan(ols_variance(design, rows.targets[1 + rows.columns]))
    return design.terms.named(rows.columns[lost])


def conclusions(found: Sweep) -> pd.DataFrame:
    """By τ and slope: 1 or −1 where the credible interval lies above or below 0, and else 0."""
    table = found.table.drop("intercept", level="term", errors="ignore").query("sd > 0")
    signs = (table["credible_low"] > 0).astype(int) - (table["credible_high"] < 0)
    return signs.unstack("term")[table.index.unique("term").drop(found.unidentified, "ignore")]


def history(signs: pd.Series) -> str:
    """One slope's conclusions in words, such as "holds 0 up to τ = 2 and is above 0 from τ = 4"."""
    runs = [(sign, [tau for tau, _ in run]) for sign, run in groupby(signs.items(), lambda x: x[1])]
    parts = []
    for number, (sign, taus) in enumerate(runs):
        if number == 0:
            where = f"up to τ = {taus[-1]:.3g}"
        elif number == len(runs) - 1:
            where = f"from τ = {taus[0]:.3g}"
        else:
            where = span(taus)
        parts.append(f"{_CONCLUSIONS[sign]} {where}")
    return f"{', '.join(parts[:-1])} and {parts[-1]}"


def span(taus: Any) -> str:
    if len(taus) == 1:
        return f"at τ = {taus[0]:.3g}"
    return f"from τ = {taus[0]:.3g} to {taus[-1]:.3g}"
