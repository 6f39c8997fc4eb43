"""Each cluster's rows of [Z, leftover], cut to at most k + 1 rows with the same cross-products.

CR2 depends on a cluster only through those cross-products, so it needs no larger matrix.
"""

from functools import partial

import numpy as np
from scipy.linalg import lapack

from bayesridge.frequentist.intervals.row_basis import RowBasis
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import run
from bayesridge.linear.rows import Rows

_BATCH = 250_000  # numbers
_SHORT = 40  # rows; clusters up to this size are shortened many at a time


def cluster_rows(rows: Rows, basis: RowBasis) -> list[Array]:
    """Batches of shape (clusters, rows, k + 1), each of clusters with equally many rows."""
    assert rows.clusters is not None
    labels, width = rows.clusters[:, 0], basis.mapping.shape[1]
    order = np.argsort(labels, kind="stable")
    starts = np.r_[0, 1 + np.flatnonzero(np.diff(labels[order]))]
    sizes = np.diff(np.r_[starts, len(order)])
    kept = np.minimum(sizes, (most := max(width, _SHORT)) + 1)

    def batch(members: Array) -> Array:
        if (size := kept[members[0]]) > most:
            positions = (order[starts[g] : starts[g] + sizes[g]] for g in members)
            return np.stack(list(map(partial(_shortened, rows, basis), positions)))
        together = order[(starts[members, None] + np.arange(size)).ravel()]
        stack = basis(rows[together]).reshape(len(members), size, width)
        return stack if size <= width else np.asarray(np.linalg.qr(stack, "r"))

    batches = []
    for size in np.unique(kept):
        members = np.flatnonzero(kept == size)
        batches += [members[part] for part in slices(len(members), _BATCH / (size * width))]
    return run(batch, batches)


def _shortened(rows: Rows, basis: RowBasis, positions: Array) -> Array:
    """A square root of the cross-products. Z is orthonormal, so forming them costs no digits."""
    gram = np.zeros((basis.mapping.shape[1],) * 2)
    for part in slices(len(positions), max(100_000 / rows.X.shape[1], 256)):
        mapped = basis(rows[positions[part]])
        gram += mapped.T @ mapped
    lengths = np.sqrt(np.diag(gram))
    lengths[lengths == 0] = 1
    triangle, pivots, rank, _ = lapack.dpstrf(gram / np.outer(lengths, lengths))
    triangle[rank:] = 0
    return np.triu(triangle)[:, np.argsort(pivots)] * lengths
