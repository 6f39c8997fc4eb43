"""Posterior draws that have the effects of pooled factors and smooths too."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from bayesridge.bayesian.draws import Draws
from bayesridge.ground.arrays import Array
from bayesridge.ground.seeds import stream
from bayesridge.linear.random_terms import RandomDesign
from bayesridge.linear.targets import Targets


@dataclass(frozen=True)
class PooledDraws(Draws):
    """As plain ``Draws`` they describe the other coefficients."""

    is_noise_normal: bool = False  # it moves with the levels
    effects: Array = field(kw_only=True)  # (effect, draw)
    level_scales: Array = field(kw_only=True)  # (sd, draw)
    partials: Array = field(kw_only=True)  # (pair, draw): the partial correlations

    def first_chains(self, chains: int) -> "PooledDraws":
        plain = super().first_chains(chains)
        kept = slice(len(plain.sigma))
        own = {
            name: getattr(self, name)[:, kept] for name in ("effects", "level_scales", "partials")
        }
        return replace(PooledDraws(**vars(plain), **own), is_noise_normal=False)

    def with_levels(
        self, targets: Targets, seen: RandomDesign, unseen: RandomDesign | None, seed: int
    ) -> tuple[Draws, Targets]:
        """Draws and targets whose θ goes on to the effects that these rows have.

        Those of ``unseen`` levels are drawn from the prior.
        """
        Z, new = seen.matrix, self.effects[:0]
        used = np.unique(Z.indices)
        parts = [sparse.csr_array(targets.loading), Z[:, used]]
        if unseen:
            z = stream(seed, "new pooled levels").standard_normal((unseen.count, len(self.sigma)))
            new = unseen.effects(z, self.level_scales, self.partials)
            parts.append(unseen.matrix)
        loading: Any = sparse.hstack(parts, format="csr")
        if 4 * loading.nnz > loading.shape[0] * loading.shape[1]:  # as a smooth's basis makes it
            loading = loading.toarray()
        theta = np.vstack([self.theta, self.effects[used], new])
        return replace(self, theta=theta), replace(targets, loading=loading)


def pooled_fields(values: Callable[[str], Array], names: Container[str]) -> dict[str, Any]:
    """From the PyMC model's variables. ``values`` gives one, with a column for each draw."""
    sds = values("pooled_tau")
    partials = values("pooled_partial") if "pooled_partial" in names else sds[:0]
    return {"effects": values("pooled"), "level_scales": sds, "partials": partials}
