"""What the rows' weights mean."""

from bayesridge.inputs.observations import Observations
from bayesridge.linear.reduced import ReducedRows


def weighed(
    observations: Observations, reduced: ReducedRows | None, kind: str | None
) -> tuple[Observations, ReducedRows | None]:
    """The observations under this ``weight_kind``, and the reduction of those on Dask."""
    if kind is not None:
        raise NotImplementedError("weight_kind")
    return observations, reduced
