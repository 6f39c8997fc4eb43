"""What stands for the training rows when a file lacks them. Whatever reads them gets an error."""

from dataclasses import dataclass
from typing import Any, NoReturn

from bayesridge.inputs.observations import Observations
from bayesridge.linear.working import WorkingDesign

# What a file says of its rows.
INCLUDED, LEFT_OUT, IN_DASK = "included", "left out", "in Dask"

_WHY = {
    LEFT_OUT: "it was saved with rows=False. Save the original result with its rows, or fit again.",
    IN_DASK: "they stayed in Dask. Fit again from the data.",
}


@dataclass(frozen=True)
class Absent:
    """In place of the rows, or of an array that would give them away."""

    why: str

    def message(self, purpose: str) -> str:
        return f"{purpose} needs the training rows, and the file has none: {_WHY[self.why]}"

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(self.message("This"))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or name == "why":  # copying and pickling probe for these
            raise AttributeError(name)
        self.refuse()

    __array__ = __getitem__ = __len__ = __matmul__ = __mul__ = __pow__ = __truediv__ = refuse


@dataclass(frozen=True)
class Unobserved(Observations):
    def in_memory(self, purpose: str) -> NoReturn:
        assert isinstance(self.rows, Absent)
        raise ValueError(self.rows.message(purpose))


@dataclass(frozen=True)
class Outline(WorkingDesign):
    """A design of which only the columns' means and sds are known. Its A is ``Absent``."""

    known_rank: int

    @property
    def is_wide(self) -> bool:
        return len(self.penalized) > self.dof

    @property
    def rank(self) -> int:
        return self.known_rank
