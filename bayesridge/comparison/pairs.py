"""The one table that pairs each penalty with the prior whose mode it is."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from bayesridge.bayesian.priors.base import Prior, Tied
from bayesridge.bayesian.priors.elastic_net import ElasticNetPrior
from bayesridge.bayesian.priors.gaussian import Gaussian
from bayesridge.bayesian.priors.group_laplace import GroupLaplace
from bayesridge.bayesian.priors.horseshoe import Horseshoe
from bayesridge.bayesian.priors.laplace import Laplace
from bayesridge.comparison.tables import look_up
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.penalties.elastic_net import ElasticNet
from bayesridge.frequentist.penalties.group_lasso import GroupLasso
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.ground.arguments import optional_positive, positive
from bayesridge.inputs.column_groups import read_column_groups


@dataclass(frozen=True)
class Pair:
    penalty: Penalty
    prior: Prior
    arguments: dict[str, Any] = field(default_factory=dict, compare=False)  # of ``read_pair``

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


def read_pair(penalty: Any, prior: Any = None, **options: Any) -> Pair:
    """The one place that reads the name of a penalty or a prior."""
    pair, _ = look_up("penalty", PAIRS, penalty, options)
    other, further = look_up("prior", PRIORS, prior, options)
    names = {"penalty": penalty, "prior": prior} | further
    return replace(pair, prior=other or pair.prior, arguments=names | pair.arguments)
