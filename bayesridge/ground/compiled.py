"""The one way that kernels are compiled. Importing this loads Numba, which ridge never needs."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, but NaN and inf keep their meaning.
_ARITHMETIC = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compiled when first called, cached on disk, and free of the GIL."""
    return _cached(numba.njit, function, nogil=True, forceinline=True)


def routine(function: Function) -> Function:
    """A kernel that is too long to be copied into each of its callers."""
    return _cached(numba.njit, function, nogil=True)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compiled now, to be passed to a kernel. One compilation of that kernel serves them all."""
    return _cached(numba.cfunc, function, signature)


def _cached(compiler: Any, function: Any, *signature: Any, **options: Any) -> Any:
    try:
        return compiler(*signature, cache=True, **_ARITHMETIC, **options)(function)
    except RuntimeError:  # Numba found no folder that it may write to
        return compiler(*signature, **_ARITHMETIC, **options)(function)
