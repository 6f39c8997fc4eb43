"""Catching an exposure that was passed as the offset without its logarithm."""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.inputs.observations import Observations
from bayesridge.linear.rows import Rows

# Spans of the offset. At the first, one row's exposure is 7e10 times another's.
_DOUBTFUL, _ABSURD = 25.0, 100.0


def offset_warnings(observations: Observations) -> list[str]:
    """Under a log or logit link, refuse an absurd offset, and warn of a doubtful one."""
    if observations.response == "numbers" or "offset" not in observations.extras:
        return []
    low, high = observations.rows.reduce(lambda rows: _ends([_offset(rows)]), _ends)
    message = (
        f"offset runs from {low:.4g} to {high:.4g}, a span of {high - low:.4g} on the link's "
        f"scale, so it multiplies one row's rate or odds by 10^{(high - low) / np.log(10):.0f} "
        "against another's. If it is an exposure, pass offset=np.log(exposure)."
    )
    if high - low > _ABSURD:
        raise ValueError(message)
    return [message] if high - low > _DOUBTFUL and low >= 0 else []


def _offset(rows: Rows) -> Array:
    assert rows.offset is not None
    return rows.offset


def _ends(parts: list[Array]) -> Array:
    """The least and the greatest value, or nothing if there are none."""
    values = np.concatenate(parts)
    return np.array([values.min(), values.max()]) if len(values) else values
