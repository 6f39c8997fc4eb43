"""Compiling a call's later kernels in a second process, while this one compiles its first.

Threads would not do: Numba compiles under one lock. The helper hands over nothing but Numba's own
cache on disk, so whatever it fails to compile is compiled here as usual.
"""

import atexit
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from bayesridge.ground.parallel import advance
from bayesridge.ground.process import one_blas_thread
from bayesridge.ground.progress import Bar

_PATIENCE = 60.0  # seconds that a kernel may keep us waiting before we compile it ourselves
_HELPER = """
import importlib, sys
for module in sys.argv[1:]:
    importlib.import_module(module).rehearse()
    print(module, flush=True)
"""

_expected: ContextVar[Sequence[str]] = ContextVar("expected", default=())
_claimed: set[str] = set()  # modules that either process has begun on
_pending: set[str] = set()  # those that the helper has yet to finish


@contextmanager
def expecting(modules: Sequence[str]) -> Iterator[None]:
    """The scope of a call that will need these modules' kernels, in this order.

    Each has a ``rehearse()`` that calls its kernel, and calls :func:`wait` before any other use.
    """
    token = _expected.set(modules)
    try:
        yield
    finally:
        _expected.reset(token)


def begin(cache: str) -> None:
    """Start on the expected kernels, if a core is free. ``cache`` is Numba's folder, if set."""
    modules = [module for module in dict.fromkeys(_expected.get()) if module not in _claimed]
    # A program that embeds Python may name itself as the executable.
    if not modules or not Path(sys.executable or "").name.lower().startswith("python"):
        return
    with one_blas_thread.held() as cores, suppress(OSError):
        if cores > 1:
            _claimed.update(modules)
            _start(modules, cache)


def _start(modules: list[str], cache: str) -> None:
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    helper = subprocess.Popen(
        [sys.executable, "-P", "-c", _HELPER, *modules],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": paths, "NUMBA_CACHE_DIR": cache},
        text=True,
    )

    def listen() -> None:
        with helper:
            for line in helper.stdout or ():
                _pending.discard(line.strip())
        _pending.difference_update(modules)

    _pending.update(modules)
    atexit.register(helper.kill)
    threading.Thread(target=listen, daemon=True).start()


def wait(module: str) -> None:
    """Return when the helper, if it has this module, is done with it."""
    _claimed.add(module)
    end = time.monotonic() + _PATIENCE
    while module in _pending:
        advance(0)
        time.sleep(0.02)
        Bar.compiled_at = time.monotonic()
        if Bar.compiled_at > end:
            _pending.discard(module)
