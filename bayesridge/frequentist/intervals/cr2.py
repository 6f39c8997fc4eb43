"""CR2 and its degrees of freedom (Bell and McCaffrey 2002; Pustejovsky and Tipton 2018).

Were the noise independent with variance 1, the residuals would have covariance I − LLᵀ. CR2
multiplies cluster g's by (I − L_g·L_gᵀ)^(−½), which makes the sandwich unbiased in that case. The
degrees of freedom match its variance in that case to a χ²'s, or jointly to a Wishart's.

For weights w, let a_g be the adjusted Z_g·w, and b_g = L_gᵀa_g. The clusters' scores then have the
covariances Ω_gh = [g = h]·a_gᵀa_g − b_gᵀb_h.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.intervals.errors import LEAST_SLACK
from bayesridge.frequentist.intervals.meat import Meat
from bayesridge.frequentist.intervals.row_basis import LinearFit
from bayesridge.ground.arrays import EPS, Array, slices
from bayesridge.ground.limits import require_memory
from bayesridge.ground.parallel import run

_SMALL = 0.05  # up to this leverage, a power series is quicker than eigenvectors
_MOST_PAIRS = 2500  # of coefficients


class Adjusted(NamedTuple):
    """A batch of clusters. Z and L have the shape (clusters, rows, columns)."""

    Z: Array  # adjusted
    L: Array
    meat: Array
    blind: Array


@dataclass(frozen=True)
class AdjustedMeat(Meat):
    batches: list[Adjusted] = field(default_factory=list)

    def dfs(self, weights: Array) -> Array:
        """(tr Ω)²/‖Ω‖² for each target."""
        numbers = self.clusters[0] * len(self.matrix)
        if len(self.matrix) ** 2 < min(self.clusters[0], len(weights), _MOST_PAIRS):
            return self._quartic_dfs(weights)
        parts = [weights[part] for part in slices(len(weights), 5e5 / numbers)]
        return np.concatenate(
            [np.zeros(0), *run(self._dfs, parts, "Degrees of freedom" if parts[1:] else None)]
        )

    def _quartic_dfs(self, weights: Array) -> Array:
        """Both sums are polynomials in w, whose coefficients take one pass over the clusters."""
        k = len(self.matrix)
        b = np.concatenate([_transposed(x.L) @ x.Z for x in self.batches])
        own = np.concatenate([_transposed(x.Z) @ x.Z for x in self.batches]).reshape(len(b), -1)
        shared, flat = (_transposed(b) @ b).reshape(len(b), -1), b.reshape(len(b), -1)
        gram = (flat.T @ flat).reshape(-1, k, b.shape[1], k).swapaxes(1, 2).reshape(-1, k * k)
        form = own.T @ (own - 2 * shared) + gram.T @ gram
        found = np.empty(len(weights))
        for part in slices(len(weights), 1e6 / k**2):
            pairs = (weights[part, :, None] * weights[part, None]).reshape(-1, k * k)
            with np.errstate(invalid="ignore"):
                found[part] = (pairs @ (own - shared).sum(axis=0)) ** 2 / np.vecdot(
                    pairs @ form, pairs
                )
        return np.fmax(found, 1)

    def _dfs(self, weights: Array) -> Array:
        own_parts, b_parts = [], []
        for batch in self.batches:
            a = batch.Z @ weights.T
            own_parts.append((a * a).sum(axis=1))
            b_parts.append(_transposed(batch.L) @ a)
        b = np.ascontiguousarray(np.concatenate(b_parts).transpose(2, 0, 1))  # target, g, column
        shared = (b * b).sum(axis=2)
        diagonal = np.concatenate(own_parts).T - shared
        gram = b @ _transposed(b) if b.shape[1] < b.shape[2] else _transposed(b) @ b
        off_diagonal = (gram * gram).sum(axis=(1, 2)) - (shared**2).sum(axis=1)
        squares = (diagonal**2).sum(axis=1) + np.maximum(off_diagonal, 0)
        with np.errstate(invalid="ignore"):  # a target with no weights has no variance to estimate
            return np.fmax(diagonal.sum(axis=1) ** 2 / squares, 1)

    def joint_df(self, weights: Array) -> tuple[float, float]:
        """Hotelling's T² with η degrees of freedom, which clubSandwich calls HTZ."""
        q, count, columns = len(weights), self.clusters[0], self.batches[0].L.shape[2]
        numbers = 3 * (q * min(count, columns)) ** 2 + 3 * count * q * (q + columns)
        require_memory(numbers, f"A CR2 test of {q:,} terms", 'Test fewer, or pass errors="CR1".')
        a = [batch.Z @ weights.T for batch in self.batches]
        own = np.concatenate([_transposed(part) @ part for part in a])
        b = np.concatenate([_transposed(x.L) @ y for x, y in zip(self.batches, a, strict=True)])

        # Rescale the targets, so that the sandwich has the identity as its expectation.
        values, vectors = np.linalg.eigh((own - _transposed(b) @ b).sum(axis=0))
        scale = vectors / np.sqrt(values)
        own, b = scale.T @ own @ scale, b @ scale
        shared = _transposed(b) @ b

        # The variances of its entries add up to Σ tr(Ω_gh²) + (tr Ω_gh)², over all g and h.
        axis = int(count < columns)  # summing over the longer one first gives the same total
        pairs = np.tensordot(b, b, (axis, axis))
        variance = np.einsum("isjt,itjs->", pairs, pairs)
        variance += (np.einsum("isjs->ij", pairs) ** 2).sum() if axis else (pairs**2).sum()
        own_trace, shared_trace = np.einsum("gss->g", own), np.einsum("gss->g", shared)
        variance += (own * (own - 2 * shared)).sum() + own_trace @ (own_trace - 2 * shared_trace)
        eta = q * (q + 1) / variance
        return float(eta - q + 1), float((eta - q + 1) / eta)


def cr2(batches: list[Array], fit: LinearFit) -> AdjustedMeat:
    """``batches`` come from ``cluster_rows``."""
    # The residuals' covariance is (I − H)², where the hat matrix H may not be a projection.
    root = fit.directions * np.sqrt(fit.shares * (2 - fit.shares))
    adjusted = run(
        partial(_adjust, root, fit.residual),
        batches,
        "Adjusting the clusters" if batches[1:] else None,
    )
    count = sum(map(len, batches))
    matrix, blind = sum(one.meat for one in adjusted), np.vstack([one.blind for one in adjusted])
    return AdjustedMeat(np.asarray(matrix), blind, count - 1, (count,), adjusted)


def _adjust(root: Array, residual: Array, batch: Array) -> Adjusted:
    L = batch[:, :, :-1] @ root
    hat = L @ _transposed(L)
    if (bound := np.linalg.norm(hat, axis=(1, 2)).max()) < _SMALL:
        Z = plain = batch[:, :, :-1]
        for i in range(int(np.log(EPS) / np.log(max(bound, EPS))), 0, -1):  # Horner's rule
            Z = hat @ Z
            Z *= 1 - 0.5 / i
            Z += plain
        scores = np.einsum("gij,gi->gj", Z, batch @ residual)
        return Adjusted(Z, L, scores.T @ scores, scores[:0])
    leverage, vectors = np.linalg.eigh(hat)
    turned, seen = _transposed(vectors) @ batch, 1 - leverage > LEAST_SLACK
    Z = turned[:, :, :-1] * (seen / np.sqrt(np.maximum(1 - leverage, LEAST_SLACK)))[:, :, None]
    scores = np.einsum("gij,gi->gj", Z, turned @ residual)
    return Adjusted(Z, _transposed(vectors) @ L, scores.T @ scores, turned[~seen][:, :-1])


def _transposed(stack: Array) -> Array:
    return stack.swapaxes(1, 2)
