"""Running independent pieces of work on all cores, with progress and Ctrl-C.

BLAS is held to one thread while we compute, and work is cut into pieces whose size does not
depend on the machine. So nothing is oversubscribed, and no number depends on the core count.

The calling thread only waits for the pieces. That leaves it free to draw the progress bar and to
answer Ctrl-C, even while a piece is inside compiled code.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bayesridge.ground.process import one_blas_thread
from bayesridge.ground.progress import Bar

Item = TypeVar("Item")
Result = TypeVar("Result")

_TICK = 0.1  # seconds between drawings of the bar; Windows also needs it to let Ctrl-C through
_GRACE = 0.5  # seconds that running pieces get to end after Ctrl-C

_show_progress = ContextVar("show_progress", default=False)
_worker = threading.local()


class _Job(NamedTuple):
    """What the threads of one :func:`run` share."""

    stopped: threading.Event
    bar: Bar


@contextmanager
def computing(progressbar: bool = False) -> Iterator[None]:
    """The scope of one public call."""
    token = _show_progress.set(progressbar)
    try:
        # Negligible terms are meant to round to 0, whatever np.seterr the caller has made.
        with one_blas_thread.held(), np.errstate(under="ignore"):
            yield
    finally:
        _show_progress.reset(token)


def shows_progress() -> bool:
    """Whether the present call was made with ``progressbar=True``."""
    return _show_progress.get()


def advance(amount: float = 1) -> None:
    """Report progress from inside a piece of work, and end the piece if its job was stopped."""
    job = getattr(_worker, "job", None)
    if job is None:
        return
    if job.stopped.is_set():
        raise CancelledError
    job.bar.advance(amount)


def run(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    label: str | None = None,
    steps: float | None = None,
) -> list[Result]:
    """Map ``function`` over ``items`` in threads, keeping their order.

    With ``steps``, the function itself calls :func:`advance`, that much in all. Otherwise each
    item is one step. A job started inside another runs in place and shows no bar. So does a
    single item without a ``label``, which is taken to be too small to be worth a thread.
    """
    outer = getattr(_worker, "job", None)
    job = _Job(
        stopped=outer.stopped if outer else threading.Event(),
        bar=Bar(label or "Computing", steps or len(items)),
    )
    results: list[Any] = [None] * len(items)
    queue = iter(range(len(items)))

    def work() -> None:
        _worker.job = job
        try:
            for index in queue:
                results[index] = function(items[index])
                advance(0 if steps else 1)
        finally:
            _worker.job = outer

    if outer:
        work()
    elif len(items):
        with one_blas_thread.held() as cores:
            if len(items) == 1 and label is None:
                work()
            else:
                _in_threads(work, min(cores, len(items)), job)
    return results


def _in_threads(work: Callable[[], None], threads: int, job: _Job) -> None:
    def limited_work() -> None:
        started.wait()  # a thread that is already busy would keep us from starting the next
        with one_blas_thread.in_this_thread():
            work()

    pool, pending, started = ThreadPoolExecutor(threads), set(), threading.Event()
    patience = None
    try:
        for _ in range(threads):
            # The context carries NumPy's error settings into the thread.
            pending.add(pool.submit(copy_context().run, limited_work))
        started.set()
        while pending:
            done, pending = wait(pending, timeout=_TICK, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
            if _show_progress.get():
                job.bar.draw()
    except KeyboardInterrupt:
        # Compiled code cannot be interrupted. A piece that is still in it ends by itself later,
        # and its result is dropped.
        patience = _GRACE
        raise
    finally:
        job.stopped.set()
        started.set()
        pool.shutdown(wait=False)
        job.bar.close()
        wait(pending, timeout=patience)


def phase(label: str, function: Callable[[], Result], large: bool = True) -> Result:
    """One call that cannot be cut into pieces. If ``large``, it gets a bar and answers Ctrl-C."""
    return run(lambda _: function(), [None], label)[0] if large else function()
