"""Which unpenalized columns the penalized ones predict well.

Shrinking a confounder leaves part of its effect in the slope of the column that it predicts. In
the rotated rows of ``linear/working.py``, a free column's own direction x is one row c of the
penalized columns, on top of A. So both tests below need only c and A's spectrum.
"""

import numpy as np
from scipy import special

from bayesridge.ground.arrays import Array, row_squares
from bayesridge.inputs.dataset import Dataset

_WELL = 0.3  # of the column's variance
_EVIDENCE = 5.0  # a log likelihood ratio that chance reaches in under 0.1% of samples
_CHANCE = 1e-3


def well_predicted(data: Dataset) -> Array:
    """The user's unpenalized columns that many small slopes, or one large one, predict."""
    data = data.unstacked
    design = data.design
    if design.is_sparse or not (len(design.free) and design.norms.any()):
        return design.free[:0]
    own = data.coefficients[1 + design.free].free
    c = (own / np.sqrt(row_squares(own))[:, None]) @ design.C / design.lengths
    spectrum, dof = design.balanced, design.dof

    # Many small slopes: the marginal likelihood of a ridge regression of x, at its best λ.
    lams, seen = np.geomspace(1e-4, 1e2 * c.shape[1], 60), (c @ spectrum.V) ** 2
    unseen = np.maximum(row_squares(c) - seen.sum(axis=1), 0)
    odds = seen @ (1 / (spectrum.d[:, None] + lams)) + unseen[:, None] / lams
    evidence = (dof * np.log1p(odds) - np.log1p(spectrum.d[:, None] / lams).sum(axis=0)) / 2
    best = odds[np.arange(len(c)), evidence.argmax(axis=1)]
    dense = (evidence.max(axis=1) > _EVIDENCE) & (best / (1 + best) > _WELL)

    # One large slope, which among many columns the first test can miss.
    largest = (c**2).max(axis=1)
    p = 2 * special.stdtr(dof, -np.sqrt(dof * largest)) * c.shape[1]
    single = (p < _CHANCE) & (largest / (1 + largest) > _WELL / (2 if design.is_wide else 1))
    return design.free[
        (dense | single) & ~np.isin(data.terms.named(design.free), data.terms.layout.lines)
    ]
