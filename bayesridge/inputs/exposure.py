"""Exposures: where they have a meaning, and catching one that was passed as the offset."""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.inputs.observations import Observations
from bayesridge.linear.rows import Rows

# Spans of the offset. At the first, one row's exposure is 7e10 times another's.
_DOUBTFUL, _ABSURD = 25.0, 100.0


def require_counts(response: str) -> None:
    """An exposure multiplies an expected count."""
    if response != "counts":
        other = "trials= for the number of trials" if response == "labels" else "weights="
        raise ValueError(
            'exposure belongs to family="poisson" and family="negative_binomial", where it '
            f"multiplies the expected count. Pass one of those, or use offset= or {other}."
        )


def offset_warnings(observations: Observations) -> list[str]:
    """Under a log or logit link, refuse an absurd offset, and warn of a doubtful one."""
    if observations.response == "numbers" or "offset" not in observations.extras:
        return []
    if "offset" not in observations.offset_arguments and not observations.encoding.offsets:
        return []  # it is an exposure's logarithm
    remedy = "pass it as exposure=, which takes the logarithm"
    if observations.response != "counts":
        remedy = "take its logarithm"
    low, high = observations.rows.reduce(lambda rows: _ends([_offset(rows)]), _ends)
    message = (
        f"offset runs from {low:.4g} to {high:.4g}, a span of {high - low:.4g} on the link's "
        f"scale, so it multiplies one row's rate or odds by 10^{(high - low) / np.log(10):.0f} "
        f"against another's. If it is an exposure, {remedy}."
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
