"""Refusing work that cannot fit in memory, before it starts."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

_ALWAYS_FITS = 2**26  # bytes
_ROOT = Path("/")


class _Layout(NamedTuple):
    """Where one version of Linux's control groups, which limit containers, keeps its figures."""

    mount: str
    limit: str
    usage: str
    cache: tuple[str, str]  # the lines of memory.stat that count files held in memory


# By the controller's name in /proc/self/cgroup, which is empty for version 2.
_LAYOUTS = {
    "": _Layout("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _Layout(
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


class TooLargeError(MemoryError, ValueError):
    """Also a ValueError, so that one ``except`` catches every refusal."""


def require_memory(numbers: float, what: str, remedy: str) -> None:
    """Refuse ``what`` if this many float64 numbers exceed the available memory."""
    needed = 8 * numbers
    if needed > _ALWAYS_FITS and needed > (free := available_memory()):
        raise TooLargeError(
            f"{what} would need {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are "
            f"available. {remedy}"
        )


def available_memory() -> int:
    """The bytes that the machine has to spare, or fewer under a container's or process's limit."""
    return min([psutil.virtual_memory().available, *_room_in_groups(), *_room_in_process()])


def _room_in_process() -> Iterator[int]:
    """The bytes left under ``ulimit -v`` and ``ulimit -d``, on the systems that enforce them."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return
    process = psutil.Process()
    used = process.memory_info()
    for resource, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield max(limit - size, 0)


def _room_in_groups() -> Iterator[int]:
    """The bytes left in this process's control group, and in each group that contains it."""
    for line in _read(_ROOT / "proc/self/cgroup").splitlines():
        _, controller, path = line.split(":", 2)
        if (layout := _LAYOUTS.get(controller)) is None:
            continue
        # A container may see its own group at the mount's top, whatever the path says.
        group = Path(path.lstrip("/"))
        for folder in (_ROOT / layout.mount / part for part in (group, *group.parents)):
            limit, usage = _read(folder / layout.limit), _read(folder / layout.usage)
            if limit.isdigit() and usage.isdigit():  # no limit is spelt "max"
                lines = map(str.split, _read(folder / "memory.stat").splitlines())
                # The kernel drops cached files before it runs out, so they count as free.
                cache = sum(int(words[1]) for words in lines if words[0] in layout.cache)
                yield max(int(limit) - int(usage) + cache, 0)


def _read(path: Path) -> str:
    """The file's text, or nothing on a system that lacks it."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""
