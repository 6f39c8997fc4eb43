"""All that differs between PyMC 5 with ArviZ 0.x and PyMC 6 with ArviZ 1.x."""

import warnings
from functools import cache
from importlib import import_module
from typing import Any

from bayesridge.ground.arrays import Array


@cache
def library(name: str) -> Any:
    """Import PyMC or ArviZ without ArviZ 0.x's daily announcement of its successor."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        return import_module(name)


def container(
    groups: dict[str, dict[str, Array]], coords: dict[str, Any], dims: dict[str, list[str]]
) -> Any:
    """What the installed PyMC's ``sample`` returns: an InferenceData, or a DataTree."""
    az = library("arviz")
    with warnings.catch_warnings():
        # The shapes are ours and right, even where chains outnumber draws.
        warnings.filterwarnings("ignore", ".*(More chains|chain dimension)", UserWarning)
        if az.__version__.startswith("0."):
            return az.from_dict(**groups, coords=coords, dims=dims)
        return az.from_dict(groups, coords=coords, dims=dims)


def density(draws: Array) -> tuple[Array, Array]:
    """ArviZ's kernel density estimate; 1.x returns the bandwidth too."""
    grid, values = library("arviz").kde(draws)[:2]
    return grid, values
