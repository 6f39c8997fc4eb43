"""Whether the data speak against the few nonzero coefficients that debiasing assumes."""

import numpy as np
from scipy.linalg import null_space

from bayesridge.frequentist.intervals.forward import Selection
from bayesridge.frequentist.intervals.nodewise import Nodewise

_DENSE = 5.41  # the 1% point of a likelihood ratio test whose null is on the boundary


def doubt(nodewise: Nodewise, start: Selection, sigma: float | None) -> str | None:
    """How they do, if they do. ``sigma`` is None unless it is known."""
    design, k = nodewise.design, len(start.chosen)
    if k > max(design.dof / np.log(max(len(design.penalized), 2)) / 1.5, 2):
        return f"{k} columns stand out, which is many for {design.n:,} rows"
    if _dense_evidence(nodewise, start, sigma) > _DENSE:
        return "many small effects remain in the residual"
    return None


def _dense_evidence(nodewise: Nodewise, start: Selection, sigma: float | None) -> float:
    """Twice the log likelihood ratio for a Gaussian spread of effects over all the columns."""
    columns = nodewise.columns
    rest = null_space(start.Q.T) if len(start.chosen) else np.eye(len(start.residual))
    d, U = np.linalg.eigh(rest.T @ (columns.T @ columns) @ rest)
    squares = (U.T @ (rest.T @ start.residual)) ** 2
    if not (squares.any() and d[-1] > 0):
        return 0.0
    inflation = 1 + np.outer(np.r_[0, np.geomspace(1e-3, 1e3, 40)], np.maximum(d, 0) / d.mean())
    fit = (squares / inflation).sum(axis=1)
    dof = nodewise.design.dof - len(start.chosen)
    misfit = fit / sigma**2 if sigma else dof * np.log(fit)
    deviance = misfit + np.log(inflation).sum(axis=1)
    return float(deviance[0] - deviance.min())
