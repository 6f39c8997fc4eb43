"""Arguments that several public functions share."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import numpy as np

from bayesridge.comparison.families import FamilyPair, read_family
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.ground.arguments import positive
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import counted, hint, warn
from bayesridge.inputs.by_column import select
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.prepare import prepare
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


def family_in(options: Mapping[str, Any]) -> FamilyPair:
    return read_family(options.get("family", "gaussian"), options.get("dispersion"))


def read_data(
    X: Any,
    y: Any,
    penalty: Penalty,
    options: Mapping[str, Any],
    needs_penalty: bool = True,
    **by_row: Any,
) -> Dataset:
    """The data, for the family that ``options`` name. ``by_row`` holds groups and clusters."""
    if "pooled" in options:
        raise TypeError(
            "pooled works only in compare(). Its result has the estimate, the path and the model."
        )
    for name in options.keys() - DataOptions.__annotations__.keys():
        raise TypeError(
            f"There is no argument {name!r} here. {hint(name, DataOptions.__annotations__)}"
        )
    family = family_in(options)
    rest = {name: options[name] for name in options.keys() - {"family", "dispersion"}}
    data = prepare(X, y, penalty.degree, response=family.response, **rest, **by_row)
    if needs_penalty:
        require_penalized(data)
    return family.adapted(data)


def require_penalized(data: Dataset) -> None:
    if not len(data.design.penalized):
        raise ValueError(
            "No column is left to penalize. Penalize at least one, or use ols() or fit(X, y, 0), "
            "which take unpenalized= too."
        )


def prepared(
    X: Any, y: Any, penalty: Penalty, options: Mapping[str, Any], **by_row: Any
) -> Dataset:
    """The data for a call that has no report, so that all it must say is a warning."""
    data = read_data(X, y, penalty, options, **by_row)
    warn(*data.warnings)
    if data.observations.incomplete:
        warn(f"Left out {counted(data.observations.incomplete, 'incomplete row')}.")
    return data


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
