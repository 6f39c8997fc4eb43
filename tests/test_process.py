"""What a call does to the process around it: threads, Ctrl-C, progress and memory."""

import logging
import multiprocessing
import re
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import bayesridge as br
from bayesridge.ground import limits, process, progress
from bayesridge.ground.parallel import advance, computing, phase, run, tracked
from tests.plain import simulate
from tests.test_layers import python

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or fork")


def blas_threads():
    return {library.num_threads for library in process._blas().lib_controllers}


@pytest.fixture
def three_threads():
    """Set from a thread that ends, as if by the environment, so that no thread owns the count."""
    made = []
    process._in_passing_thread(lambda: made.append(threadpool_limits(3, "blas")))
    assert blas_threads() == {3}
    yield
    process._in_passing_thread(made[0].restore_original_limits)


def test_overlapping_calls_hand_blas_back_when_the_last_one_leaves(three_threads):
    first, second = computing(), computing()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert other.submit(blas_threads).result() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == {3}
        with threadpool_limits(2, "blas"):  # both threads live on, and neither kept control
            assert blas_threads() == {2}


def test_a_limit_of_the_callers_own_is_kept():
    with threadpool_limits(3, "blas"):
        assert run(lambda _: blas_threads(), range(4)) == [{1}] * 4
        assert blas_threads() == {3}


def test_concurrent_and_failed_calls_leave_the_process_as_it_was(three_threads):
    X, y = simulate(30, 4)

    def call(number):
        if number % 2:
            return br.compare(X, y, tau=1).summary()["mean"].to_numpy()
        with pytest.raises(ValueError, match="improper"):
            br.compare(X, X[:, 0], tau=1)

    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        return blas_threads(), np.geterr(), logging.getLogger("pymc").level, legacy[1].tobytes()

    alone, before = call(1), state()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(call, range(8)))
    assert state() == before
    assert all((result == alone).all() for result in results[1::2])


def test_a_caller_who_raises_on_underflow_gets_the_same_numbers():
    X, y = simulate(30, 4)
    expected = br.compare(X, y, tau="infer").summary()
    with np.errstate(all="raise"):
        assert br.compare(X, y, tau="infer").summary().equals(expected)


def test_a_failed_piece_stops_the_others(three_threads):
    def piece(number):
        if number == 1:
            raise ZeroDivisionError
        for _ in range(6000):
            time.sleep(0.01)
            advance(0)
        finished.append(number)

    finished = []
    with pytest.raises(ZeroDivisionError):
        run(piece, range(3))
    assert not finished and blas_threads() == {3}


@posix
@pytest.mark.parametrize("pieces", [1, 50])
def test_ctrl_c_does_not_wait_for_a_piece_and_the_next_call_works(three_threads, pieces):
    release, ended = threading.Event(), threading.Event()

    def piece(number):
        if number == 0:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(60)  # like compiled code, this never calls advance
        ended.set()

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), computing():
            run(piece, range(pieces), "Waiting")
        assert not ended.is_set() and blas_threads() == {3}
        assert run(lambda number: number**2, range(4)) == [0, 1, 4, 9]
    finally:
        release.set()
        signal.signal(signal.SIGINT, handler)


@posix
def test_a_script_reports_ctrl_c_at_once_and_a_second_one_abandons_an_endless_piece():
    code = """
import signal, threading
from bayesridge.ground.parallel import run
signal.signal(signal.SIGINT, signal.default_int_handler)
def endless(_):
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    threading.Event().wait()
run(endless, [0], "Waiting")
"""
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as child:
        try:
            assert any(b"KeyboardInterrupt" in line for line in child.stderr)
            while child.poll() is None:
                child.send_signal(signal.SIGINT)
                time.sleep(0.2)
            assert child.returncode == -signal.SIGINT
        finally:
            child.kill()


def test_compiling_does_not_count_toward_the_pace(monkeypatch, capsys):
    clock = iter([0, 40])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(progress.Bar, "compiled_at", 39)
    bar = progress.Bar("Sampling", 4)
    bar.advance(1)
    bar.draw()
    bar.close()
    assert "Sampling ... 0:00:03 left" in capsys.readouterr().err


def test_a_long_phase_shows_before_its_first_piece_ends_then_gives_the_time_left(
    monkeypatch, capsys
):
    monkeypatch.setattr(progress, "DELAY", 0)
    seen = []

    def piece(number):
        wanted = [r"Computing \.\.\. time left not yet known", r"\.\.\. \d:\d\d:\d\d left"][number]
        deadline = time.monotonic() + 30
        while not re.search(wanted, "".join(seen)):
            assert time.monotonic() < deadline, seen
            time.sleep(0.02)
            seen.append(sys.stderr.getvalue())

    with computing(progressbar=True):
        run(piece, range(2))
    assert re.search(r"100% 0:00:00 left", capsys.readouterr().err)


def test_the_time_left_follows_the_pace_so_far():
    assert progress.time_left(elapsed=30, done=1, total=4) == "0:01:30 left"


def test_a_phase_has_a_time_left_once_its_loop_gives_a_pace(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress, "LOG_EVERY", 0)

    def loop():
        for wanted in tracked([r"Solving \.\.\. time left not yet", r"\.\.\. 0:00:\d\d left"]):
            deadline = time.monotonic() + 30
            while not re.search(wanted, sys.stderr.getvalue()):
                assert time.monotonic() < deadline, sys.stderr.getvalue()
                time.sleep(0.02)
        return "solved"

    with computing(progressbar=True):
        assert phase("Solving", loop, operations=3600e9) == "solved"
    assert "100%" in capsys.readouterr().err


@posix
def test_a_phase_uses_every_core_and_ctrl_c_ends_the_work_inside_it(three_threads):
    together, ended = threading.Barrier(3, timeout=30), threading.Semaphore(0)

    def piece(number):
        together.wait()
        if number == 0:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            for _ in tracked(range(6000)):
                time.sleep(0.01)
        finally:
            ended.release()

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), computing():
            phase("Waiting", lambda: run(piece, range(3)), operations=1e12)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert all(ended.acquire(timeout=30) for _ in range(3))


def nuts_means():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # so few draws are warned about
        result = br.compare(
            *simulate(30, 2), tau=1, sigma=1, sampler="nuts", chains=2, draws=200, progressbar=False
        )
    return result.summary()["mean"].to_numpy()


@posix
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_nuts_runs_in_a_worker_of_a_pool():
    exact = br.compare(*simulate(30, 2), tau=1, sigma=1).summary()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        means = pool.apply_async(nuts_means).get(timeout=300)
    assert_allclose((means - exact["mean"]) / exact["sd"], 0, atol=0.3)


GB = 10**9
CONTAINERS = {
    "version 2": {
        "proc/self/cgroup": "0::/",
        "sys/fs/cgroup/memory.max": 2 * GB,
        "sys/fs/cgroup/memory.current": 3 * GB // 2,
        "sys/fs/cgroup/memory.stat": f"anon {GB}\ninactive_file {GB // 2}",
    },
    "version 2, limited by a parent": {
        "proc/self/cgroup": "0::/job/step",
        "sys/fs/cgroup/job/step/memory.max": "max",
        "sys/fs/cgroup/job/step/memory.current": GB,
        "sys/fs/cgroup/job/memory.max": 2 * GB,
        "sys/fs/cgroup/job/memory.current": GB,
    },
    "version 1": {
        "proc/self/cgroup": "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": 2 * GB,
        "sys/fs/cgroup/memory/memory.usage_in_bytes": GB,
    },
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_memory_guard_obeys_a_containers_limit(container, tmp_path, monkeypatch):
    host = psutil.virtual_memory()._replace(available=64 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: host)
    monkeypatch.setattr(limits, "_ROOT", tmp_path)
    assert limits.available_memory() == 64 * GB
    for name, text in CONTAINERS[container].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    with pytest.raises(MemoryError, match=r"1\.6 GB of memory, and 1\.0 GB are available"):
        limits.require_memory(2e8, "This", "Ask for less.")


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs ulimit")
@pytest.mark.parametrize(("resource", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_the_memory_guard_obeys_ulimit(resource, used):
    code = f"""
import psutil, scipy.sparse
br.ridge(X, y, 1)
me = psutil.Process()
me.rlimit(psutil.{resource}, (me.memory_info().{used} + 300_000_000, psutil.RLIM_INFINITY))
br.ridge(X, y, 1)
try:
    br.ridge(scipy.sparse.eye(40_000, 1_000), y, 1)
except ValueError as error:
    print(error)
"""
    assert re.search(r"0\.7 GB of memory, and 0\.[23] GB are available", python(code))
