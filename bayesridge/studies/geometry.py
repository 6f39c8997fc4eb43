"""The pictures that teach: two coefficients' geometry, and the shrinkage rule for one."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, log_ndtr

from bayesridge.bayesian.priors.base import Tied
from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.penalties.shape import AnyShape
from bayesridge.ground.arrays import Array
from bayesridge.ground.seeds import stream
from bayesridge.inputs.by_column import select

_POINTS = 301
MASSES = (0.95, 0.5)
_PRIOR_DRAWS = 20_000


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
    loss: str  # what ``rss`` is called


def geometry(analysis: Analysis, first: object, second: object) -> Geometry:
    """The other penalized coefficients stay at the estimate; the free ones are fitted."""
    if not isinstance(prior := analysis.prior, Tied):
        raise ValueError(
            f"plot_geometry shows why the estimate is the mode, and the {prior.words.name} prior "
            "has no such estimate. Leave prior out."
        )
    problem, sigma, tau = analysis.fitted.local, analysis.sigma, analysis.tau
    design = problem.design
    pair = [_position(analysis, name) for name in (first, second)]
    if pair[0] == pair[1]:
        raise ValueError("The geometry needs two different terms.")
    A, theta = design.A[:, pair], analysis.solution.theta
    estimate = theta[pair]
    best = estimate + np.linalg.lstsq(A, problem.y - design.A @ theta)[0]
    two = replace(design, penalized=design.penalized[pair], unit=design.unit[pair])
    whole, slice_shape = analysis.penalty.shape(design), analysis.penalty.shape(two)
    others = np.where(np.isin(np.arange(len(theta)), pair), 0, theta)
    if not np.isclose(whole.value(theta), whole.value(others) + slice_shape.value(estimate)):
        raise ValueError(
            f"{first!r} or {second!r} shares its group with other nonzero columns, so the penalty "
            "has no contour for these two alone. Name a group of two, or two single columns."
        )
    boundary = _contour(slice_shape, estimate)

    reach = 3.5 * sigma * np.sqrt(np.diag(np.linalg.inv(A.T @ A + (sigma / tau) ** 2 * np.eye(2))))
    corners = np.vstack([best, estimate - reach, estimate + reach, boundary])
    middle = (corners.max(axis=0) + corners.min(axis=0)) / 2
    half = 0.58 * np.ptp(corners, axis=0).max()
    x, y = (np.linspace(centre - half, centre + half, _POINTS) for centre in middle)
    points = np.stack(np.meshgrid(x, y), axis=-1)

    def excess(at: Array) -> Array:
        return np.einsum("...i,ij,...j->...", at - best, A.T @ A, at - best)

    log_prior = prior.log_density(two, points, tau)
    log_posterior = log_prior - excess(points) / (2 * sigma**2)
    # The prior may reach far beyond the grid, so its levels come from draws.
    draws = prior.draw(two, np.full(_PRIOR_DRAWS, tau), stream(0, "prior levels"))
    return Geometry(
        labels=[_label(analysis, j) for j in two.penalized],
        x=x,
        y=y,
        rss=excess(points),
        touching=float(excess(estimate)),
        least_squares=best,
        estimate=estimate,
        boundary=boundary,
        prior=(log_prior, np.quantile(prior.log_density(two, draws, tau), 1 - np.array(MASSES))),
        posterior=(log_posterior, _levels(log_posterior)),
        loss="RSS" if analysis.family.is_quadratic else "deviance (quadratic)",
    )


def _contour(shape: AnyShape, point: Array) -> Array:
    """The points whose penalty equals this one's, at each degree around the origin."""
    angles, level = np.radians(np.arange(361)), shape.value(point)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    if not level:
        return 0 * rays
    # At distance r along a ray, the penalty is linear·r + quadratic·r².
    quadratic = rays**2 @ shape.square / 2
    linear = shape.value(rays) - quadratic
    return rays * (2 * level / (linear + np.sqrt(linear**2 + 4 * quadratic * level)))[:, None]


def _position(analysis: Analysis, name: object) -> int:
    design = analysis.data.design
    columns = select(design.terms.layout, name, "plot_geometry")
    if len(columns) > 1 or columns[0] not in design.penalized:
        raise ValueError(f"plot_geometry needs single penalized columns, and {name!r} is not one.")
    return int(np.searchsorted(design.penalized, columns[0]))


def _label(analysis: Analysis, j: int) -> str:
    terms = analysis.data.terms
    changes = {
        "as fitted with no reference": terms.indicator[j],
        "less its prior mean": terms.prior_mean[j] != 0,
        "per sd": terms.standardize and not terms.indicator[j],
        "scaled by its penalty factor": terms.penalty_factor[j] != 1,
    }
    return ", ".join([terms.names[j], *(change for change in changes if changes[change])])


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
