"""A progress bar that appears only once the work has proved long."""

import threading
import time
from typing import Any

DELAY = 1.0  # seconds


class Bar:
    """Counts finished work, from any thread. A ``label`` of None keeps it hidden."""

    def __init__(self, label: str | None, total: float) -> None:
        self._label, self._total, self._done = label, total, 0.0
        self._due = time.monotonic() + DELAY
        self._lock = threading.Lock()
        self._display: Any = None

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done += amount
            if self._display is None and self._label and time.monotonic() >= self._due:
                self._display = _open(self._label, self._total)
            if self._display is not None:
                self._display.update(self._display.task_ids[0], completed=self._done)

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()


def _open(label: str, total: float) -> Any:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    if console.is_jupyter:
        # rich's notebook display needs ipywidgets; its terminal display does not.
        console = Console(stderr=True, force_jupyter=False, force_terminal=True)
    if not console.is_terminal:
        console.print(f"{label} ...", markup=False)  # a log gets the bar only when it is done
    display = Progress(console=console, redirect_stdout=False, redirect_stderr=False)
    display.add_task(label, total=total)
    display.start()
    return display
