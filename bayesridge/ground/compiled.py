"""The one way that kernels are compiled. Importing this loads Numba, which ridge never needs."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite.binding import add_symbol
from numba.core import event
from numba.extending import get_cython_function_address

from bayesridge.ground.parallel import shows_progress
from bayesridge.ground.progress import say

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, but NaN and inf keep their meaning.
_ARITHMETIC = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


class _Notice(event.Listener):
    """Numba calls this when it compiles, and not when it loads from its cache."""

    given = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if not self.given and module.startswith("bayesridge.") and shows_progress():
            self.given = True
            say("Compiling for this machine. Later calls reuse the result.")

    def on_end(self, compiling: Any) -> None:
        pass


_NOTICE = _Notice()
event.register("numba:compile", _NOTICE)


def kernel(function: Function) -> Function:
    """Compiled when first called, cached on disk, and free of the GIL."""
    return _cached(numba.njit, function, nogil=True, forceinline=True, _nrt=True)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates no array. It counts no references, and so compiles faster."""
    return _cached(numba.njit, function, nogil=True, no_cfunc_wrapper=True, _nrt=False)


def inner(function: Function) -> Function:
    """A part of a kernel that allocates no array. Python must never call it: it has no entry."""
    bare = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(**bare, **_ARITHMETIC)(function)


def lapack(name: str, arguments: int) -> Any:
    """One of SciPy's LAPACK routines, for kernels. Every argument is an ``array.ctypes``."""
    symbol = f"bayesridge_{name}"  # a cached kernel finds it by name, since its address changes
    add_symbol(symbol, get_cython_function_address("scipy.linalg.cython_lapack", name))
    return numba.types.ExternalFunction(symbol, numba.void(*[numba.types.voidptr] * arguments))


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
