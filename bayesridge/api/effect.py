"""The effect of one or a few exposures, given many controls."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from bayesridge.api.options import DataOptions, options_of
from bayesridge.api.shown import Shown
from bayesridge.comparison import findings
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.comparison.request import suited
from bayesridge.comparison.summaries import require_ratios, term_index
from bayesridge.display.document import Document
from bayesridge.display.effect_report import report
from bayesridge.ground.arguments import flag
from bayesridge.ground.messages import listed, warn
from bayesridge.ground.parallel import computing
from bayesridge.inputs.dataset import Dataset
from bayesridge.studies.effect import Adjustment, adjust


@dataclass(frozen=True, repr=False, eq=False)
class Effect(Shown):
    """What :func:`effect` returns. Print it for the report."""

    _adjustment: Adjustment
    _table: pd.DataFrame
    _alarms: list[str]
    _cautions: list[str]

    def summary(self, exponentiate: bool = False) -> pd.DataFrame:
        """A row for each exposure, in both views, with ``naive_estimate`` beside them.

        With ``exponentiate``, the estimates and limits are odds or rate ratios, ``mean`` is the
        ratio's posterior mean, and the sds are left out.
        """
        if not flag("exponentiate", exponentiate):
            return self._table.copy()
        adjusted = self._adjustment.adjusted
        require_ratios(adjusted)
        ratios = np.exp(self._table.filter(regex="estimate$|^mean$|_low$|_high$"))
        exposures = adjusted.data.coefficients[self._adjustment.places(adjusted)]
        draws = adjusted.posterior.draws.of(adjusted.stretched(exposures))
        return ratios.assign(mean=np.exp(draws).mean(axis=1), p_value=self._table["p_value"])

    def _document(self) -> Document:
        return report(self._adjustment, self._table, self._alarms, self._cautions)


def effect(
    X: Any,
    y: Any,
    of: Any,
    *,
    tau: float | str = "infer",
    penalty: str = "ridge",
    sigma: float | None = None,
    level: float = 0.95,
    errors: str | None = None,
    clusters: Any = None,
    draws: int | None = None,
    chains: int = 4,
    random_seed: int | None = 0,
    progressbar: bool = True,
    l1_ratio: float | None = None,
    column_groups: Any = None,
    prior: str | None = None,
    expected_nonzero: float | None = None,
    **options: Unpack[DataOptions],
) -> Effect:
    """The effect of the columns ``of``, with all the other columns as controls.

    Leaving an exposure unpenalized is not enough: shrinking a confounder moves part of its effect
    into the exposure's slope. This leaves unshrunk whatever in the controls predicts the exposure.

    Parameters
    ----------
    X, y
        As in :func:`compare`, in memory.
    of : str or list of str
        The exposures. A factor's effects are differences from its first level. A formula's
        other terms that are made from an exposure, such as its square, are exposures too.
    tau, penalty, l1_ratio, column_groups, prior, expected_nonzero
        The prior of the controls that are shrunk. They are standardized by default.
    sigma, level, errors, clusters, draws, chains, random_seed, progressbar, **options
        As in :func:`compare`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> controls = rng.normal(size=(200, 60))
    >>> x = controls.sum(axis=1) / 4 + rng.normal(size=200)
    >>> y = controls.sum(axis=1) / 4 + rng.normal(size=200)  # x has no effect
    >>> row = effect(np.c_[x, controls], y, of="x0").summary().loc["x0"]
    >>> bool(row["credible_low"] < 0 < row["credible_high"] < row["naive_estimate"])
    True
    """
    given = options_of(locals()).standardizing()
    request = given.request
    if not (names := _names(of)):
        raise ValueError("of is empty. Name the exposure, such as of='treatment'.")
    with computing(given.shows_progress):
        try:
            data = replace(given, unpenalized=[*names, *_names(given.unpenalized)]).read_data()
        except ValueError as error:
            if not any(str(error).startswith(f"unpenalized names {str(n)!r}") for n in names):
                raise
            raise ValueError(str(error).replace("unpenalized", "of", 1)) from None
        if made := _made_from(data.unstacked, names):  # z² is no control for z
            names += made
            data = replace(given, unpenalized=[*names, *_names(given.unpenalized)]).read_data()
        plain = data.unstacked
        for name in names:
            if not np.isin(plain.columns_of([name], "of"), plain.design.free).any():
                raise ValueError(
                    f"{listed([name])} is constant, or other unpenalized columns reproduce it, so "
                    "it has no effect of its own."
                )
        if not len(data.design.penalized):
            raise ValueError(
                "No control is left to shrink: every column that varies is an exposure or "
                "unpenalized. Add controls, or use compare(..., penalty_factor=0) or fit(X, y, 0), "
                "which shrink nothing."
            )
        exposures = np.intersect1d(plain.columns_of(names, "of"), plain.design.free)
        return _result(adjust(Pipeline(*suited(data, request), progressbar), exposures))


def _names(given: Any) -> list[Any]:
    if given is None:
        return []
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _made_from(data: Dataset, names: list[Any]) -> list[str]:
    """The formula's other terms that read these columns."""
    encoding, named = data.observations.encoding, set(data.columns_of(names, "of"))
    terms = (term for name in names for term in encoding.made_from(str(name)))
    return list(dict.fromkeys(term.name for term in terms if named.isdisjoint(term.positions)))


def _result(found: Adjustment) -> Effect:
    naive, adjusted, unshrunk, at = found.naive, found.adjusted, found.unshrunk, found.places
    level = naive.request.level
    columns = {"estimate": found.estimate}
    columns |= adjusted.credible(adjusted.data.coefficients[at(adjusted)])
    columns |= unshrunk.confidence.at(unshrunk.data.coefficients[at(unshrunk)], level)
    columns["naive_estimate"] = naive.estimate[at(naive)]
    table = pd.DataFrame(columns, index=term_index(naive.data.terms.named(at(naive) - 1)))
    alarms = [*found.warnings, *findings.posterior_alarms(adjusted)]
    # Once the controls that matter are free, the others may well want the largest λ of all.
    tuning = [text for text in findings.estimate_cautions(adjusted) if "largest tried" not in text]
    cautions = [*naive.data.warnings, *tuning, *unshrunk.confidence.warnings]
    warn(*alarms, *cautions)
    return Effect(found, table, alarms, cautions)
