"""The Bayesian view on its own: the PyMC models, and a model's mode."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from bayesridge.api.options import DataOptions, options_of, penalized_data
from bayesridge.bayesian.hyperpriors import require_proper
from bayesridge.bayesian.priors.base import fitted_to
from bayesridge.comparison.posterior import BayesianModel
from bayesridge.comparison.summaries import term_index
from bayesridge.ground.arguments import optional_positive, positive
from bayesridge.ground.messages import listed
from bayesridge.ground.parallel import computing


def build_model(
    X: Any,
    y: Any,
    tau: float | str,
    *,
    penalty: str = "ridge",
    sigma: float | None = None,
    l1_ratio: float | None = None,
    column_groups: Any = None,
    prior: str | None = None,
    expected_nonzero: float | None = None,
    **options: Unpack[DataOptions],
) -> Any:
    """The PyMC model whose mode is a penalty's estimate, with a flat prior on the intercept.

    Parameters
    ----------
    X, y, penalty, l1_ratio, column_groups, prior, expected_nonzero, **options
        As in :func:`compare`.
    tau : float or "infer"
    sigma : float, optional
        The noise sd, if known. Otherwise σ ~ HalfStudentT(4, sd(y)).

    Returns
    -------
    pymc.Model
        With ``beta`` (dimension ``feature``), ``intercept``, and ``sigma`` and ``tau`` if unknown.

    Examples
    --------
    >>> model = build_model([0, 1, 2, 3], [1, 3, 5, 7], tau=1, sigma=2**0.5, penalty="elastic_net")
    >>> posterior_mode(model).round(8).tolist()
    [1.5]
    """
    given = options_of(locals()).standardizing(tau)
    scale, sigma, likelihood = given.known_tau, given.known_sigma, given.response.likelihood
    if tau is None:
        raise TypeError('tau must be a number above 0 or "infer", not None.')
    with computing():
        data = penalized_data(given)
        if sigma is None:
            require_proper(data.problem)
        chosen = fitted_to(given.pair.prior, data.problem, sigma)
        return BayesianModel(data, likelihood, chosen, scale, sigma).build(settable=True)


def ridge_model(
    X: Any, y: Any, tau: float | str, *, sigma: float | None = None, **options: Unpack[DataOptions]
) -> Any:
    """The PyMC model y ~ Normal(α + Xβ, σ), βⱼ ~ Normal(0, τ), with a flat prior on α.

    It is :func:`build_model` with ``penalty="ridge"``.

    Examples
    --------
    >>> model = ridge_model([0, 1, 2, 3], [1, 3, 4, 7], tau=1)
    >>> sorted(variable.name for variable in model.free_RVs)
    ['beta', 'intercept', 'sigma']
    """
    return build_model(X, y, tau, penalty="ridge", sigma=sigma, **options)


def lasso_model(
    X: Any, y: Any, tau: float | str, *, sigma: float | None = None, **options: Unpack[DataOptions]
) -> Any:
    """As :func:`ridge_model`, with βⱼ ~ Laplace(0, scale τ).

    Examples
    --------
    >>> lasso_model([0, 1, 2, 3], [1, 3, 4, 7], tau=1, sigma=1).coords["feature"]
    ('x0',)
    """
    return build_model(X, y, tau, penalty="lasso", sigma=sigma, **options)


def posterior_mode(
    model: Any,
    *,
    sigma: float | None = None,
    tau: float | None = None,
    dispersion: float | None = None,
    pooled_tau: Any = None,
    pooled_partial: Any = None,
) -> pd.Series:
    """The slopes at which a PyMC model's own log-density is highest, given its scales.

    Parameters
    ----------
    model : pymc.Model
        From :func:`build_model` and its short forms, or ``result.model``. It may have further
        smooth, concave terms.
    sigma, tau, dispersion : float, optional
        Each is needed if, and only if, the model leaves it free.
    pooled_tau : float or list of float, optional
        The same for the sds of the pooled factors and the smooths, along the model's ``factor``.
    pooled_partial : float or list of float, optional
        The same for the correlations of random slopes, along the model's ``pair``.

    Raises
    ------
    ValueError
        If the model has a term or variable for which the search cannot vouch.

    Examples
    --------
    >>> model = ridge_model([0, 1, 2, 3], [1, 3, 5, 7], tau=1, sigma=5**0.5)
    >>> posterior_mode(model).round(8).tolist()
    [1.0]
    """
    from bayesridge.bayesian.mode.search import find_mode

    scales = {"sigma": sigma, "tau": tau, "dispersion": dispersion}
    given: dict[str, Any] = {k: optional_positive(k, v) for k, v in scales.items()}
    if pooled_tau is not None:
        sds = np.ravel(pooled_tau).tolist()
        given["pooled_tau"] = np.array([positive("pooled_tau", sd, or_zero=True) for sd in sds])
    if pooled_partial is not None:
        given["pooled_partial"] = np.ravel(pooled_partial).astype(float)
        if not (np.abs(given["pooled_partial"]) <= 1).all():
            raise ValueError(f"pooled_partial must lie from -1 to 1, not {pooled_partial!r}.")
    for name, dim in (("pooled_tau", "factor"), ("pooled_partial", "pair")):
        labels = getattr(model, "coords", {}).get(dim)
        if name in given and labels and len(given[name]) != len(labels):
            raise ValueError(f"{name} needs one value for each of {listed(labels)}.")
    with computing():
        slopes = find_mode(model, **given).slopes
    dims = model.named_vars_to_dims.get("beta") or [None]
    names = model.coords.get(dims[0]) or [f"x{j}" for j in range(len(slopes))]
    return pd.Series(slopes, index=term_index(list(names)), name="mode")
