"""PyMC's formula for a distribution's log-density, asked for once and then filled in.

Writing a formula out as a graph takes PyMC longer than a small search takes to run.
"""

from functools import lru_cache
from typing import Any

from bayesridge.bayesian.compat import library

pm = library("pymc")
pytensor = library("pytensor")
random_generator_type = library("pytensor.tensor.random.type").random_generator_type

# Their formulas hold nothing but their arguments, and do not look into them.
_REUSED = (
    pm.Bernoulli,
    pm.Binomial,
    pm.Flat,
    pm.Laplace,
    pm.NegativeBinomial,
    pm.Normal,
    pm.Poisson,
)


def log_density(rv: Any, value: Any) -> Any:
    """The same graph as ``pm.logp(rv, value)``."""
    op = rv.owner.op
    if not isinstance(op, _REUSED):
        return pm.logp(rv, value, warn_rvs=False)
    arguments = [value, *op.dist_params(rv.owner)]
    blanks, formula = _formula(op, tuple(argument.type for argument in arguments))
    filled = dict(zip(blanks, arguments, strict=True))
    return pytensor.graph.basic.clone_get_equiv(blanks, [formula], False, False, filled)[formula]


@lru_cache(maxsize=64)
def _formula(op: Any, types: tuple[Any, ...]) -> tuple[list[Any], Any]:
    """Blanks for the value and the parameters, and the log-density in terms of them."""
    value, *parameters = blanks = [kind() for kind in types]
    _, rv = op.make_node(random_generator_type(), None, *parameters).outputs
    return blanks, pm.logp(rv, value, warn_rvs=False)
