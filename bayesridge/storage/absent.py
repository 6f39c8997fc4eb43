"""The data of a file that lacks the training rows."""

from dataclasses import dataclass
from typing import Any, NoReturn

from bayesridge.linear.working import Coordinates

# What a file says of its rows.
INCLUDED, LEFT_OUT, IN_DASK = "included", "left out", "in Dask"

_WHY = {
    LEFT_OUT: "it was saved with rows=False. Save the original result with its rows, or fit again.",
    IN_DASK: "they stayed in Dask. Fit again from the data.",
}


@dataclass(frozen=True)
class MissingRows:
    """A source of rows over which no pass can be made."""

    why: str

    @property
    def needs(self) -> str:
        """The rest of a sentence on whatever would read them."""
        return f"needs the training rows, and the file has none: {_WHY[self.why]}"

    def reduce(self, *_: Any) -> NoReturn:
        raise ValueError(f"This {self.needs}")


@dataclass(frozen=True)
class Outline(Coordinates):
    """A design of which only the columns' means and sds are known."""

    rank: int
    rows: MissingRows

    @property
    def is_wide(self) -> bool:
        return len(self.penalized) > self.dof

    A = norms = spectrum = balanced = property(lambda self: self.rows.reduce())
