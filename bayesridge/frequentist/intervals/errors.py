"""The kinds of standard error that need not take the rows as independent and alike."""

from dataclasses import dataclass

import numpy as np

from bayesridge.linear.rows import Rows, RowSource

# What each kind divides a squared residual by: this power of 1 minus the row's leverage.
LEVERAGE_POWER = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
CLUSTERED = ("CR1", "CR2")
KINDS = ("robust", *LEVERAGE_POWER, *CLUSTERED)

# Closer to 1 than this, a leverage counts as 1: the residual shows nothing of the noise.
LEAST_SLACK = 1e-7

ONE_CLUSTER = (
    "clusters has the same label in every row. Clustered errors compare clusters with each other, "
    'so they need at least 2. Leave clusters out, or pass errors="robust" instead.'
)


@dataclass(frozen=True)
class Errors:
    """``normal`` takes the normal's quantiles for the HC kinds, as a likelihood with no σ does."""

    kind: str
    normal: bool = False
    factor: int | None = None  # the pooled factor whose levels are the clusters, if none were given

    @property
    def clustered(self) -> bool:
        return self.kind in CLUSTERED

    @property
    def allows(self) -> str:
        """What may be true of the noise, for a sentence."""
        return "correlation within clusters" if self.clustered else "unequal variance"


def read_errors(kind: str | None, clustered: bool, pooled: bool) -> Errors | None:
    """None stands for the model's own errors. A pooled factor's levels can serve as clusters."""
    if kind in (None, "model"):
        return Errors("CR2") if clustered and kind is None else None
    if kind in CLUSTERED and not (clustered or pooled):
        raise ValueError(f'errors={kind!r} needs clusters. Pass clusters, or errors="robust".')
    if kind not in CLUSTERED and clustered:
        raise ValueError(
            f"errors={kind!r} takes the rows as independent, so it would ignore clusters. Leave "
            "errors out: clustered errors allow for unequal variance too."
        )
    return Errors("HC3" if kind == "robust" else str(kind))


def require_usable(errors: Errors, rows: RowSource) -> None:
    """Refuse what can be refused without a pass over the rows."""
    if not errors.clustered:
        return
    if not isinstance(rows, Rows):
        if errors.kind == "CR2":
            raise ValueError(
                "CR2 needs each cluster's rows together, and these stay in Dask partitions. "
                'Pass errors="CR1".'
            )
        return
    assert rows.clusters is not None
    if errors.kind == "CR2" and rows.clusters.shape[1] > 1:
        raise ValueError('CR2 takes one column of labels. For two-way clusters pass errors="CR1".')
    if not np.ptp(rows.clusters, axis=0).all():
        raise ValueError(ONE_CLUSTER)
