"""The terms of a PyMC model's log-density, and their values, without compiling anything."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from bayesridge.bayesian.compat import library
from bayesridge.ground.arrays import Array

pm = library("pymc")
pytensor = library("pytensor")
pt = library("pytensor.tensor")
RandomVariable = library("pytensor.tensor.random.op").RandomVariable
random_generator_type = library("pytensor.tensor.random.type").random_generator_type

_SEARCHED = ("beta", "beta_penalized", "beta_unpenalized", "intercept", "pooled_z")

Known = dict[Any, Any]  # what each variable of the graph has been found to be

# Their formulas hold nothing but their arguments, and do not look into them.
_REUSED = (
    pm.Bernoulli,
    pm.Binomial,
    pm.Flat,
    pm.Gamma,
    pm.Laplace,
    pm.NegativeBinomial,
    pm.Normal,
    pm.Poisson,
)


class NoModeError(ValueError):
    """The search cannot vouch for a mode of this model."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Cannot find this model's posterior mode: {reason}.")


def perform(node: Any, inputs: list[Any]) -> list[Any]:
    """The outputs of one node, by PyTensor's own Python code for it."""
    if isinstance(node.op, RandomVariable):
        raise NoModeError("its density holds a random variable that is not part of the model")
    cells: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, inputs, cells)
    return [cell[0] for cell in cells]


class Graph:
    """A model whose ``given`` variables are held at their values, and whose others form x.

    x is measured from ``origin``. A variable that starts with ordered entries is searched as it is,
    from a point where they are in order: a likelihood keeps them so. So is one with ``bounds``.
    """

    def __init__(self, model: Any, given: dict[str, Any], origin: Array | None) -> None:
        self.model = model
        self.searched = _searched(model, given)
        self.values = [model.rvs_to_values[rv] for rv in self.searched]
        self._fixed: Known = {}
        self._stands_for = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        for rv in model.free_RVs:
            value, transform = model.rvs_to_values[rv], model.rvs_to_transforms[rv]
            if rv not in self.searched:
                self._fixed[rv] = np.asarray(given[rv.name], dtype=float)
            elif transform is None or transform.name in ("ordered", "interval"):
                self._stands_for[rv] = value
            else:
                self._stands_for[rv] = transform.backward(value, *rv.owner.inputs)
        self.shapes = [self._shape(rv) for rv in self.searched]
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes])
        self.size = int(ends[-1])
        self.positions = np.split(np.arange(self.size), ends[:-1])  # of each variable in x
        self.origin, self.start = (
            np.zeros(self.size) if origin is None else origin,
            np.zeros(self.size),
        )
        self.bounds = np.outer([-np.inf, np.inf], np.ones(self.size))
        for rv, positions in zip(self.searched, self.positions, strict=True):
            if hasattr(transform := model.rvs_to_transforms[rv], "args_fn"):
                for side, end in enumerate(transform.args_fn(*rv.owner.inputs)):
                    if end is not None:
                        self.bounds[side, positions] = self.walk(pt.as_tensor(end), {}, perform)
            count = getattr(model.rvs_to_transforms[rv], "count", 0)
            self.start[positions[:count]] = np.arange(count) - (count - 1) / 2

    def owners(self) -> list[Any]:
        """The variables and potentials whose terms of the log-density can change with x."""
        searched = set(self.searched + self.values)
        everything = [*self.model.basic_RVs, *self.model.potentials]
        return [owner for owner in everything if searched & set(pytensor.graph.ancestors([owner]))]

    def term(self, owner: Any) -> Any:
        """The owner's term. ``Model.logp`` gives the same, but first rewrites the whole model."""
        if owner in self.model.potentials:
            return owner
        if isinstance(owner.owner.op, RandomVariable):
            value = self.model.rvs_to_values[owner] if owner in self.model.observed_RVs else owner
            return log_density(owner, value)
        return self.rewritten_term(owner)

    def rewritten_term(self, owner: Any) -> Any:
        """The owner's term as a function of ``values``, which PyTensor can differentiate."""
        for rv in self._fixed:
            value, transform = self.model.rvs_to_values[rv], self.model.rvs_to_transforms[rv]
            self._stands_for[value] = transform.forward(rv, *rv.owner.inputs) if transform else rv
        return self.model.logp([owner], jacobian=False, sum=False)[0]

    def evaluate(self, outputs: list[Any], x: Array) -> list[Array]:
        """The outputs' values at x."""
        known = {
            value: (self.origin + x)[positions].reshape(shape)
            for value, positions, shape in zip(
                self.values, self.positions, self.shapes, strict=True
            )
        }
        return [self.walk(output, known, perform) for output in outputs]

    def walk(self, output: Any, known: Known, apply: Callable[[Any, list[Any]], list[Any]]) -> Any:
        """Find ``output`` by applying each node to its inputs. ``known`` gains all that is met."""
        known.update(self._fixed)
        pending = [output]
        while pending:
            variable = pending[-1]
            node = variable.owner
            if variable in known:
                pending.pop()
            elif variable in self._stands_for:
                if (other := self._stands_for[variable]) in known:
                    known[variable] = known[other]
                else:
                    pending.append(other)
            elif node is None:
                known[variable] = _data(variable)
            elif missing := [needed for needed in node.inputs if needed not in known]:
                pending.extend(missing)
            else:
                inputs = [known[needed] for needed in node.inputs]
                known.update(zip(node.outputs, apply(node, inputs), strict=True))
        return known[output]

    def _shape(self, rv: Any) -> tuple[int, ...]:
        """Without drawing from ``rv``, which a flat prior forbids."""
        if None not in rv.type.shape:
            return tuple(rv.type.shape)
        if rv.owner.op.ndim_supp:
            lengths = pm.pytensorf.constant_fold(tuple(rv.shape), raise_not_constant=False)
            return tuple(int(self.walk(pt.as_tensor(n), {}, perform)) for n in lengths)
        size = rv.owner.op.size_param(rv.owner)
        if isinstance(size, pt.TensorVariable):
            return tuple(self.walk(size, {}, perform))
        parameters = rv.owner.op.dist_params(rv.owner)
        shapes = [np.shape(self.walk(parameter, {}, perform)) for parameter in parameters]
        return np.broadcast_shapes(*shapes)


def _data(variable: Any) -> Any:
    if isinstance(variable, pytensor.graph.Constant):
        return variable.data
    if isinstance(variable, pytensor.compile.SharedVariable):
        return variable.get_value(borrow=True)
    raise NoModeError(f"its density needs a value for {variable}")


def _searched(model: Any, given: dict[str, Any]) -> list[Any]:
    """The variables to search over, once the model is known to be of a kind that we can climb."""
    if not isinstance(model, pm.Model):
        raise TypeError(f"model must be a pm.Model, not a {type(model).__name__}.")
    if "beta" not in model.named_vars or model["beta"].ndim != 1:
        raise NoModeError("it has no vector of slopes named 'beta'")
    free = {rv.name: rv for rv in model.free_RVs}
    for name, value in given.items():
        if name in free and value is None:
            raise ValueError(
                f"The model leaves {name} free. Pass {name}=: the mode is the one given {name}, "
                "because the joint mode is another point and may not exist."
            )
        if name not in free and value is not None:
            raise ValueError(f"The model has no free {name}, so leave {name}= out.")
    if others := [name for name in free if name not in (*_SEARCHED, *given)]:
        raise NoModeError(f"it has the further free variable {others[0]!r}. Fix it with pm.do")
    searched = [rv for name, rv in free.items() if name not in given]
    if not searched:
        raise NoModeError("its slopes are not free")
    for rv in searched:
        transform = model.rvs_to_transforms[rv]
        is_cut = getattr(transform, "name", "") == "interval" and isinstance(
            rv.owner.op, pm.Normal | pm.Laplace
        )
        if transform is not None and transform.name not in ("centred", "ordered") and not is_cut:
            raise NoModeError(f"{rv.name!r} is constrained, so its mode may lie on a bound")
    return searched


def log_density(rv: Any, value: Any) -> Any:
    """The same graph as ``pm.logp(rv, value)``, from a formula that PyMC is asked for only once.

    Writing a formula out as a graph takes PyMC longer than a small search takes to run.
    """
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
