"""A progress bar with the time left, which appears only once the work has proved long."""

import math
import threading
import time
from datetime import timedelta
from typing import Any

DELAY = 1.0  # seconds before the bar appears
LOG_EVERY = 30.0  # seconds between lines, where the output is a file that cannot be redrawn


class Bar:
    """Any thread may count finished work. The thread that waits for the work draws the bar."""

    compiled_at = -math.inf  # when a kernel was last compiled, which says nothing of the pace

    def __init__(self, label: str, total: float) -> None:
        self._label, self._total, self._done = label, total, 0.0
        self._started = time.monotonic()
        self._next_line = self._started
        self._lock = threading.Lock()
        self._display: Any = None

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done += amount

    def draw(self) -> None:
        """Bring the display up to date, if the work has lasted long enough to have one."""
        now, done = time.monotonic(), self._done
        if now < self._started + DELAY:
            return
        elapsed = now - max(self._started, Bar.compiled_at)
        left = time_left(elapsed, done, self._total)
        opening = self._display is None
        if opening:
            self._display = _display()
            self._display.add_task(self._label, total=self._total, left=left)
            self._display.start()
        self._display.update(self._display.task_ids[0], completed=done, left=left, refresh=True)
        console = self._display.console
        if not console.is_terminal and (opening or (done and now >= self._next_line)):
            console.print(f"{self._label} ... {left}", markup=False)
            if done:  # otherwise the first estimate gets a line as soon as there is one
                self._next_line = now + LOG_EVERY

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()


def say(line: str) -> None:
    """Write a line where the bars go."""
    _display().console.print(line, markup=False, highlight=False)


def time_left(elapsed: float, done: float, total: float) -> str:
    """The time that the rest will take at the pace so far. ``elapsed`` is in seconds."""
    if not done:
        return "time left not yet known"
    return f"{timedelta(seconds=round(elapsed * max(total - done, 0) / done))} left"


def _display() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console = Console(stderr=True)
    if console.is_jupyter:
        # rich's notebook display needs ipywidgets; its terminal display does not.
        console = Console(stderr=True, force_jupyter=False, force_terminal=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[left]}"),
        console=console,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
