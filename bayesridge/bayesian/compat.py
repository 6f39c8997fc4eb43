"""Our way into PyMC and ArviZ, and all that differs between their two generations."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any

from bayesridge.ground.arrays import Array

# PyTensor's configuration and the warning filters belong to the whole process. PyMC saves and
# restores both as it works, so threads that overlap in it would restore each other's changes.
_turn = threading.RLock()


@cache
def library(name: str) -> Any:
    """Import PyMC or ArviZ without ArviZ 0.x's daily announcement of its successor."""
    with _turn, warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        return import_module(name)


@contextmanager
def double_precision() -> Iterator[None]:
    """The scope to build, read or sample a PyMC model in: float64, one thread at a time."""
    config = library("pytensor").config
    with _turn, config.change_flags(floatX="float64"):
        yield


@contextmanager
def interpreted() -> Iterator[None]:
    """As ``double_precision``, and PyTensor compiles nothing, not even to fold a constant."""
    flags = {"cxx": "", "mode": "FAST_COMPILE", "traceback__limit": 0}
    with double_precision(), library("pytensor").config.change_flags(**flags):
        yield


def container(
    groups: dict[str, dict[str, Array]],
    coords: dict[str, Any],
    dims: dict[str, list[str]],
    attrs: dict[str, Any] | None = None,
) -> Any:
    """What the installed PyMC's ``sample`` returns: an InferenceData, or a DataTree.

    ``attrs`` go on the whole and on each group.
    """
    az = library("arviz")
    with _turn, warnings.catch_warnings():
        # The shapes are ours and right, even where chains outnumber draws.
        warnings.filterwarnings("ignore", ".*(More chains|chain dimension)", UserWarning)
        if az.__version__.startswith("0."):
            made = az.from_dict(**groups, coords=coords, dims=dims)
            if "log_prior" in groups:  # which from_dict drops without a word
                made.add_groups(log_prior=groups["log_prior"], coords=coords, dims=dims)
        else:
            made = az.from_dict(groups, coords=coords, dims=dims)
    for part in (made, *(made[name] for name in groups)):
        part.attrs.update(attrs or {})
    return made


@cache
def versions() -> dict[str, str]:
    """Of this package, and of those that its numbers depend on."""
    others = {name: version(name) for name in ("numpy", "scipy", "numba", "pymc", "arviz")}
    return {"bayesridge": import_module("bayesridge").__version__} | others


def density(draws: Array) -> tuple[Array, Array]:
    """ArviZ's kernel density estimate; 1.x returns the bandwidth too."""
    grid, values = library("arviz").kde(draws)[:2]
    return grid, values
