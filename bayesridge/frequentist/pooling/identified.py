"""Whether the data can tell each factor's scale from the columns, the noise and the others."""

from itertools import combinations

import numpy as np

from bayesridge.frequentist.families.maximum import maximum_likelihood
from bayesridge.frequentist.families.problem import FamilyProblem
from bayesridge.frequentist.families.separation import require_free_maximum
from bayesridge.frequentist.pooling.problem import PooledProblem
from bayesridge.frequentist.pooling.reml import Scales
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.linear.cells import reduce_cells
from bayesridge.linear.predictor import predictor


def needs_shrinking(problem: PooledProblem, names: list[str], learns_sigma: bool) -> bool:
    """Whether REML must give the penalized columns a prior. Refuses what even that cannot mend."""
    design, factors = problem.reference.design, problem.factors
    for first, second in combinations(range(len(names)), 2):
        is_same_size = factors.sizes[first] == factors.sizes[second]
        if is_same_size and factors.parents(first, second) is not None:
            raise ValueError(
                f"The pooled factors {names[first]!r} and {names[second]!r} group the rows in the "
                "same way, so their scales cannot be told apart. Keep one."
            )
    _, F, B = predictor(design, problem.rows.X)
    B = B @ (design.balanced.V / design.lengths[:, None] / design.balanced.s)
    crowded = design.dof <= design.rank or _fault(problem, np.hstack([F, B]), names, learns_sigma)
    if crowded and (fault := _fault(problem, F, names, learns_sigma)):
        raise ValueError(fault)
    if problem.family.is_quadratic:
        return bool(crowded)
    plain = FamilyProblem(design, problem.rows, problem.family)
    plain = plain.under(problem.family.settled(None))
    if crowded or maximum_likelihood(plain).separating:
        require_free_maximum(plain)
        return True
    return False


def require_bounded(scales: Scales, names: list[str]) -> None:
    if not (culprits := np.array(names)[scales.unbounded].tolist()):
        return
    if scales.family.has_sigma:
        fault = "fit y exactly, so no noise is left to pool against"
    else:
        fault = (
            "separate the classes, or the zeros from the other counts, so the levels' sd has no "
            "finite estimate"
        )
    raise ValueError(
        f"The columns and the levels of {listed(culprits)} {fault}. Check whether y is constant "
        "within levels, and if so fit one row for each."
    )


def _fault(problem: PooledProblem, columns: Array, names: list[str], learns_sigma: bool) -> str:
    """What goes wrong if these orthonormal columns have a flat prior."""
    n, count = columns.shape
    for f, (name, size) in enumerate(zip(names, problem.factors.sizes, strict=True)):
        within = reduce_cells(problem.factors.only(f), problem.rows.w, columns).within
        varying = int((np.linalg.svd(within, compute_uv=False) > 1e-7).sum()) if count else 0
        if size <= count - varying:
            return (
                f"The unpenalized columns reproduce the {size:,} levels of the pooled factor "
                f"{name!r}, so nothing is left to learn its scale from. Drop or penalize the "
                "columns that are constant within its levels, or leave it out of pooled."
            )
        if learns_sigma and n <= size + varying:
            return (
                f"The pooled factor {name!r} has {size:,} levels for {n:,} rows, too many to tell "
                "its scale from the noise. Pool a coarser factor, or pass sigma."
            )
    return ""
