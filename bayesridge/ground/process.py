"""Borrowing BLAS's thread count, which belongs to the whole process, and handing it back.

Saving the count and restoring it is not enough when calls overlap in threads: the second call
saves the first one's value, and restores that after the first has gone.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import ThreadpoolController


@cache
def _blas() -> ThreadpoolController:
    """NumPy's and SciPy's BLAS. We do not call one that is loaded later, so it is left alone."""
    return ThreadpoolController().select(user_api="blas")


def _threaded_libraries() -> dict[Any, int]:
    """The BLAS libraries that would use several threads if called from here, with their counts."""
    counts = {library: library.num_threads for library in _blas().lib_controllers}
    return {library: threads for library, threads in counts.items() if threads > 1}


def _in_passing_thread(function: Callable[[], None]) -> None:
    """threadpoolctl obeys only the first thread to set OpenBLAS's count, while that one lives."""
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


class _BlasLimit:
    """Holds BLAS to one thread while any call of ours is running.

    Most builds of BLAS have one count for the whole process. The first call in lowers it and the
    last one out raises it again, both from a thread that ends at once. Other builds have a count
    for each thread, which each thread lowers and raises for itself.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._cores = 1
        self._lowered: dict[Any, int] = {}  # the libraries' counts as we found them
        self._per_thread: list[str] = []  # the files of those that another thread could not lower

    @contextmanager
    def held(self) -> Iterator[int]:
        """Yields the number of cores that the work may use."""
        with ExitStack() as leaving:
            with self._lock:
                self._holders += 1
                leaving.callback(self._leave)
                if self._holders == 1:
                    self._enter()
            leaving.enter_context(self.in_this_thread())
            yield self._cores

    def in_this_thread(self) -> AbstractContextManager[Any]:
        """Extend a limit that is held to a thread that works for its holder."""
        if not self._per_thread:
            return nullcontext()
        return _blas().select(filepath=self._per_thread).limit(limits=1)

    def _enter(self) -> None:
        # BLAS's own count already honours OMP_NUM_THREADS, CPU affinity and joblib.
        counts = [library.num_threads for library in _blas().lib_controllers]
        self._cores = min(counts, default=os.cpu_count() or 1)
        if max(counts, default=1) > 1:
            _in_passing_thread(self._lower)
        self._per_thread = [library.filepath for library in _threaded_libraries()]

    def _leave(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders and self._lowered:
                _in_passing_thread(self._raise)

    def _lower(self) -> None:
        self._lowered = _threaded_libraries()
        for library in self._lowered:
            library.set_num_threads(1)

    def _raise(self) -> None:
        for library, threads in self._lowered.items():
            if library.num_threads == 1:  # any other count was set by the caller in the meantime
                library.set_num_threads(threads)
        self._lowered = {}


one_blas_thread = _BlasLimit()
