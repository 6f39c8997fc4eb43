"""Refusing work that cannot fit in memory, before it starts."""

import psutil

_ALWAYS_FITS = 2**26


class TooLargeError(MemoryError, ValueError):
    """Also a ValueError, so that one ``except`` catches every refusal."""


def require_memory(numbers: float, what: str, remedy: str) -> None:
    """Refuse ``what`` if this many float64 numbers exceed the available memory."""
    needed = 8 * numbers
    if needed > _ALWAYS_FITS and needed > (free := psutil.virtual_memory().available):
        raise TooLargeError(
            f"{what} would need {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are "
            f"available. {remedy}"
        )
