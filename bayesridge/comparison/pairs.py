"""The one table that pairs each penalty with the prior whose mode it is."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

from bayesridge.bayesian.priors.base import Prior
from bayesridge.bayesian.priors.elastic_net import ElasticNetPrior
from bayesridge.bayesian.priors.gaussian import Gaussian
from bayesridge.bayesian.priors.laplace import Laplace
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.penalties.elastic_net import ElasticNet
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.ground.arguments import option, positive


@dataclass(frozen=True)
class Pair:
    penalty: Penalty
    prior: Prior

    def lam(self, tau: float, sigma: float) -> float:
        """The λ whose estimate is the posterior mode."""
        return float(sigma**2 / self.prior.tie(tau))

    def tau(self, lam: float, sigma: float) -> float:
        return float(self.prior.untie(sigma**2 / lam))


def _elastic_net(l1_ratio: Any = 0.5) -> Pair:
    """At its ends it is ridge or the lasso, and gets their solvers and samplers."""
    rho = positive("l1_ratio", l1_ratio, or_zero=True)
    if rho > 1:
        raise ValueError(f"l1_ratio must lie between 0 (ridge) and 1 (the lasso), not {rho!r}.")
    penalty = ElasticNet(rho)
    if rho == 0:
        return Pair(Ridge(penalty.equivalent), Gaussian())
    if rho == 1:
        return Pair(Lasso(penalty.equivalent), Laplace())
    return Pair(penalty, ElasticNetPrior(rho))


# Each entry's parameters are the further arguments that its penalty takes.
PAIRS: dict[str, Callable[..., Pair]] = {
    "ridge": lambda: Pair(Ridge(), Gaussian()),
    "lasso": lambda: Pair(Lasso(), Laplace()),
    "elastic_net": _elastic_net,
}


def read_pair(penalty: Any, **arguments: Any) -> Pair:
    """The one place that reads a penalty's name. An argument of None was not given."""
    make = PAIRS[option("penalty", penalty, tuple(PAIRS))]
    given = {name: value for name, value in arguments.items() if value is not None}
    for name in given.keys() - signature(make).parameters.keys():
        owner = next(key for key, other in PAIRS.items() if name in signature(other).parameters)
        raise ValueError(
            f"{name} belongs to penalty={owner!r}, not to penalty={penalty!r}. Leave it out, or "
            "change the penalty."
        )
    return make(**given)
