"""Arguments that several public functions share."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import numpy as np

from bayesridge.comparison.options import Options
from bayesridge.comparison.request import require_penalized
from bayesridge.ground.arguments import positive
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import counted, hint, warn
from bayesridge.inputs.by_column import select
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.terms import Terms


class DataOptions(TypedDict, total=False):
    """As in :func:`bayesridge.compare`."""

    standardize: bool | None
    fit_intercept: bool
    weights: Any
    unpenalized: Any
    penalty_factor: Any
    prior_mean: Any
    missing: str
    family: str
    dispersion: float | None
    offset: Any
    exposure: Any
    weight_kind: str | None
    trials: Any
    event: Any
    strata: Any
    pooled: str | list[str] | None


def options_of(arguments: Mapping[str, Any], **others: Any) -> Options:
    """From a public function's ``locals()``, in which ``options`` holds its data options."""
    further, known = arguments["options"], DataOptions.__annotations__
    for name in further.keys() - known.keys():
        raise TypeError(f"There is no argument {name!r} here. {hint(name, known)}")
    return Options.among({**arguments, **further}, **others)


def announced(data: Dataset) -> Dataset:
    """For a call that has no report, so that all it must say of its data is a warning."""
    warn(*data.warnings)
    if data.observations.incomplete:
        warn(f"Left out {counted(data.observations.incomplete, 'incomplete row')}.")
    return data


def penalized_data(options: Options, sparse: bool = False) -> Dataset:
    require_penalized(data := options.read_data(sparse))
    return announced(data)


def read_lams(lams: Any) -> Array | None:
    """Distinct values of at least 0, in the caller's order."""
    if lams is None:
        return None
    values = np.array(
        [positive("Each of lams", lam, or_zero=True) for lam in np.ravel(lams).tolist()]
    )
    if not len(values) or len(np.unique(values)) < len(values):
        raise ValueError("lams must hold at least one value, and none twice.")
    return values


def chosen_terms(
    terms: Terms, asked: Any, strength: Array, most: int, first: Array | None = None
) -> list[str]:
    """The names asked for, or else up to ``most`` columns: ``first``, then the strongest."""
    if asked is not None:
        keys = [asked] if isinstance(asked, str) or not isinstance(asked, Iterable) else list(asked)
        if not keys:
            raise ValueError("terms is empty. Name at least one, or leave it out.")
        return list(
            dict.fromkeys(
                name for key in keys for name in terms.named(select(terms.layout, key, "terms"))
            )
        )
    usable = np.flatnonzero(~np.isnan(strength))
    if len(usable) <= most:
        return terms.named(usable)
    ahead = [] if first is None else first[: most // 2].tolist()
    ranked = usable[np.argsort(-strength[usable], kind="stable")][:most].tolist()
    return terms.named(list(dict.fromkeys(ahead + ranked))[:most])
