"""The fitted response along one variable, with the others held at typical values."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.comparison import prediction
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.forecast import Forecast, forecast
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import hint, listed
from bayesridge.inputs.formula import FormulaEncoding
from bayesridge.inputs.variables import Variable, variables
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import NEEDS_DENSE

_POINTS = 100
MOST_CURVES = 20
_FEW = 5  # distinct numbers, each of which has a curve of its own
_SAMPLED = 2_000  # rows of data that are not in memory


@dataclass(frozen=True)
class Curve:
    table: pd.DataFrame
    rugs: dict[str, Array]  # by each curve's name: the variable's values in its rows
    is_typical: bool  # whether other variables or pooled levels are held


def curve(analysis: Analysis, x: Any, by: Any, scale: str) -> Curve:
    observations, x, by = analysis.data.observations, str(x), None if by is None else str(by)
    known, weights = _variables(analysis)
    numeric = [name for name in observations.encoding.inputs if known[name].labels is None]
    if x not in numeric:
        kind = "a factor" if x in known else "no variable of the model"
        choice = f"The numeric ones are {listed(numeric)}." if numeric else "It has no numeric one."
        raise ValueError(f"A curve needs a numeric variable, and {x!r} is {kind}. {choice}")
    if by is not None and (by == x or by not in known):
        raise ValueError(
            f"by must name another variable of the model. {hint(by, known.keys() - {x})}"
        )
    rugs: dict[Any, Array] = {None: known[x].values}
    if by is not None:
        rugs = _split(known[x].values, known[by], by, weights)
    varied = [
        {x: np.linspace(values.min(), values.max(), _POINTS)} | ({by: label} if by else {})
        for label, values in rugs.items()
    ]
    rows, new = _at_typical(analysis, varied, by)
    table, shown = prediction.table(new, scale), rows[[x] if by is None else [x, by]]
    named = {_name(by, label): values for label, values in rugs.items()}
    if classes := observations.classes:  # a curve for each class, one after the other
        order = np.arange(len(table)).reshape(len(rugs), _POINTS, -1).swapaxes(1, 2).ravel()
        table = table.iloc[order].reset_index("class").reset_index(drop=True)
        shown = shown.iloc[order // len(classes)].reset_index(drop=True)
        named = {
            f"{observations.response_name} = {label}{name and ', '}{name}": values[
                : None if k == 0 else 0
            ]
            for name, values in named.items()
            for k, label in enumerate(classes)
        }
    shown = shown.rename(columns={name: f"{name}_" for name in table})
    return Curve(pd.concat([shown, table], axis=1), named, len(known) > shown.shape[1])


def typical_rows(analysis: Analysis, by: Any, copies: int) -> tuple[Forecast, list[str]]:
    """So many copies of a typical row for each value of ``by``, and those values' names."""
    (known, weights), by = _variables(analysis), None if by is None else str(by)
    if by is not None and by not in known:
        raise ValueError(f"by must name a variable of the model. {hint(by, known)}")
    labels = [None] if by is None else list(_split(weights, known[by], by, weights))
    varied = [{by: label} if by else {} for label in labels for _ in range(copies)]
    return _at_typical(analysis, varied, by)[1], [_name(by, label) for label in labels]


def _name(by: str | None, label: Any) -> str:
    return f"{by} = {f'{label:.4g}' if isinstance(label, float) else label}" if by else ""


def _at_typical(
    analysis: Analysis, varied: list[dict[str, Any]], by: str | None
) -> tuple[pd.DataFrame, Forecast]:
    observations, (known, weights) = analysis.data.observations, _variables(analysis)
    typical = {name: _typical(known[name], weights) for name in observations.encoding.inputs}
    frames = [
        pd.DataFrame(typical | each, range(max(map(np.size, each.values()), default=1)))
        for each in varied
    ]
    rows = pd.concat(frames, ignore_index=True)
    offset, exposure = (
        value if name in observations.offset_arguments else None
        for name, value in (("offset", 0), ("exposure", 1))
    )
    held = analysis.pooling.unstacked.levels.keys() - {by} if analysis.pooling else set()
    return rows, forecast(analysis, rows, offset, "raise", exposure=exposure, typical=held)


def smoothed(analysis: Analysis) -> list[tuple[str, str | None]]:
    """The x and the ``by`` of a curve for each smooth of one numeric variable."""
    encoding, found = analysis.data.observations.encoding, []
    if not isinstance(encoding, FormulaEncoding) or not encoding.smooths or not encoding.row_wise:
        return []
    known = _variables(analysis)[0]
    for smooth in encoding.smooths:
        x, *others = encoding.learned[smooth.x].expression.variables
        by = encoding.learned[smooth.by].expression.subject if smooth.by else None
        is_drawn = by is None or len(np.unique(known[by].values)) <= MOST_CURVES
        found += [(x, by)] * (is_drawn and not others and known[x].labels is None)
    return list(dict.fromkeys(found))


def _variables(analysis: Analysis) -> tuple[dict[str, Variable], Array]:
    """With the pooled columns; and the rows' weights."""
    observations = analysis.data.unstacked.observations
    rows = observations.rows
    if analysis.data.design.is_sparse:
        raise ValueError(f"A curve {NEEDS_DENSE}")
    if isinstance(rows, Rows):
        X, weights = rows.X, rows.w
    else:
        sample = rows.reduce(partial(_sample, observations.tally.fitted), np.vstack)
        X, weights = sample[:, :-1], sample[:, -1]
    found = variables(observations.encoding, X, observations.variables)
    if absent := [name for name in observations.encoding.inputs if name not in found]:
        raise ValueError(
            f"This file holds {listed(absent)} only as the formula transformed it, and a curve "
            "needs its values. Fit again, or pass rows of your own to predict()."
        )
    if pooling := observations.pooling:
        for factor, term in zip(pooling.factors, pooling.Z.terms, strict=False):
            if factor.columns == [factor.name] and factor.name not in found:
                found[factor.name] = Variable(term.codes, pooling.levels[factor.name].values)
    return found, weights


def _sample(total: int, block: Rows) -> Array:
    """Evenly spaced rows with their weights, and with none the rows at each column's ends."""
    if not len(block):
        return np.empty((0, block.X.shape[1] + 1))
    spaced = np.arange(0, len(block), total // _SAMPLED + 1)
    ends = np.unique([block.X.argmin(axis=0), block.X.argmax(axis=0)])
    return np.column_stack([block.X[np.r_[spaced, ends]], np.r_[block.w[spaced], 0 * ends]])


def _quantiles(values: Array, weights: Array, shares: Any) -> Array:
    """Each is one of the values, as a variable that stands for classes needs."""
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return values[order][np.searchsorted(totals, np.multiply(shares, totals[-1]))]


def _typical(variable: Variable, weights: Array) -> Any:
    """The median, or a factor's commonest level."""
    if variable.labels is None:
        return _quantiles(variable.values, weights, 0.5)
    return variable.labels[np.bincount(variable.values, weights).argmax()]


def _split(x: Array, by: Variable, name: str, weights: Array) -> dict[Any, Array]:
    """The x of each level's rows. A number with many values has all the rows, at its quartiles."""
    distinct = np.unique(by.values)
    if by.labels is None and len(distinct) > _FEW:
        return dict.fromkeys(_quantiles(by.values, weights, [0.25, 0.5, 0.75]).tolist(), x)
    if len(distinct) > MOST_CURVES:
        raise ValueError(
            f"by draws at most {MOST_CURVES} curves, and {name!r} has {len(distinct):,} levels. "
            "Pass the rows that you want to predict()."
        )
    labels = distinct.tolist() if by.labels is None else [by.labels[code] for code in distinct]
    return {label: x[by.values == code] for label, code in zip(labels, distinct, strict=True)}
