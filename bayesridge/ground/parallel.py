"""Running independent pieces of work on all cores, with progress and Ctrl-C.

BLAS is held to one thread while we compute, and work is cut into pieces whose size does not
depend on the machine. So nothing is oversubscribed, and no number depends on the core count.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import ThreadpoolController

from bayesridge.ground.progress import Bar

Item = TypeVar("Item")
Result = TypeVar("Result")

_show_progress = ContextVar("show_progress", default=False)
_worker = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """The limit is process-wide, so the first caller in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.cores = 1
        self.limiter: Any = None

    def __enter__(self) -> None:
        with self.lock:
            if not self.holders:
                # BLAS's own count already honours OMP_NUM_THREADS, CPU affinity and joblib.
                counts = [library.num_threads for library in _blas().lib_controllers]
                self.cores = min(counts, default=os.cpu_count() or 1)
                self.limiter = _blas().limit(limits=1)
            self.holders += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.limiter.restore_original_limits()


_limit = _BlasLimit()


@contextmanager
def computing(progressbar: bool = False) -> Iterator[None]:
    """The scope of one public call."""
    token = _show_progress.set(progressbar)
    try:
        with _limit:
            yield
    finally:
        _show_progress.reset(token)


def advance(amount: float = 1) -> None:
    """Report progress from inside a piece of work, and end the piece if its job was stopped."""
    stopped, bar = getattr(_worker, "job", None) or (None, None)
    if stopped is not None and stopped.is_set():
        raise CancelledError
    if bar is not None:
        bar.advance(amount)


def run(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    label: str | None = None,
    steps: float | None = None,
) -> list[Result]:
    """Map ``function`` over ``items`` in threads, keeping their order.

    With ``steps``, the function itself calls :func:`advance`, that much in all. Otherwise each
    item is one step. A job started inside another runs in place and shows no bar.
    """
    outer = getattr(_worker, "job", None)
    stopped = outer[0] if outer else threading.Event()
    bar = Bar(label if _show_progress.get() and not outer else None, steps or len(items))
    results: list[Any] = [None] * len(items)
    queue = iter(range(len(items)))

    def work() -> None:
        _worker.job = (stopped, bar)
        try:
            for index in queue:
                results[index] = function(items[index])
                advance(0 if steps else 1)
        finally:
            _worker.job = outer

    try:
        with _limit:
            threads = 1 if outer else min(_limit.cores, len(items))
            if threads > 1:
                _in_threads(work, threads, stopped)
            else:
                work()
    finally:
        bar.close()
    return results


def _in_threads(work: Callable[[], None], threads: int, stopped: threading.Event) -> None:
    with ThreadPoolExecutor(threads) as pool:
        try:
            pending = {pool.submit(work) for _ in range(threads)}
            while pending:
                # The timeout lets Ctrl-C through on Windows.
                done, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stopped.set()
