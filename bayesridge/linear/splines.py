"""The natural cubic spline, in a basis in which its roughness penalty is a ridge penalty."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy.linalg import solve_triangular

from bayesridge.ground.arrays import Array


@dataclass(frozen=True)
class Spline:
    """f(x) = slope·(x − centre) + basis(x)·u, for which ∫f″² = ‖u‖².

    The basis is orthogonal to a constant and to x over the rows that it was made for.
    """

    centre: float
    knots: Array  # less the centre
    at_knots: Array  # (knot, column): the basis there

    def basis(self, x: Array) -> Array:
        """Beyond the outer knots it goes straight on."""
        spline = scipy.interpolate.CubicSpline(self.knots, self.at_knots, bc_type="natural")
        x = x - self.centre
        inside = np.clip(x, self.knots[0], self.knots[-1])
        found, beyond = spline(inside), np.flatnonzero(x != inside)
        found[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], 1)
        return found


def make_spline(x: Array, weights: Array, count: int) -> Spline:
    """With ``count`` knots at quantiles of the distinct values."""
    shares, centre = weights / weights.sum(), float(np.average(x, weights=weights))
    knots = np.quantile(np.unique(x - centre), np.linspace(0, 1, count))
    # f″ is linear between its values γ at the knots, and 0 at the ends. So ∫f″² = γᵀBγ.
    gaps = np.diff(knots)
    B = np.diag(gaps[:-1] + gaps[1:]) / 3 + (np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)) / 6
    second = solve_triangular(np.linalg.cholesky(B).T, np.eye(count - 2))
    bent = scipy.interpolate.make_interp_spline(knots, np.pad(second, ((1, 1), (0, 0))), k=1)
    at_knots = bent.antiderivative(2)(knots)

    basis, line = Spline(centre, knots, at_knots).basis(x), x - centre
    level, slope = shares @ basis, (shares * line) @ basis / (shares @ line**2)
    basis -= level + np.outer(line, slope)
    # Demmler and Reinsch's rotation makes the columns orthogonal, the smoothest first.
    axes = np.linalg.eigh(basis.T @ (shares[:, None] * basis))[1][:, ::-1]
    return Spline(centre, knots, (at_knots - level - np.outer(knots, slope)) @ axes)
