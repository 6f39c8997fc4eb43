"""The signatures of a likelihood's two compiled functions.

Each takes one row's y and η, and the family's ``nuisance`` parameter. They are passed to the solver
as pointers, so that one compilation of it serves every likelihood.
"""

from collections.abc import Callable
from typing import Any

from numba import float64
from numba.types import UniTuple

from bayesridge.ground.compiled import callback


def compiled_loss(function: Callable[[float, float, float], float]) -> Any:
    """It returns the negative log-likelihood, up to terms without η."""
    return callback(function, float64(float64, float64, float64))


def compiled_derivatives(function: Callable[[float, float, float], tuple[float, float]]) -> Any:
    """It returns the score and the observed information: −∂loss/∂η and ∂²loss/∂η²."""
    return callback(function, UniTuple(float64, 2)(float64, float64, float64))
