"""The one way that kernels are compiled. Importing this loads Numba, so callers do that late."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core import event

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


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compiled now, to be passed to a kernel. One compilation of that kernel serves them all."""
    return _cached(numba.cfunc, function, signature)


def _cached(compiler: Any, function: Any, *signature: Any, **options: Any) -> Any:
    options |= _ARITHMETIC
    # Numba names the cache's files after the function, so other sources get other files.
    function.__qualname__ += f"_{sources.DIGEST}"
    if sources.unchanged():
        with suppress(RuntimeError):  # Numba found no folder that it may write to
            return compiler(*signature, cache=True, **options)(function)
    return compiler(*signature, **options)(function)
