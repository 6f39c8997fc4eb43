"""Running independent pieces of work on all cores, with progress and Ctrl-C.

BLAS is held to one thread while we compute, and work is cut into pieces whose size does not
depend on the machine. So nothing is oversubscribed, and no number depends on the core count.

The calling thread only waits for the pieces. That leaves it free to draw the progress bar and to
answer Ctrl-C, even while a piece is inside compiled code.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.process import one_blas_thread
from bayesridge.ground.progress import Bar

Item = TypeVar("Item")
Result = TypeVar("Result")

_TICK = 0.1  # seconds between drawings of the bar; Windows also needs it to let Ctrl-C through
_BRIEF = 2e9  # operations that take too little time to be worth a thread
_GRACE = 0.5  # seconds that running pieces get to end after Ctrl-C

_show_progress = ContextVar("show_progress", default=False)


class _Job(NamedTuple):
    """What the threads of one :func:`run` share."""

    stops: tuple[threading.Event, ...]  # its own is last, after those of the jobs around it
    bar: Bar
    is_alone: bool  # whether it is one piece, which leaves the other cores free


class _Worker(threading.local):
    job: _Job | None = None
    uncounted = 0.0  # the share of the present piece that is not yet on the bar


_worker = _Worker()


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
    if (job := _worker.job) is None:
        return
    if any(stop.is_set() for stop in job.stops):
        raise CancelledError
    job.bar.advance(amount)


def tracked(items: Sequence[Item] | Array, rising: bool = False) -> Iterator[Any]:
    """A loop that is most of the present piece of work, and so moves the bar as it goes.

    If ``rising``, each turn takes longer than the last, as they do along λ.
    """
    whole, done = _worker.uncounted * (len(items) > 1), 0.0
    _worker.uncounted -= whole  # so that a loop inside this one does not count too
    try:
        for turn, item in enumerate(items, 1):
            yield item
            end = 0.9 * whole * (turn / len(items)) ** (2 if rising else 1)
            advance(end - done)
            done = end
    finally:
        _worker.uncounted += whole - done


def run(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    label: str | None = None,
    steps: float | None = None,
) -> list[Result]:
    """Map ``function`` over ``items`` in threads, keeping their order.

    With ``steps``, the function itself calls :func:`advance`, that much in all. Otherwise each
    item is one step. A job started inside another shows no bar, and runs in place unless the
    other has left cores free. A single item without a ``label`` is too small to be worth a thread.
    """
    outer = _worker.job
    stops = (*(outer.stops if outer else ()), threading.Event())
    is_alone = len(items) == 1 and (outer is None or outer.is_alone)
    job = _Job(stops, Bar(label or "Computing", steps or len(items)), is_alone)

    def piece(item: Item) -> Result:
        before = _worker.job, _worker.uncounted
        _worker.job, _worker.uncounted = job, float(steps is None)
        try:
            with one_blas_thread.in_this_thread():
                result = function(item)
            advance(_worker.uncounted)
            return result
        finally:
            _worker.job, _worker.uncounted = before

    with one_blas_thread.held() as cores:
        if len(items) == 1 and label is None and steps is None:
            return [function(items[0])]
        if outer and not outer.is_alone:
            return [piece(item) for item in items]
        return _in_threads(piece, items, cores, job, shown=outer is None and shows_progress())


def phase(label: str, function: Callable[[], Result], operations: float) -> Result:
    """Work that cannot be cut into pieces, with a bar and Ctrl-C all the same.

    ``operations`` are those of a matrix product that would take about as long. Any :func:`run`
    inside still uses all cores.
    """
    if operations < _BRIEF or _worker.job:
        return function()
    return run(lambda _: function(), [None], label)[0]


def _in_threads(
    piece: Callable[[Item], Result], items: Sequence[Item], cores: int, job: _Job, shown: bool
) -> list[Result]:
    pool, patience = ThreadPoolExecutor(cores, "bayesridge"), None
    futures: list[Future[Result]] = []
    try:
        for item in items:  # the context carries NumPy's error settings into the thread
            futures.append(pool.submit(copy_context().run, piece, item))
        pending = set(futures)
        while pending:
            done, pending = wait(pending, timeout=_TICK, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
            if shown:
                job.bar.draw()
        return [future.result() for future in futures]
    except KeyboardInterrupt:
        # Compiled code cannot be interrupted. A piece that is still in it ends by itself later,
        # and its result is dropped.
        patience = _GRACE
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        job.stops[-1].set()
        job.bar.close()
        wait([future for future in futures if future.running()], timeout=patience)
