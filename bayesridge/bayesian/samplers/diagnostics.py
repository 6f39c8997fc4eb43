"""Rank-normalized split R-hat and bulk ESS (Vehtari et al. 2021), for many variables at once.

ArviZ computes the same one variable at a time, which on wide data takes longer than the sampling.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy
from scipy import special

from bayesridge.bayesian.draws import Draws
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import run
from bayesridge.linear.targets import Targets

MOST_R_HAT = 1.01
SPLIT_R_HAT = 1.1  # more than Monte Carlo noise gives, unless the chains are very short
LEAST_ESS = 400
_FIRST_LAGS = 16


@dataclass(frozen=True)
class Diagnostics:
    """The worst case over the coefficients, σ, τ and the dispersion."""

    r_hat: float
    r_hat_of: str  # the name of the variable with that R-hat
    ess: float  # the effective sample size
    ess_of: str
    divergences: int | None  # None for a sampler that cannot diverge
    sigma_modes: tuple[float, ...]  # the lowest and highest chain's median, if they disagree
    split: tuple[str, ...] = ()  # where the chains plainly disagree; only a warning reads it

    @property
    def shortfall(self) -> float:
        """About how many times as long the chains must be to pass; at most 1 if they do."""
        return max(LEAST_ESS / max(self.ess, 1), (self.r_hat - 1) / (MOST_R_HAT - 1))


def diagnose(draws: Draws, every_chain: Draws, targets: Targets, names: list[str]) -> Diagnostics:
    """``every_chain`` may hold one chain more than the user keeps."""

    def measure(part: slice | Array) -> Array:
        values = draws.of(targets[part]) if isinstance(part, slice) else part[None]
        return convergence(values.reshape(len(values), draws.chains, -1))

    scales = {"sigma": draws.sigma, "tau": draws.tau, "dispersion": draws.dispersion}
    varying = {name: x for name, x in scales.items() if x is not None and np.ptp(x) > 0}
    blocks: list[slice | Array] = [*slices(len(targets), 2e5 / len(draws.sigma)), *varying.values()]
    parts, names = run(measure, blocks), [*names, *varying]
    r_hat, ess = np.nan_to_num(np.hstack(parts), nan=np.inf)
    diverging = draws.stats.get("diverging")
    return Diagnostics(
        r_hat=float(r_hat.max()),
        r_hat_of=names[r_hat.argmax()],
        split=tuple(names[j] for j in np.flatnonzero(r_hat > SPLIT_R_HAT)),
        ess=float(ess.min()),
        ess_of=names[ess.argmin()],
        divergences=None if diverging is None else int(diverging.sum()),
        sigma_modes=sigma_modes(every_chain),
    )


def sigma_modes(draws: Draws) -> tuple[float, ...]:
    """The lowest and highest chain's median σ, if each lies outside most of the other's draws."""
    low, median, high = np.quantile(
        draws.sigma.reshape(draws.chains, -1), [0.01, 0.5, 0.99], axis=1
    )
    lowest, highest = median.argmin(), median.argmax()
    apart = median[lowest] < low[highest] and median[highest] > high[lowest]
    long_enough = len(draws.sigma) >= 50 * draws.chains
    return (float(median[lowest]), float(median[highest])) if apart and long_enough else ()


def convergence(values: Array) -> Array:
    """R-hat and bulk ESS of an array shaped (variable, chain, draw)."""
    half = values.shape[2] // 2
    split = np.concatenate([values[:, :, :half], values[:, :, -half:]], axis=1)
    bulk, tail = (z.reshape(split.shape) for z in _normal_scores(split.reshape(len(split), -1)))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.array([np.maximum(_r_hat(bulk), _r_hat(tail)), _ess(bulk)])


def _normal_scores(flat: Array) -> tuple[Array, Array]:
    """The normal quantile of each value's rank in its row, and of its rank from the median."""
    count, (order, rows) = flat.shape[1], _sorted(flat)
    bulk, tail, quantiles = np.empty_like(flat), np.empty_like(flat), _quantiles(count)
    for row, (places, ordered) in enumerate(zip(order, rows, strict=True)):
        median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
        # The distances fall and then rise, and a stable sort merges two such runs in one pass.
        outward = np.abs(ordered - median).argsort(kind="stable")
        bulk[row][places] = quantiles
        tail[row][places.take(outward)] = quantiles
    return bulk, tail


def _sorted(flat: Array) -> tuple[Array, Array]:
    """Each row's order, and its values less their mean in that order, to about ten digits.

    Each value carries its position in its last bits. Sorting those is several times faster than
    ``argsort``.
    """
    count = flat.shape[1]
    values, last = flat - flat.mean(axis=1, keepdims=True), (1 << count.bit_length()) - 1
    values[~np.isfinite(values[:, 0])] = 0  # a row with a NaN has no order, and shows as unmixed
    bits = values.view(np.int64)
    bits &= ~last
    bits |= np.arange(count)
    values.sort(axis=1)
    return bits & last, values


@lru_cache(maxsize=1)
def _quantiles(count: int) -> Array:
    return special.ndtri((np.arange(1, count + 1) - 3 / 8) / (count + 1 / 4))


def _r_hat(z: Array) -> Array:
    """``z`` holds normal scores, shaped (variable, chain, draw)."""
    within = z.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(1 - 1 / z.shape[2] + z.mean(axis=2).var(axis=1, ddof=1) / within)


def _ess(z: Array, lags: int = _FIRST_LAGS) -> Array:
    """Geyer's initial monotone sequence over pairs of autocorrelations.

    It ends at the first pair below 0, so the later lags are found only where they are needed.
    """
    chains, length = z.shape[1:]
    means = z.mean(axis=2, keepdims=True)
    covariance = _autocovariance(z - means, lags := min(lags, length))
    total = covariance[:, :1] + means.var(axis=1, ddof=1)
    correlation = 1 - (covariance[:, :1] * length / (length - 1) - covariance) / total
    correlation[:, 0] = 1
    even = correlation[:, : lags - lags % 2 : 2]
    pairs = np.minimum.accumulate(even + correlation[:, 1::2], axis=1)
    next_even = np.take_along_axis(
        np.pad(even, ((0, 0), (0, 1))), (pairs > 0).sum(axis=1)[:, None], 1
    )
    time = 2 * np.maximum(pairs, 0).sum(axis=1) - 1 + np.maximum(next_even[:, 0], 0)
    ess = chains * length / np.maximum(time, 1 / np.log10(chains * length))
    if lags < length and (unfinished := pairs[:, -1] > 0).any():
        ess[unfinished] = _ess(z[unfinished], 4 * lags if lags < 4 * _FIRST_LAGS else length)
    return ess


def _autocovariance(centred: Array, lags: int) -> Array:
    """At the first so many lags, averaged over the chains."""
    length = centred.shape[2]
    if lags < length:
        sums = [np.vecdot(centred[..., k:], centred[..., : length - k]) for k in range(lags)]
        return np.mean(sums, axis=2).T / length
    size = scipy.fft.next_fast_len(2 * length, real=True)
    waves = scipy.fft.rfft(centred, size)
    return scipy.fft.irfft((waves.real**2 + waves.imag**2).mean(axis=1), size)[:, :length] / length
