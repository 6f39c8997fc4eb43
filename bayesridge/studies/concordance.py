"""Harrell's concordance, of which the AUC is a case, without listing the pairs.

Rows i and j can be compared if i has an event while j is at risk and has none. They agree with the
scores if i's is the higher, and by a half if the scores are tied.
"""

import numpy as np

from bayesridge.ground.arrays import Array


def pair_totals(start: Array, stop: Array, event: Array, score: Array, w: Array) -> Array:
    """(2, row): the weight of each row's pairs that agree, and of all its pairs."""
    ranks = np.unique(np.r_[start, stop], return_inverse=True)[1].reshape(2, -1)
    entry, leaving, last = (
        2 * ranks[0] + 1,
        2 * ranks[1] + 1 - event.astype(int),
        2 * ranks.max() + 1,
    )
    score = np.unique(score, return_inverse=True)[1]
    ends, top = np.r_[leaving, entry], score.max()

    def shares(a: Array, b: Array, weights: Array, own_a: Array, own_b: Array) -> Array:
        bounds = np.array([own_a, own_a + 1, np.full(len(own_a), top + 1)])
        lower, up_to, every = _weight_below(a, b, weights, bounds, own_b)
        return np.array([(lower + up_to) / 2, every])

    first = event * shares(np.tile(score, 2), last - ends, np.r_[w, -w], score, last - leaving)
    second = shares(top - score, leaving, w * event, np.tile(top - score, 2), ends)
    return w * (first + np.subtract(*np.split(second, 2, axis=1)))


def _weight_below(a: Array, b: Array, w: Array, a_bounds: Array, b_bounds: Array) -> Array:
    """Of the points under each pair of bounds. A lower b first differs from its bound at a 1."""
    found, size = np.zeros(a_bounds.shape), a_bounds.max() + 1
    for bit in range(int(b_bounds.max()).bit_length()):
        keys = (b >> bit) * size + a
        order, is_one = np.argsort(keys), (b_bounds >> bit) % 2 == 1
        keys, totals = keys[order], np.r_[0, np.cumsum(w[order])]
        floor = ((b_bounds[is_one] >> bit) - 1) * size
        found[:, is_one] += (
            totals[np.searchsorted(keys, floor + a_bounds[:, is_one])]
            - totals[np.searchsorted(keys, floor)]
        )
    return found
