"""Whether the model's own variance stands or a sandwich takes its place, and why."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesridge.comparison.fitting import Misfit
from bayesridge.comparison.request import Request
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.inputs.observations import Observations

_LEVEL = 0.05  # over all the tests
_ROBUST = Errors("HC3")


@dataclass(frozen=True)
class Variance:
    """``errors`` is None for the model's own. ``reason`` follows the word "because"."""

    errors: Errors | None
    reason: str
    inflation: float = 1.0  # how many times the family's variance overdispersed counts have
    stretches: bool = True  # whether the credible intervals follow the sandwich too

    @property
    def name(self) -> str:
        return self.errors.kind if self.errors else "model"


def variance_in_force(
    request: Request, observations: Observations, test: Callable[[], Misfit]
) -> Variance:
    """What the caller asked for; or else the sandwich, if the data reject the model's variance."""
    if request.errors_given:
        return Variance(request.errors, f"errors={request.errors_given!r} was given")
    if request.errors:
        return Variance(request.errors, "clusters were given")
    if observations.weight_kind == "sampling":
        return Variance(_ROBUST, "the weights are sampling weights")
    if observations.pooling:
        return Variance(None, "the pooled factors model how the rows are related")
    if observations.response == "labels" and "trials" not in observations.extras:
        return Variance(None, "the variance of a yes or no follows from its probability")
    found = test()
    if not (count := np.isfinite([found.p_unequal, found.p_overdispersed]).sum()):
        return Variance(None, "the rows are too few to test its variance")
    if is_overdispersed(found, count):
        reason = f"y varies {found.inflation:.2g} times as much as the family allows"
        return Variance(_ROBUST, f"{reason} ({_p(count * found.p_overdispersed)})", found.inflation)
    if count * found.p_unequal < _LEVEL:
        reason = "the variance is larger in the rows that weigh most"
        return Variance(_ROBUST, f"{reason} ({_p(count * found.p_unequal)})")
    return Variance(None, "a test finds no fault in its variance that matters")


def is_overdispersed(found: Misfit, tests: int = 1) -> bool:
    """Beyond chance, and by enough to cost a 95% interval a point of its coverage."""
    return bool(tests * found.p_overdispersed < _LEVEL and found.inflation > 1.1)


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def require_compatible(request: Request, observations: Observations) -> None:
    if observations.weight_kind != "sampling":
        return
    if request.errors_given == "model":
        raise ValueError(
            'weight_kind="sampling" always takes the sandwich, since the model\'s variance does '
            'not hold for a weighted sample. Leave errors="model" out.'
        )
    if observations.pooling:
        raise ValueError(
            'weight_kind="sampling" needs the sandwich, which pooled does not have. Pass the '
            "factor as clusters instead."
        )
