"""Our warning class, and the wording that messages share."""

import inspect
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1] / "_")[:-1]


class BayesRidgeWarning(UserWarning):
    """The result stands, but something about it needs your attention."""


def warn(*messages: str) -> None:
    """Warn once per message, pointing at the caller's line rather than ours."""
    level, frame = 1, inspect.currentframe()
    while frame and (
        frame.f_code.co_filename.startswith(_PACKAGE)
        or frame.f_globals.get("__name__") == "contextlib"
    ):
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(message, BayesRidgeWarning, stacklevel=level)


def p_in_words(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def listed(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names and count the rest."""
    shown = [repr(str(name)) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(count: int, noun: str) -> str:
    """``1 row``, ``2,000 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def hint(name: str, known: Iterable[str]) -> str:
    """A sentence that helps with a misspelt name."""
    known = list(dict.fromkeys(known))
    close = get_close_matches(name, known, n=3)
    return f"Did you mean {listed(close)}?" if close else f"The names are {listed(known)}."


def joined(parts: list[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
