"""The one way that kernels are compiled. Importing this loads Numba, so callers do that late."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from llvmlite.binding import add_symbol
from numba.core import cgutils, event
from numba.extending import get_cython_function_address, intrinsic

from bayesridge.ground import sources
from bayesridge.ground.parallel import shows_progress
from bayesridge.ground.progress import Bar, say

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, but NaN and inf keep their meaning.
_ARITHMETIC = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


class _Notice(event.Listener):
    """Numba calls this when it compiles, and not when it loads from its cache."""

    given = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if not module.startswith("bayesridge."):
            return
        if not self.given and shows_progress():
            self.given = True
            say("Compiling for this machine, in 20 seconds or so. Later calls reuse the result.")

    def on_end(self, compiling: Any) -> None:
        Bar.compiled_at = time.monotonic()


_NOTICE = _Notice()
event.register("numba:compile", _NOTICE)


def kernel(function: Function) -> Function:
    """Compiled when Python first calls it, cached on disk, and free of the GIL."""
    return _cached(numba.njit, function, nogil=True, no_cfunc_wrapper=True)


def inner(function: Function, **options: bool) -> Function:
    """A part of a kernel. Python must never call it: the wrapper for that is slow to compile."""
    bare = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(**bare, **_ARITHMETIC, **options)(function)


def inlined(function: Function) -> Function:
    """A part that is always copied into its caller, so that a loop around it can be vectorized."""
    return inner(function, forceinline=True)


allocating_kernel, allocating_inner = kernel, inner


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compiled now, to be passed to a kernel. One compilation of that kernel serves them all."""
    return _cached(numba.cfunc, function, signature)


def external(name: str, address: int, signature: Any) -> Any:
    """A C function for kernels to call. Cached ones find it by name, since its address changes."""
    add_symbol(symbol := f"bayesridge_{name}", address)
    return numba.types.ExternalFunction(symbol, signature)


def lapack(name: str, arguments: int, library: str = "lapack") -> Any:
    """One of SciPy's LAPACK or BLAS routines. Its arguments are ``pointer``s or ``cell``s."""
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return external(name, address, numba.void(*[numba.types.voidptr] * arguments))


@intrinsic
def cell(typing: Any, value: Any) -> Any:
    """A pointer to a copy of a number, which needs no array to be allocated."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return numba.types.voidptr(value), build


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """To an array's numbers. LAPACK would misread any layout but C's, so no other compiles.

    The array must be an argument, since any other is freed after its last use.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.bitcast(data, cgutils.voidptr_t)

    return (numba.types.voidptr(array), build) if array.layout == "C" else None


@intrinsic
def status(typing: Any, held: Any) -> Any:
    """The integer that LAPACK wrote to a ``cell``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.bitcast(arguments[0], cgutils.int32_t.as_pointer()))

    return numba.int32(held), build


def _cached(compiler: Any, function: Any, *signature: Any, **options: Any) -> Any:
    options |= _ARITHMETIC
    # Numba names the cache's files after the function, so other sources get other files.
    function.__qualname__ += f"_{sources.DIGEST}"
    if sources.unchanged():
        with suppress(RuntimeError):  # Numba found no folder that it may write to
            return compiler(*signature, cache=True, **options)(function)
    return compiler(*signature, **options)(function)
