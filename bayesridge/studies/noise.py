"""The noise of simulated responses: its sd in each row, and its correlation within clusters."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arguments import positive
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.observations import Observations
from bayesridge.linear.random_terms import Root


@dataclass(frozen=True)
class TrueNoise:
    """A row's noise is sd·(√icc·its cluster's draw + √(1 − icc)·its own)/√precision."""

    sd: Array | float
    icc: float = 0.0
    clusters: Array | None = None  # codes from 0, with a column for each way

    @property
    def is_plain(self) -> bool:
        """Whether it is the model's own."""
        return np.ndim(self.sd) == 0 and not self.icc

    def of(self, positions: Array) -> "TrueNoise":
        """For these rows, which may repeat."""
        sd = self.sd[positions] if isinstance(self.sd, np.ndarray) else self.sd
        clusters = None if self.clusters is None else self.clusters[positions]
        return replace(self, sd=sd, clusters=clusters)

    def standard(self, own: Array, shared: Array | float) -> Array:
        """Standard normal noise, from a row's own part and its clusters'."""
        return np.sqrt(1 - self.icc) * own + np.sqrt(self.icc) * shared

    def shared(self, rng: np.random.Generator) -> Array | float:
        """A standard normal draw for each row, which its clusters decide."""
        if self.clusters is None or not self.icc:
            return 0.0
        ways = [rng.standard_normal(codes.max() + 1)[codes] for codes in self.clusters.T]
        return np.sum(ways, axis=0) / np.sqrt(len(ways))

    def words(self, has_sigma: bool) -> str:
        low, high = np.min(self.sd), np.max(self.sd)
        text = f"true σ = {low:.4g}" if low == high else f"true σ from {low:.4g} to {high:.4g}"
        text = text if has_sigma else ""
        if self.clusters is None:
            return text
        counts = " and ".join(f"{count:,}" for count in self.clusters.max(axis=0) + 1)
        return (
            f"{text and f'{text}, '}with a correlation of {self.icc:.3g} within {counts} clusters"
        )


def read_noise(
    observations: Observations, true_sigma: Any, true_icc: Any, true_clusters: Any
) -> TrueNoise:
    """The true clusters are by default the analysis's own."""
    sd, icc = _read_sd(observations, true_sigma), positive("true_icc", true_icc, or_zero=True)
    if icc >= 1:
        raise ValueError(f"true_icc is a correlation, so it must be below 1, not {icc!r}.")
    if isinstance(true_clusters, str):
        if true_clusters != observations.extras.get("clusters"):
            raise ValueError(
                f"true_clusters names {true_clusters!r}, but a result does not keep the table. "
                f"Pass the column itself, such as frame[{true_clusters!r}]."
            )
        true_clusters = observations.in_memory("A simulation").clusters
        if icc:
            return TrueNoise(sd, icc, true_clusters)
    if true_clusters is None:
        clusters = (
            observations.in_memory("A simulation").clusters if observations.clustered else None
        )
        if icc and clusters is None:
            raise ValueError("true_icc needs labels. Pass clusters, or true_clusters.")
        return TrueNoise(sd, icc, clusters)
    if not icc:
        raise ValueError("true_clusters has no effect without true_icc. Pass one, such as 0.3.")
    codes = pd.factorize(_fitted_rows(observations, "true_clusters", true_clusters))[0]
    if (codes < 0).any():
        raise ValueError("true_clusters has missing labels. Give every row one.")
    return TrueNoise(sd, icc, codes[:, None])


def read_level_root(observations: Observations, given: Any, default: Root | None = None) -> Root:
    """Of the true covariance of the pooled effects, from one sd for all or a mapping of them."""
    pooling = observations.pooling
    if pooling and pooling.smooths:
        raise ValueError(
            "coverage does not work with a smooth, whose true curve no argument gives. Write the "
            "curve as a spline of fixed size, such as cr(x, df=5)."
        )
    if given is None and default is not None:
        return default
    if (given is None) == bool(pooling):
        remedy = "Pass the sd of the levels' effects" if pooling else "Leave it out"
        raise ValueError(f"true_pooled_sd goes with pooled. {remedy}.")
    if not pooling:
        return Root((), ())
    names = pooling.sd_names
    sds = dict(given.items()) if hasattr(given, "items") else dict.fromkeys(names, given)
    if set(sds) != set(names):
        raise ValueError(f"true_pooled_sd must name just the pooled factors: {listed(names)}.")
    root = pooling.Z.root(
        np.diag([positive("true_pooled_sd", sds[n], or_zero=True) for n in names])
    )
    return replace(root, blocks=tuple(map(np.linalg.solve, pooling.uncentring.blocks, root.blocks)))


def _read_sd(observations: Observations, true_sigma: Any) -> Array | float:
    if np.ndim(true_sigma) == 0:
        return positive("true_sigma", true_sigma)
    sd = pd.to_numeric(_fitted_rows(observations, "true_sigma", true_sigma), errors="coerce")
    if not ((sd > 0) & np.isfinite(sd)).all():
        raise ValueError("true_sigma must be a finite number above 0 in every row.")
    return np.asarray(sd, float)


def _fitted_rows(observations: Observations, name: str, given: Any) -> Array:
    observations.in_memory("A simulation")
    values, kept = np.asarray(given), observations.kept
    assert kept is not None
    if values.shape != kept.shape:
        raise ValueError(
            f"{name} has shape {values.shape} for {len(kept):,} rows. Give one value for each row."
        )
    is_indexed = isinstance(given, pd.Series) and observations.named
    if is_indexed and not given.index[kept].equals(observations.index):
        raise ValueError(
            f"X and {name} have different pandas indexes, so their rows may not match. Align them "
            f"with .loc, or pass {name}.to_numpy() to pair them by position."
        )
    return values[kept]
