"""The one way that kernels are compiled. Importing this loads Numba, which ridge never needs."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite.binding import add_symbol
from numba.core import cgutils, event
from numba.extending import get_cython_function_address, intrinsic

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


def lapack(name: str, arguments: int, library: str = "lapack") -> Any:
    """One of SciPy's LAPACK or BLAS routines. Its arguments are ``array.ctypes`` or ``cell``s."""
    symbol = f"bayesridge_{name}"  # a cached kernel finds it by name, since its address changes
    add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return numba.types.ExternalFunction(symbol, numba.void(*[numba.types.voidptr] * arguments))


@intrinsic
def cell(typing: Any, value: Any) -> Any:
    """A pointer to a copy of a number, which needs no array to be allocated."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return numba.types.voidptr(value), build


@intrinsic
def status(typing: Any, pointer: Any) -> Any:
    """The integer that LAPACK wrote to a ``cell``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.bitcast(arguments[0], cgutils.int32_t.as_pointer()))

    return numba.int32(pointer), build


def routine(function: Function) -> Function:
    """A kernel that is too long to be copied into each of its callers."""
    return _cached(numba.njit, function, nogil=True, no_cfunc_wrapper=True, _nrt=True)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compiled now, to be passed to a kernel. One compilation of that kernel serves them all."""
    return _cached(numba.cfunc, function, signature)


def _cached(compiler: Any, function: Any, *signature: Any, **options: Any) -> Any:
    try:
        return compiler(*signature, cache=True, **_ARITHMETIC, **options)(function)
    except RuntimeError:  # Numba found no folder that it may write to
        return compiler(*signature, **_ARITHMETIC, **options)(function)
