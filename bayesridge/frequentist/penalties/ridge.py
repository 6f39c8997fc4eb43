"""Ridge and least squares in closed form: θ = V·diag(s/(s² + λ))·Uᵀy."""

from bayesridge.ground.arrays import Array
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingDesign, WorkingProblem


def solve(problem: WorkingProblem, lams: Array) -> Array:
    """One column of θ for each λ. At λ = 0 it is the least-squares solution of smallest norm."""
    design = problem.design
    spectrum = design.spectrum
    gain = spectrum.s[:, None] / (spectrum.d[:, None] + lams)
    thetas = spectrum.expand(gain * problem.rotated[0][:, None])
    if not lams.all() and design.rank == len(thetas):
        thetas[:, lams == 0] = least_squares(problem)[0][:, None]
    return thetas


def least_squares(problem: WorkingProblem) -> tuple[Array, float]:
    """A least-squares θ and its residual sum of squares, to the same accuracy in any units."""
    design = problem.design
    inside, rss = design.balanced.split(problem.y)
    return design.balanced.expand(inside / design.balanced.s) / design.lengths, rss


def shrinkage(design: WorkingDesign, lams: Array) -> Array:
    """λ/(d + λ): the share of each direction that stays in the residual."""
    return lams / (design.spectrum.d[:, None] + lams)


def rss(problem: WorkingProblem, lams: Array) -> Array:
    inside, outside = problem.rotated
    return outside + inside**2 @ shrinkage(problem.design, lams) ** 2


def spare(design: WorkingDesign, lams: Array) -> Array:
    """n − k, summed so that it keeps its digits near interpolation."""
    return design.dof - design.spectrum.rank + shrinkage(design, lams).sum(axis=0)


def df(design: WorkingDesign, lams: Array) -> Array:
    d = design.spectrum.d[:, None]
    return len(design.free) + (d / (d + lams)).sum(axis=0)


def sampling_variance(design: WorkingDesign, targets: Targets, lams: Array) -> Array:
    """The diagonal of WXᵀXW for each λ: the estimate's variance per unit of σ²."""
    spectrum = design.spectrum
    gain = spectrum.s[:, None] / (spectrum.d[:, None] + lams)
    return (targets.loading @ spectrum.V) ** 2 @ gain**2 + targets.free_variance[:, None]
