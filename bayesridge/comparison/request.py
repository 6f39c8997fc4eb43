"""What the caller asked for, once it is checked, and what the data make of it."""

from dataclasses import dataclass, replace
from math import nan
from typing import Any

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.comparison.pairs import FamilyPair, Pair, read_pair
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.tuning.criteria import FOLDED, is_tall
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows

_SPARSE_REFITS = 200
_MANY_LEVELS = 10_000


@dataclass(frozen=True)
class Request:
    pair: Pair
    family: FamilyPair

    tau: float | None
    infer: bool  # whether the estimate's τ is the posterior's median
    learns_tau: bool  # whether the posterior averages over τ
    lam: float | None
    criterion: str | None  # picks λ; under ``infer``, only the one that is shown beside it
    by_default: bool  # whether the criterion is ours and not the caller's
    cv: Any
    sigma: float | None  # 1 in a family without one

    level: float
    confidence: str | None
    errors: Errors | None  # those that errors or clusters ask for
    errors_given: str | None  # as the caller typed it
    refits: int
    sampler: str
    chains: ChainSettings
    until_converged: bool  # whether the chains go on until their diagnostics pass

    @property
    def folded(self) -> bool:
        """Whether the criterion is K-fold cross-validation."""
        return self.criterion in FOLDED

    @property
    def has_sigma(self) -> bool:
        return self.family.family.has_sigma

    @property
    def is_quadratic(self) -> bool:
        """Whether the loss is a sum of squares, which the rows' cross-products determine."""
        return self.family.family.is_quadratic

    @property
    def from_lam(self) -> bool:
        """Whether λ comes first, given or chosen, rather than from τ."""
        chosen = self.criterion is not None and not self.infer
        return self.lam is not None or chosen or not self.pair.is_tied


def suited(data: Dataset, request: Request) -> tuple[Dataset, Request]:
    """The defaults that depend on the terms: on pooled factors, and on whether any is penalized."""
    if not len(data.design.penalized):
        if data.observations.pooling:
            return data, _fewer_draws(data, _plain_mixed_model(data, request))
        if request.is_quadratic:
            return _least_squares(data, request)
    require_penalized(data)
    request = _for_descent(data, request)
    pooling, design = data.observations.pooling, data.design
    if request.by_default and request.criterion == "loo":
        if pooling:
            is_local = request.is_quadratic or (
                design.dof > 10 * len(design.penalized) and pooling.factors
            )
            request = replace(request, criterion="log_evidence" if is_local else "cv")
        elif is_tall(design) and not request.is_quadratic:
            request = replace(request, criterion="log_evidence")
    # Under a coupled likelihood each fit with random terms is dense, and folds would take minutes.
    is_dense = data.observations.pooling and request.family.family.is_coupled
    is_dense = is_dense and not data.observations.clustered and not data.design.is_wide
    if (_has_rival_slopes(data) or is_dense) and request.by_default and request.criterion == "cv":
        request = replace(request, criterion="aic")
    return data, _fewer_draws(data, request)


def _for_descent(data: Dataset, request: Request) -> Request:
    """Bounds and sparse designs have no closed forms. With bounds, most models need NUTS."""
    if (pair := request.pair.suited_to(data)) is request.pair:
        return request
    is_compiled = request.is_quadratic or not isinstance(data.observations.rows, Rows)
    return replace(
        request,
        pair=pair,
        criterion="cv" if request.by_default and request.criterion == "loo" else request.criterion,
        sampler=request.sampler if is_compiled and not data.observations.pooling else "nuts",
        refits=min(request.refits, _SPARSE_REFITS) if data.design.is_sparse else request.refits,
    )


def _fewer_draws(data: Dataset, request: Request) -> Request:
    """By default, where every draw holds very many numbers."""
    pooling, chains = data.observations.pooling, request.chains
    is_huge = pooling and pooling.Z.count > _MANY_LEVELS
    if not (request.until_converged and (is_huge or data.design.is_sparse)):
        return request
    return replace(request, chains=replace(chains, draws=250 if is_huge else 500))


def _has_rival_slopes(data: Dataset) -> bool:
    """Whether held-out rows would say little of λ, where the marginal likelihood's AIC can.

    A level's own slope predicts its held-out rows as well with the average slope shrunk to 0.
    """
    observations, design = data.observations, data.design
    has_slopes = observations.pooling is not None and observations.pooling.has_slopes
    return has_slopes and not observations.clustered and design.dof > 2 * len(design.penalized)


def require_penalized(data: Dataset) -> None:
    if not len(data.design.penalized):
        raise ValueError(
            "No column is left to penalize. Penalize at least one, or use ols() or fit(X, y, 0), "
            "which take unpenalized= too."
        )


def _least_squares(data: Dataset, request: Request) -> tuple[Dataset, Request]:
    """Any penalty and any τ give the same answer, and ridge gives it exactly."""
    if request.sampler == "nuts":
        raise ValueError(
            'Every column is unpenalized, so the posterior is exact. Leave sampler="nuts" out.'
        )
    notice = "Every column is unpenalized, so no penalty, prior, tau or lam has any effect."
    plain = replace(request, pair=read_pair("ridge"), tau=1.0, lam=None, criterion=None)
    return replace(data, warnings=[*data.warnings, notice]), replace(
        plain, infer=False, learns_tau=False
    )


def _plain_mixed_model(data: Dataset, request: Request) -> Request:
    """Its λ and τ are NaN."""
    if not (len(data.design.fitted) or data.terms.fit_intercept):
        raise ValueError(
            "The model has pooled levels, but neither an intercept nor a column that varies. Keep "
            "the intercept, as in y ~ 1 + (1 | g)."
        )
    given = {
        "tau": request.tau or (request.infer and request.pair.is_tied),
        "prior": not request.pair.is_tied,
        "penalty": request.pair.penalty.name != read_pair("ridge").penalty.name,
        "lam, cv or groups": not request.by_default,
    }
    for name in (name for name in given if given[name]):
        raise ValueError(
            f"Every column is unpenalized, so this is the plain mixed model, and {name} has "
            "nothing to act on: pooled factors and smooths learn their own scales. Leave it out, "
            "or penalize a column."
        )
    return replace(request, lam=nan, criterion=None, learns_tau=False)
