"""The one way that kernels are compiled. Importing this loads Numba, which ridge never needs."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Cached on disk and free of the GIL. Sums may be reordered, but NaN and inf keep meaning."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "forceinline": True}
    return numba.njit(fastmath={"reassoc", "contract"}, **options)(function)
