"""The pictures that teach: two coefficients' geometry, and the shrinkage rule for one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, gammaincinv, log_ndtr

from bayesridge.comparison.analysis import Analysis
from bayesridge.ground.arrays import Array
from bayesridge.ground.penalty import POWER
from bayesridge.inputs.by_column import select

_POINTS = 301
MASSES = (0.95, 0.5)


@dataclass(frozen=True)
class Geometry:
    """A slice through the estimate, on the scale where the penalty treats both axes alike."""

    labels: list[str]
    x: Array
    y: Array
    rss: Array  # above its least value in the slice
    touching: float  # that excess at the estimate
    least_squares: Array
    estimate: Array
    boundary: Array  # the penalty's contour through the estimate
    prior: tuple[Array, Array]  # log density, and its contour levels for MASSES
    posterior: tuple[Array, Array]


def geometry(analysis: Analysis, first: object, second: object) -> Geometry:
    """The other penalized coefficients stay at the estimate; the free ones are fitted."""
    design, matched, terms = analysis.data.design, analysis.matched, analysis.data.terms
    pair = [_position(analysis, name) for name in (first, second)]
    if pair[0] == pair[1]:
        raise ValueError("The geometry needs two different terms.")
    power, theta = POWER[terms.penalty], matched.solution.theta
    A, estimate = design.A[:, pair], theta[pair]
    residual = analysis.data.problem.y - design.A @ theta
    best = estimate + np.linalg.lstsq(A, residual)[0]
    radius = float(np.linalg.norm(estimate, power))
    spread = matched.sigma * np.sqrt(
        np.diag(np.linalg.inv(A.T @ A + (matched.sigma / matched.tau) ** 2 * np.eye(2)))
    )
    corners = np.array(
        [best, estimate - 3.5 * spread, estimate + 3.5 * spread, [radius] * 2, [-radius] * 2]
    )
    middle, half = (
        (corners.max(axis=0) + corners.min(axis=0)) / 2,
        0.58 * np.ptp(corners, axis=0).max(),
    )
    x, y = (np.linspace(centre - half, centre + half, _POINTS) for centre in middle)
    points = np.stack(np.meshgrid(x, y), axis=-1)

    def excess(at: Array) -> Array:
        return np.einsum("...i,ij,...j->...", at - best, A.T @ A, at - best)

    log_prior = -(np.abs(points / matched.tau) ** power).sum(axis=-1) / power
    log_posterior = log_prior - excess(points) / (2 * matched.sigma**2)
    angles = np.linspace(0, 2 * np.pi, 361)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return Geometry(
        [_label(analysis, design.penalized[k]) for k in pair],
        x,
        y,
        excess(points),
        float(excess(estimate)),
        best,
        estimate,
        radius * circle / np.linalg.norm(circle, power, axis=1, keepdims=True),
        # Under either prior, minus the log density is a gamma variable of shape 2/power.
        (log_prior, -gammaincinv(2 / power, MASSES)),
        (log_posterior, _levels(log_posterior)),
    )


def _position(analysis: Analysis, name: object) -> int:
    design = analysis.data.design
    columns = select(design.terms.layout, name, "plot_geometry")
    if len(columns) > 1 or columns[0] not in design.penalized:
        raise ValueError(f"plot_geometry needs single penalized columns, and {name!r} is not one.")
    return int(np.searchsorted(design.penalized, columns[0]))


def _label(analysis: Analysis, j: int) -> str:
    terms = analysis.data.terms
    changes = ["less its prior mean"] * bool(terms.prior_mean[j])
    changes += ["per sd"] * bool(terms.standardize and not terms.indicator[j])
    changes += ["scaled by its penalty factor"] * bool(terms.penalty_factor[j] != 1)
    return ", ".join([terms.names[j], *changes])


def _levels(log_density: Array) -> Array:
    ranked = np.sort(log_density.ravel())[::-1]
    mass = np.cumsum(np.exp(ranked - ranked[0]))
    return ranked[np.searchsorted(mass, np.array(MASSES) * mass[-1])]


def shrinkage_rule(lam: float, sigma: float) -> pd.DataFrame:
    """Each estimate against the least-squares one, z, for a single column of length 1."""
    z = np.linspace(-1, 1, 401) * (3 * lam + 2 * sigma)
    # The posterior is two truncated normals, centred on z − λ above zero and z + λ below it.
    odds = log_ndtr((z - lam) / sigma) - log_ndtr(-(z + lam) / sigma) - 2 * lam * z / sigma**2
    columns = {
        "ridge": z / (1 + lam),
        "lasso": np.sign(z) * np.maximum(np.abs(z) - lam, 0),
        "lasso_mean": z - lam * (2 * expit(odds) - 1),
    }
    return pd.DataFrame(columns, index=pd.Index(z, name="ols"))
