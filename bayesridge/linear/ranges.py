"""Refusing data in units so extreme that float64 cannot hold their squares.

``squares`` holds each column's Σw(x − x̄)², and ``weight`` is Σw, the sum of the rows' weights.
"""

import numpy as np

from bayesridge.ground.arrays import EPS, Array

LEAST_SQUARE = 1e-308  # below this, float64 loses digits
_MOST_SQUARE = 1e200  # leaves room for the products that solvers form
_MOST_APART = 152  # powers of 10 between y and the columns; a slope's square must still fit


def require_not_huge(squares: Array, weight: float, names: list[str]) -> None:
    """Refuse the first column whose sum of squares, or variance, is too large."""
    # Comparisons with NaN are false, so a sum that overflowed is refused too.
    fine = (squares < _MOST_SQUARE) & (squares * LEAST_SQUARE < weight)
    if not fine.all():
        raise ValueError(
            f"The values of {names[fine.argmin()]!r} are too large: their sum of squares, with "
            f"any weights, passes {_MOST_SQUARE:g}. Rescale them, or the weights, by a power of 10."
        )


def require_comparable(y_length: float, column_length: float) -> None:
    """Refuse a response so far in size from the longest column that slopes could not be squared."""
    if not (y_length and column_length):
        return
    if (apart := abs(np.log10(y_length) - np.log10(column_length))) > _MOST_APART:
        raise ValueError(
            f"y and the columns differ in size by a factor of about 1e{apart:.0f}, and the most "
            f"allowed is 1e{_MOST_APART}. Rescale y or the columns by a power of 10."
        )


def is_tiny(squares: Array, weight: float) -> Array:
    """Which columns have a sum of squares, or a variance, that is 0 or has lost digits."""
    return squares < LEAST_SQUARE * max(weight, 1)


def require_not_tiny(
    columns: Array, shift: Array, suspect: Array, weight: float, names: list[str]
) -> None:
    """Refuse the first ``suspect`` among these weighted, centred columns that is not constant."""
    # At an ordinary level and weight, so little spread can only be rounding.
    for j in np.flatnonzero(suspect & ((np.abs(shift) < 1e-50) | (weight < 1e-100))):
        if np.abs(columns[:, j]).max() > 4 * EPS * abs(shift[j]) * np.sqrt(weight):
            raise ValueError(
                f"The values of {names[j]!r} are too small: their variance, or their sum of "
                f"squares with any weights, is below {LEAST_SQUARE:g}. Rescale them, or the "
                "weights, by a power of 10."
            )


def require_samplable(sigma: float, tau: float) -> None:
    """Refuse scales at which τ² or σ²τ, which the Gibbs sampler forms, would leave float64."""
    if max(abs(2 * np.log10(tau)), abs(2 * np.log10(sigma) + np.log10(tau))) > 290:
        raise ValueError(
            f"The units are too extreme to sample in: the noise is about {sigma:.0e} and the "
            f"prior's scale about {tau:.0e}. Rescale y or the columns by a power of 10."
        )
