"""The tables that pair the wings: each penalty with its prior, and each family with its likelihood.

No other module reads one of their names.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any, TypeVar

from bayesridge.bayesian.likelihoods import (
    binomial,
    cox,
    gamma,
    gaussian,
    multinomial,
    negative_binomial,
    ordinal,
    poisson,
)
from bayesridge.bayesian.likelihoods.base import Likelihood
from bayesridge.bayesian.priors.base import Prior, Tied
from bayesridge.bayesian.priors.elastic_net import ElasticNetPrior
from bayesridge.bayesian.priors.gaussian import Gaussian
from bayesridge.bayesian.priors.group_laplace import GroupLaplace
from bayesridge.bayesian.priors.horseshoe import Horseshoe
from bayesridge.bayesian.priors.laplace import Laplace
from bayesridge.bayesian.priors.truncated import Truncated
from bayesridge.frequentist.adaptive import Adaptive
from bayesridge.frequentist.families import gaussian as least_squares
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.binomial import Binomial
from bayesridge.frequentist.families.cox import Cox
from bayesridge.frequentist.families.gamma import Gamma
from bayesridge.frequentist.families.multinomial import Multinomial
from bayesridge.frequentist.families.negative_binomial import NegativeBinomial
from bayesridge.frequentist.families.ordinal import Ordinal
from bayesridge.frequentist.families.poisson import Poisson
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.penalties.elastic_net import ElasticNet
from bayesridge.frequentist.penalties.group_lasso import GroupLasso
from bayesridge.frequentist.penalties.iterative import Iterative
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.ground.arguments import flag, option, optional_positive, positive
from bayesridge.inputs.column_groups import read_column_groups
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.stacked import stacked
from bayesridge.linear.predictor import reference
from bayesridge.linear.stacking import ByClass, Cumulative, Stacking, Survival

Entry = TypeVar("Entry")


@dataclass(frozen=True)
class Pair:
    penalty: Penalty
    prior: Prior
    arguments: dict[str, Any] = field(default_factory=dict, compare=False)  # of ``read_pair``
    plug_in: Tied | None = None  # an adaptive penalty's prior, given the pilot's weights

    def suited_to(self, data: Dataset) -> "Pair":
        """With the solver and the prior for bounds or a sparse design, if the data have them."""
        if not (data.terms.bounds or data.design.is_sparse):
            return self
        prior: Any = (
            Truncated(self.prior)
            if data.terms.bounds and isinstance(self.prior, Tied)
            else self.prior
        )
        if isinstance(self.penalty, Adaptive):
            return replace(self, penalty=Adaptive(Iterative(self.penalty.inner)), prior=prior)
        return replace(self, penalty=Iterative(self.penalty), prior=prior)

    @property
    def is_separable(self) -> bool:
        """Whether the penalty is a sum over the slopes, as coordinate descent needs."""
        return not isinstance(self.penalty, GroupLasso)

    @property
    def is_tied(self) -> bool:
        """Whether the estimate is the prior's mode. If not, λ and τ are independent."""
        return isinstance(self.prior, Tied)

    def lam(self, tau: float, sigma: float) -> float:
        """The λ whose estimate is the posterior mode."""
        assert isinstance(self.prior, Tied)
        return float(sigma**2 / self.prior.tie(tau))

    def tau(self, lam: float, sigma: float) -> float:
        assert isinstance(self.prior, Tied)
        return float(self.prior.untie(sigma**2 / lam))


def _elastic_net(l1_ratio: Any = 0.5) -> Pair:
    """At its ends it is ridge or the lasso, and gets their solvers and samplers."""
    rho = positive("l1_ratio", l1_ratio, or_zero=True)
    if rho > 1:
        raise ValueError(f"l1_ratio must lie between 0 (ridge) and 1 (the lasso), not {rho!r}.")
    penalty, given = ElasticNet(rho), {"l1_ratio": rho}
    if rho == 0:
        return Pair(Ridge(penalty.equivalent), Gaussian(), given)
    if rho == 1:
        return Pair(Lasso(penalty.equivalent), Laplace(), given)
    return Pair(penalty, ElasticNetPrior(rho), given)


def _group_lasso(column_groups: Any = None) -> Pair:
    groups = read_column_groups(column_groups)
    given = {"column_groups": {name: list(keys) for name, keys in groups}}
    return Pair(GroupLasso(groups), GroupLaplace(groups), given)


def _horseshoe(expected_nonzero: Any = None) -> Prior:
    return Horseshoe(optional_positive("expected_nonzero", expected_nonzero))


PAIRS: dict[str, Callable[..., Pair]] = {
    "ridge": lambda: Pair(Ridge(), Gaussian()),
    "lasso": lambda: Pair(Lasso(), Laplace()),
    "elastic_net": _elastic_net,
    "group_lasso": _group_lasso,
}

# Priors that no penalty matches. One of them replaces the pair's own.
PRIORS: dict[str | None, Callable[..., Prior | None]] = {
    None: lambda: None,
    "horseshoe": _horseshoe,
}


def read_pair(penalty: Any, prior: Any = None, adaptive: Any = False, **options: Any) -> Pair:
    pair, _ = look_up("penalty", PAIRS, penalty, options)
    if flag("adaptive", adaptive):
        if not (pair.penalty.sparse and pair.is_separable):
            raise ValueError(
                'adaptive belongs to penalty="lasso" and "elastic_net". Pass one of those.'
            )
        assert isinstance(pair.prior, Tied)
        # A prior made of the pilot's weights would count the data twice. This one learns its own.
        prior = "horseshoe" if prior is None else prior
        pair = Pair(
            Adaptive(pair.penalty), pair.prior, pair.arguments | {"adaptive": True}, pair.prior
        )
    other, further = look_up("prior", PRIORS, prior, options)
    names = {"penalty": penalty, "prior": prior} | further
    return replace(pair, prior=other or pair.prior, arguments=names | pair.arguments)


@dataclass(frozen=True)
class FamilyPair:
    """A response's distribution, as each wing knows it."""

    reads: str  # the kind of y, from ``inputs/responses.py``
    likelihood: Likelihood
    family: Family
    stacking: type[Stacking] | None = None
    arguments: dict[str, Any] = field(default_factory=dict, compare=False)  # of ``read_family``

    @property
    def has_log_link(self) -> bool:
        return self.reads in ("counts", "amounts")

    def adapted(self, data: Dataset) -> Dataset:
        """Outside least squares, coefficients are in the coordinates of ``linear/predictor.py``."""
        if self.stacking:
            return stacked(data, self.stacking)
        return data if self.family.is_quadratic else replace(data, problem=reference(data.design))

    def refuse_stacked(self, what: str, remedy: str) -> None:
        if self.stacking:
            raise ValueError(
                f"{what} does not work with family={self.arguments['family']!r}. {remedy}"
            )

    def refuse_sigma(self, name: str, value: Any) -> None:
        if value is not None and not self.family.has_sigma:
            raise ValueError(
                f'{name} belongs to family="gaussian". The {self.family.words.model} model has no '
                f"such scale, so leave {name} out."
            )


def _negative_binomial(dispersion: Any = None) -> FamilyPair:
    k = optional_positive("dispersion", dispersion)
    return FamilyPair("counts", negative_binomial.NegativeBinomial(k), NegativeBinomial(k))


def _gamma(dispersion: Any = None) -> FamilyPair:
    k = optional_positive("dispersion", dispersion)
    return FamilyPair("amounts", gamma.Gamma(k), Gamma(k))


FAMILIES: dict[str, Callable[..., FamilyPair]] = {
    "gaussian": lambda: FamilyPair("numbers", gaussian.GAUSSIAN, least_squares.Gaussian()),
    "binomial": lambda: FamilyPair("labels", binomial.Binomial(), Binomial()),
    "poisson": lambda: FamilyPair("counts", poisson.Poisson(), Poisson()),
    "negative_binomial": _negative_binomial,
    "gamma": _gamma,
    "ordinal": lambda: FamilyPair("ordered", ordinal.Ordinal(), Ordinal(), Cumulative),
    "multinomial": lambda: FamilyPair("classes", multinomial.Multinomial(), Multinomial(), ByClass),
    "cox": lambda: FamilyPair("survival", cox.Cox(), Cox(), Survival),
}


def read_family(family: Any, **options: Any) -> FamilyPair:
    pair, further = look_up("family", FAMILIES, family, options)
    return replace(pair, arguments={"family": family} | further)


def look_up(
    argument: str, table: Mapping[Any, Callable[..., Entry]], name: Any, options: Mapping[str, Any]
) -> tuple[Entry, dict[str, Any]]:
    """The entry, and the options that it was given. Its parameters say which it takes."""
    make = table[option(argument, name, tuple(table))]
    taken = {other: signature(table[other]).parameters for other in table}
    given = {k: options[k] for keys in taken.values() for k in keys if options.get(k) is not None}
    for key in given.keys() - taken[name].keys():
        owners = " or ".join(repr(other) for other in table if key in taken[other])
        raise ValueError(
            f"{key} belongs to {argument}={owners}, not to {argument}={name!r}. Leave it out, or "
            f"change the {argument}."
        )
    return make(**given), given
