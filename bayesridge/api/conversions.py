"""How λ, τ and σ are tied, and how other tools spell λ."""

from typing import Any

import numpy as np

from bayesridge.comparison.pairs import read_pair
from bayesridge.frequentist.penalties.base import Equivalent
from bayesridge.ground.arguments import option, positive, whole
from bayesridge.ground.messages import warn

TOOLS = ("sklearn", "glmnet", "statsmodels")


def lam_from_tau(
    *, tau: float, sigma: float, penalty: str = "ridge", l1_ratio: float | None = None
) -> float:
    """The λ whose estimate is the posterior mode.

    It is σ²/τ² for ridge, σ²/τ for the lasso and the group lasso, and σ²/(ρτ + (1 − ρ)τ²) for the
    elastic net. Outside the Gaussian family, pass ``sigma=1``.

    Parameters
    ----------
    tau : float
        The prior's scale: the sd of the Gaussian, or the scale of the Laplace.
    sigma : float
        The noise sd.
    penalty, l1_ratio
        As in :func:`compare`. ρ is ``l1_ratio``.

    Examples
    --------
    >>> lam_from_tau(tau=10, sigma=35)
    12.25
    """
    return read_pair(penalty, l1_ratio=l1_ratio).lam(positive("tau", tau), positive("sigma", sigma))


def tau_from_lam(
    *, lam: float, sigma: float, penalty: str = "ridge", l1_ratio: float | None = None
) -> float:
    """The prior scale that matches λ: the inverse of :func:`lam_from_tau`.

    Examples
    --------
    >>> tau_from_lam(lam=12.25, sigma=35)
    10.0
    """
    return read_pair(penalty, l1_ratio=l1_ratio).tau(positive("lam", lam), positive("sigma", sigma))


def lam_to(
    tool: str,
    lam: float,
    *,
    penalty: str = "ridge",
    l1_ratio: float | None = None,
    n: int | None = None,
    y: Any = None,
    weights: Any = None,
    penalty_factor: Any = None,
    fit_intercept: bool = True,
) -> float:
    """Another tool's penalty parameter for our λ.

    ===========  ======  =====  ==================
    tool         ridge   lasso  elastic net
    ===========  ======  =====  ==================
    sklearn      λ       λ/n    λ/n
    glmnet       λ·s/n   λ/n    λ(ρ + (1 − ρ)s)/n
    statsmodels  λ/n     λ/n    λ/n
    ===========  ======  =====  ==================

    s is sd(y), and ρ is ``l1_ratio``. glmnet divides y by s, which changes the elastic net's mix
    too: its ``alpha`` must be ρ/(ρ + (1 − ρ)s), and a warning gives that number.

    Parameters
    ----------
    tool : {"sklearn", "glmnet", "statsmodels"}
    lam : float
    penalty, l1_ratio
        As in :func:`compare`.
    n : int, optional
        The number of rows. Not needed when ``y`` or ``weights`` is given.
    y : array-like, optional
        The response. glmnet's ridge and elastic net need it, for sd(y) with divisor n.
    weights : array-like, optional
        Σw then takes the place of n.
    penalty_factor : array-like, optional
        For glmnet, which rescales the factors to mean 1: one per column, 0 where unpenalized.
    fit_intercept : bool
        Without an intercept, glmnet's sd(y) is a root mean square.

    Examples
    --------
    >>> lam_to("sklearn", 150, penalty="lasso", n=60)
    2.5
    """
    equivalent = read_pair(penalty, l1_ratio=l1_ratio).penalty.equivalent
    rate = _rate(tool, equivalent, n, y, weights, penalty_factor, fit_intercept)
    return positive("lam", lam, or_zero=True) * rate


def lam_from(
    tool: str,
    alpha: float,
    *,
    penalty: str = "ridge",
    l1_ratio: float | None = None,
    n: int | None = None,
    y: Any = None,
    weights: Any = None,
    penalty_factor: Any = None,
    fit_intercept: bool = True,
) -> float:
    """Our λ for another tool's ``alpha`` or ``lambda``: the inverse of :func:`lam_to`.

    Examples
    --------
    >>> lam_from("glmnet", 2.5, penalty="lasso", n=60)
    150.0
    """
    equivalent = read_pair(penalty, l1_ratio=l1_ratio).penalty.equivalent
    rate = _rate(tool, equivalent, n, y, weights, penalty_factor, fit_intercept)
    return positive("alpha", alpha, or_zero=True) / rate


def _rate(
    tool: str,
    equivalent: Equivalent | None,
    n: Any,
    y: Any,
    weights: Any,
    factors: Any,
    fit_intercept: bool,
) -> float:
    """The tool's parameter per unit of λ."""
    option("tool", tool, TOOLS)
    if equivalent is None:
        raise ValueError(f"{tool} does not have this penalty, so there is nothing to convert.")
    if factors is not None and tool != "glmnet":
        raise ValueError(f"penalty_factor changes only glmnet's lambda. Leave it out for {tool}.")
    if tool == "sklearn" and not equivalent.per_row:
        return 1.0
    y = None if y is None else _finite("y", y, -np.inf)
    weights = None if weights is None else _finite("weights", weights, 0)
    sizes = {len(values) for values in (y, weights) if values is not None}
    sizes |= set() if n is None else {whole("n", n, 1)}
    if len(sizes) != 1:
        raise ValueError(
            f"n, y and weights disagree on the number of rows: {sorted(sizes)}."
            if sizes
            else f"This penalty in {tool} depends on the number of rows. Pass n= or y=."
        )
    rate = 1 / (sizes.pop() if weights is None else weights.sum())
    if factors is not None:
        rate *= _finite("penalty_factor", factors, 0).mean()
    if tool == "glmnet" and (rho := equivalent.l1_ratio) < 1:
        if y is None:
            raise ValueError("glmnet's lambda for this penalty depends on sd(y). Pass y=.")
        centre = np.average(y, weights=weights) if fit_intercept else 0.0
        mix = rho + (1 - rho) * np.sqrt(np.average((y - centre) ** 2, weights=weights))
        rate *= mix
        if rho and abs(mix - 1) > 1e-12:
            warn(f"glmnet rescales y, so l1_ratio={rho:g} is its alpha={rho / mix:.12g}.")
    if not 0 < rate < np.inf:
        raise ValueError("y must vary, and weights and penalty_factor must not be all zero.")
    return float(rate)


def _finite(name: str, values: Any, least: float) -> Any:
    if isinstance(values, dict):
        raise TypeError(f"{name} must be a list here, with every value in it, not a dict.")
    array = np.asarray(values, dtype=float).ravel()
    if not (np.isfinite(array) & (array >= least)).all():
        raise ValueError(f"{name} must hold finite{'' if least else ', non-negative'} numbers.")
    return array
