"""What the rows' weights mean, and what counts as one observation."""

from dataclasses import replace
from functools import partial
from math import fsum

import numpy as np

from bayesridge.ground.arguments import option
from bayesridge.ground.arrays import DEPENDENT, Array
from bayesridge.ground.messages import counted
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.observations import Observations
from bayesridge.linear.reduced import ReducedRows, reduce_rows
from bayesridge.linear.rows import Rows, mapped

# Each kind, and what reports call it.
WEIGHTS = {
    "precision": "precision weights",
    "frequency": "frequency weights",
    "sampling": "sampling weights, scaled to a mean of 1",
}

# The kind that the estimators ask for: frequencies, unless the weights cannot count rows.
SAMPLE_WEIGHT = "sample_weight"

_MOST_COPIES = 1e12  # of one row, so that counts add up exactly in 64 bits
_LEAST_RESIDUAL_DF = 5  # for rows of trials to predict one another


def apply_weight_kind(
    observations: Observations, reduced: ReducedRows | None, kind: str | None
) -> tuple[Observations, ReducedRows | None]:
    """The observations under this ``weight_kind``, and the reduction of those on Dask."""
    kind, given = _read_kind(observations, kind), observations.rows
    observations, rows = replace(observations, weight_kind=kind), given
    if not observations.tally.fitted:
        return observations, reduced
    if kind == "frequency":
        rows = mapped(rows, _counted)
    elif kind == "sampling":
        total = rows.reduce(lambda block: float(block.own_weights.sum()), fsum)
        rows = mapped(rows, partial(_scaled, total / observations.tally.fitted))
    if (
        residual_df := _residual_df_of_table(replace(observations, rows=rows))
    ) < _LEAST_RESIDUAL_DF:
        rows = mapped(rows, partial(replace, by_trial=True, saturated=residual_df == 0))
        observations = replace(observations, by_trial=True)
    if reduced is not None and rows is not given:
        reduced = reduce_rows(rows)
    return replace(observations, rows=rows), reduced


def _read_kind(observations: Observations, kind: str | None) -> str | None:
    if kind == SAMPLE_WEIGHT:
        return _kind_of_sample_weight(observations) if observations.weighted else None
    option("weight_kind", kind, (None, *WEIGHTS))
    if not observations.weighted:
        if kind is not None:
            raise ValueError(f"weight_kind={kind!r} needs weights. Pass them, or leave it out.")
        return None
    if kind is None and observations.response != "numbers":
        raise ValueError(
            "weights needs weight_kind outside the Gaussian family, because the intervals depend "
            'on what the weights mean. Pass weight_kind="frequency" if a row stands for that many '
            'identical rows, "sampling" for survey or inverse-probability weights, or "precision" '
            "to multiply each row's log-likelihood by its weight, or a gamma row's shape."
        )
    return kind or "precision"


def _kind_of_sample_weight(observations: Observations) -> str:
    """scikit-learn allows fractions, which cannot count rows, and gives the same estimate.

    Copies of rows that the columns can fit exactly would imply that y has no noise.
    """
    rows = observations.in_memory("sample_weight")
    fits_exactly = observations.response == "numbers" and len(rows) <= rows.X.shape[1] + 1
    return "precision" if fits_exactly or len(_uncountable(rows)) else "frequency"


def _uncountable(rows: Rows) -> Array:
    """The weights that are no number of rows, even allowing for rounding."""
    weights = rows.own_weights
    is_whole = np.isclose(weights, np.rint(weights), rtol=1e-12, atol=0)
    return weights[~is_whole | (weights > _MOST_COPIES)]


def _counted(rows: Rows) -> Rows:
    if len(wrong := _uncountable(rows)):
        raise ValueError(
            f'weight_kind="frequency" counts rows, so weights must be whole numbers up to '
            f'{_MOST_COPIES:.0e}, not {wrong[0]:.15g}. Use weight_kind="sampling" for survey '
            'weights, or "precision".'
        )
    counts = np.rint(rows.own_weights)
    weights = counts if rows.trials is None else counts * rows.trials
    return replace(rows, weights=weights, counts=counts.astype(np.int64))


def _scaled(mean: float, rows: Rows) -> Rows:
    return replace(rows, weights=rows.w / mean, sampled=True)


def _residual_df_of_table(observations: Observations) -> float:
    """The residual degrees of freedom of a small table of trials; infinite for any other data.

    Wide data are no such table, and nor are rows that groups, clusters or levels tie together.
    """
    rows, layout = observations.rows, observations.encoding.layout
    is_tied = observations.clustered or observations.pooling or observations.groups is not None
    if "trials" not in observations.extras or is_tied:
        return np.inf
    fitted = observations.tally.fitted
    others = len(layout.names) - sum(map(len, layout.factors))
    if not others <= fitted <= len(layout.names) + _LEAST_RESIDUAL_DF:
        return np.inf
    # A square matrix is a table only if it holds the user's own indicators.
    if others == fitted and not rows.reduce(lambda part: np.isin(part.X, (0, 1)).all(), all):
        return np.inf
    reduced = reduce_rows(rows)
    columns = reduced.matrix[:, :-1]
    lengths = np.hypot.reduce(columns, axis=0)
    rank = np.linalg.matrix_rank(columns / np.where(lengths > 0, lengths, 1), DEPENDENT)
    return float(reduced.n - rank)


def rows_in_words(data: Dataset) -> str:
    """Such as ``4 rows (600 observations)``, or just ``4 rows`` where each is one."""
    rows, n = data.observations.tally.fitted, data.design.n
    return counted(rows, "row") + (f" ({n:,} observations)" if n != rows else "")
