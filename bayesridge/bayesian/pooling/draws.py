"""Posterior draws that have pooled levels too."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.samplers import mixture
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import run
from bayesridge.ground.seeds import stream
from bayesridge.linear.targets import Targets


@dataclass(frozen=True)
class PooledDraws(Draws):
    """As plain ``Draws`` they describe the other coefficients."""

    effects: Array = field(kw_only=True)  # (level, draw)
    level_scales: Array = field(kw_only=True)  # (factor, draw)

    def first_chains(self, chains: int) -> "PooledDraws":
        plain = super().first_chains(chains)
        kept = slice(len(plain.sigma))
        effects, scales = self.effects[:, kept], self.level_scales[:, kept]
        return PooledDraws(**vars(plain), effects=effects, level_scales=scales)

    def predictive(self, targets: Targets, level: float, weights: Array) -> tuple[Array, Array]:
        """The free columns' noise moves with the levels, so it cannot be integrated out here."""
        even = np.full(len(self.sigma), 1 / len(self.sigma))

        def limits(part: slice) -> Array:
            sds = np.outer(weights[part] ** -0.5, self.sigma)
            return np.array(mixture.interval(self.of(targets[part]), sds, even, level))

        parts = run(limits, slices(len(targets), 2e5 / len(even)), "Predicting")
        low, high = np.hstack([np.empty((2, 0)), *parts])
        return low, high

    def with_levels(
        self, targets: Targets, codes: Array, strangers: Array, seed: int
    ) -> tuple[Draws, Targets]:
        """Draws and targets whose θ goes on to the effects of these rows' levels.

        ``codes`` has a row for each factor. Codes past the fitted levels stand for new ones, of
        the factors ``strangers``, and their effects are drawn from the prior.
        """
        scales = self.level_scales[strangers]
        new = scales * stream(seed, "new pooled levels").standard_normal(scales.shape)
        used, positions = np.unique(codes, return_inverse=True)
        seen = used[used < len(self.effects)]
        rows = np.tile(np.arange(len(targets)), len(codes))
        Z = sparse.csr_array(
            (np.ones(len(rows)), (rows, positions.ravel())), (len(targets), len(used))
        )
        loading = sparse.hstack([sparse.csr_array(targets.loading), Z], format="csr")
        theta = np.vstack([self.theta, self.effects[seen], new])
        return replace(self, theta=theta), replace(targets, loading=loading)
