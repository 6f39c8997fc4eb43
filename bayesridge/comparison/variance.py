"""Whether the model's own variance stands or a sandwich takes its place, and why."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesridge.comparison.request import Request
from bayesridge.frequentist.intervals.errors import Errors, require_usable
from bayesridge.frequentist.unpenalized import Misfit
from bayesridge.ground.messages import p_in_words
from bayesridge.inputs.observations import Observations
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.rows import Rows

_LEVEL = 0.05  # over all the tests
_ENOUGH_LEVELS = 10


@dataclass(frozen=True)
class Variance:
    """``errors`` is None for the model's own. ``reason`` follows the word "because"."""

    errors: Errors | None
    reason: str
    inflation: float = 1.0  # how many times the family's variance an overdispersed y has
    stretches: bool = True  # whether the credible intervals follow the sandwich too

    @property
    def name(self) -> str:
        return self.errors.kind if self.errors else "model"


def variance_in_force(
    request: Request, observations: Observations, test: Callable[[], Misfit]
) -> Variance:
    """What the caller asked for; or else the sandwich, if the data reject the model's variance."""
    pooling, kind, errors = observations.pooling, request.errors_given, request.errors
    if request.family.stacking:
        pooling, test = pooling and pooling.unstacked, Misfit
    if kind:
        if errors and pooling and not observations.clustered:
            errors = _for_pooled(kind, errors, pooling, test)
        return Variance(errors, f"errors={kind!r} was given")
    if errors:  # CR2 needs each cluster's rows together, and one way of clustering
        has_cr2 = isinstance(observations.rows, Rows) and observations.clustered == 1
        return Variance(errors if has_cr2 else Errors("CR1"), "clusters were given")
    if observations.weight_kind == "sampling":
        return Variance(_robust(None), "the weights are sampling weights")
    if observations.response == "labels" and "trials" not in observations.extras:
        return Variance(None, "the variance of a yes or no follows from its probability")
    if observations.encoding.is_sparse:
        return Variance(None, "a sparse design has no test of it")
    if request.family.stacking:
        return Variance(None, "this likelihood has no dispersion to test")
    return _tested(Misfit() if observations.by_trial else test(), pooling)


def _tested(found: Misfit, pooling: Pooling | None) -> Variance:
    count = np.isfinite([found.p_unequal, found.p_overdispersed, *found.p_by_factor]).sum()
    if not count:
        cause = "the pooled factors model how the rows are related"
        return Variance(
            None,
            cause if pooling and pooling.factors else "the rows are too few to test its variance",
        )
    # Beyond chance, and by enough to cost a 95% interval a point of its coverage.
    is_overdispersed = count * found.p_overdispersed < _LEVEL and found.inflation > 1.1
    inflation = found.inflation if is_overdispersed else 1.0
    if pooling and (p := count * np.nanmin([1, *found.p_by_factor])) < _LEVEL:
        worst = int(np.nanargmin(found.p_by_factor))
        what = (
            "intercepts" if pooling.factors[worst].sd_names == [pooling.names[worst]] else "terms"
        )
        reason = f"the levels of {pooling.names[worst]!r} differ in more than their {what}"
        return Variance(Errors("CR2", factor=worst), f"{reason} ({p_in_words(p)})", inflation)
    if is_overdispersed:
        reason = f"y varies {inflation:.2g} times as much as the family allows"
        p = count * found.p_overdispersed
        return Variance(_robust(pooling), f"{reason} ({p_in_words(p)})", inflation)
    if count * found.p_unequal < _LEVEL:
        reason = "the variance is larger in the rows that weigh most"
        return Variance(_robust(pooling), f"{reason} ({p_in_words(count * found.p_unequal)})")
    return Variance(None, "a test finds no important departure from it")


def _for_pooled(kind: str, errors: Errors, pooling: Pooling, test: Callable[[], Misfit]) -> Errors:
    """The levels serve as the clusters: above all those of a factor that fails the test."""
    if kind != "robust" and not errors.clustered:
        return errors
    if (tested := _tested(test(), pooling).errors) and tested.clustered:
        return replace(errors, factor=tested.factor) if errors.clustered else tested
    return _by_levels(errors, pooling) if errors.clustered else _robust(pooling)


def _robust(pooling: Pooling | None) -> Errors:
    """Whole levels are the units, where a pooled factor has enough of them."""
    if pooling and max(pooling.Z.factors.sizes, default=0) >= _ENOUGH_LEVELS:
        return _by_levels(Errors("CR2"), pooling)
    return Errors("HC3")


def _by_levels(errors: Errors, pooling: Pooling) -> Errors:
    """The clusters are the levels of the coarsest factor that has enough, or else the finest."""
    sizes = np.array(pooling.Z.factors.sizes)
    enough = np.flatnonzero(sizes >= min(_ENOUGH_LEVELS, sizes.max()))
    return replace(errors, factor=int(enough[sizes[enough].argmin()]))


def require_compatible(request: Request, observations: Observations) -> None:
    if request.errors and observations.clustered:
        require_usable(request.errors if request.errors_given else Errors("CR1"), observations.rows)
    if observations.weight_kind != "sampling":
        return
    if request.errors_given == "model":
        raise ValueError(
            'weight_kind="sampling" always takes the sandwich, since the model\'s variance does '
            'not hold for a weighted sample. Leave errors="model" out.'
        )
    if observations.pooling and observations.pooling.factors:
        raise ValueError(
            'weight_kind="sampling" does not work with pooled, whose sds such weights would bias. '
            "Pass the factor as clusters instead."
        )
