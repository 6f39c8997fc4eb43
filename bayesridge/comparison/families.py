"""The one table that pairs each family with its likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from bayesridge.bayesian.likelihoods import binomial, gaussian, negative_binomial, poisson
from bayesridge.bayesian.likelihoods.base import Likelihood
from bayesridge.comparison.tables import look_up
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.binomial import Binomial
from bayesridge.frequentist.families.gaussian import Gaussian
from bayesridge.frequentist.families.negative_binomial import NegativeBinomial
from bayesridge.frequentist.families.poisson import Poisson
from bayesridge.ground.arguments import optional_positive
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.predictor import reference


@dataclass(frozen=True)
class FamilyPair:
    """A response's distribution, as each wing knows it."""

    reads: str  # y as "numbers", "labels" or "counts"
    likelihood: Likelihood
    family: Family
    arguments: dict[str, Any] = field(default_factory=dict, compare=False)  # of ``read_family``

    def adapted(self, data: Dataset) -> Dataset:
        """Outside least squares, coefficients are in the coordinates of ``linear/predictor.py``."""
        return data if self.family.is_quadratic else replace(data, problem=reference(data.design))

    def refuse_sigma(self, name: str, value: Any) -> None:
        if value is not None and not self.family.has_sigma:
            raise ValueError(
                f'{name} belongs to family="gaussian". In a {self.family.words.model} model the '
                f"variance follows from the mean, so leave {name} out."
            )


def _negative_binomial(dispersion: Any = None) -> FamilyPair:
    k = optional_positive("dispersion", dispersion)
    return FamilyPair("counts", negative_binomial.NegativeBinomial(k), NegativeBinomial(k))


FAMILIES: dict[str, Callable[..., FamilyPair]] = {
    "gaussian": lambda: FamilyPair("numbers", gaussian.GAUSSIAN, Gaussian()),
    "binomial": lambda: FamilyPair("labels", binomial.Binomial(), Binomial()),
    "poisson": lambda: FamilyPair("counts", poisson.Poisson(), Poisson()),
    "negative_binomial": _negative_binomial,
}


def read_family(family: Any, **options: Any) -> FamilyPair:
    """The one place that reads a family's name."""
    pair, further = look_up("family", FAMILIES, family, options)
    return replace(pair, arguments={"family": family} | further)
