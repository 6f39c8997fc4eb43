"""A PyMC model's own log-density as a function of one vector, without native compilation."""

from typing import Any

import numpy as np

from bayesridge.bayesian.compat import library
from bayesridge.ground.arrays import Array

pm = library("pymc")
pytensor = library("pytensor")
pt = library("pytensor.tensor")

_SLOPES = ("beta", "beta_penalized", "beta_unpenalized")


class NoModeError(ValueError):
    """The search cannot vouch for a mode of this model."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Cannot find this model's posterior mode: {reason}.")


class Density:
    """log p(x) = smooth(x) − Σ slopeⱼ·|xⱼ − kinkⱼ|, given σ and τ, on the model's value variables.

    The kinks are the model's Laplace priors. Everything is read from its graph.
    """

    def __init__(self, model: Any, given: dict[str, float | None]) -> None:
        self._model = model
        self._variables = _searched(model, given)
        self._values = [model.rvs_to_values[rv] for rv in self._variables]
        self._fixed = {
            model.rvs_to_values[model[name]]: _on_value_scale(model, model[name], value)
            for name, value in given.items()
            if value is not None
        }
        shapes = self._compile([], [_shape(model, rv) for rv in self._variables])()
        self._shapes = [tuple(shape) for shape in shapes]
        self._cuts = np.cumsum([int(np.prod(shape)) for shape in self._shapes])
        self.size = int(self._cuts[-1])

        # The priors of σ and τ are constants here, unless the user has tied them to the slopes.
        tied = [
            rv
            for rv in model.free_RVs
            if rv in self._variables or set(pytensor.graph.ancestors([rv])) & set(self._variables)
        ]
        owners = [*tied, *model.observed_RVs, *model.potentials]
        terms = dict(zip(owners, model.logp(owners, jacobian=False, sum=False), strict=True))
        logp = {rv: term.sum() for rv, term in terms.items()}
        kinked = [rv for rv in self._variables if isinstance(rv.owner.op, pm.Laplace)]
        normal = [rv for rv in self._variables if isinstance(rv.owner.op, pm.Normal)]
        smooth = sum(term for rv, term in logp.items() if rv not in kinked)
        self._gradient = self._compile(self._values, self._slope_of(smooth))
        observed = [terms[rv] for rv in model.observed_RVs]
        self._value = self._compile(self._values, [sum(logp.values()), *observed])
        outputs = [model[name] for name in ("beta", "intercept") if name in model.named_vars]
        self._outputs = self._compile(self._values, model.replace_rvs_by_values(outputs))

        self.kink, width = self._prior_parameters(kinked + normal)
        self.start = self.kink.copy()
        self.prior_sd = width * self._mask(normal)
        self.slope = np.zeros(self.size)
        if kinked:
            prior = self._compile(self._values, self._slope_of(sum(logp[rv] for rv in kinked)))
            away = self.kink + width + np.abs(self.kink)
            self.slope = -self._join(prior(*self._split(away))) * self._mask(kinked)
        self.observations = sum(term.size for term in self._value(*self._split(self.start))[1:])

    def gradient(self, x: Array) -> Array:
        """Of the smooth part."""
        return self._join(self._gradient(*self._split(x)))

    def value(self, x: Array) -> float:
        return float(self._value(*self._split(x))[0])

    def coefficients(self, x: Array) -> tuple[Array, float]:
        """The slopes, and the intercept or 0."""
        beta, *intercept = self._outputs(*self._split(x))
        return np.array(beta, dtype=float), float(intercept[0]) if intercept else 0.0

    def _slope_of(self, logp: Any) -> list[Any]:
        return pytensor.grad(logp, self._values, disconnected_inputs="ignore")

    def _prior_parameters(self, variables: list[Any]) -> tuple[Array, Array]:
        """The location and scale of each coordinate's prior; zeros where it has none."""
        both = [[np.zeros(shape) for shape in self._shapes] for _ in range(2)]
        for rv in variables:
            graphs = self._model.replace_rvs_by_values(rv.owner.op.dist_params(rv.owner)[:2])
            if set(pytensor.graph.ancestors(graphs)) & set(self._values):
                raise NoModeError(f"the prior of {rv.name!r} depends on other coefficients")
            for side, values in zip(both, self._compile([], graphs)(), strict=True):
                side[self._variables.index(rv)] += values
        return self._join(both[0]), self._join(both[1])

    def _mask(self, variables: list[Any]) -> Array:
        return np.repeat([rv in variables for rv in self._variables], np.diff(np.r_[0, self._cuts]))

    def _compile(self, inputs: list[Any], outputs: list[Any]) -> Any:
        mode = pytensor.compile.Mode(linker="py", optimizer="merge")
        outputs = pytensor.graph.clone_replace(outputs, self._fixed)
        return pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")

    def _split(self, x: Array) -> list[Array]:
        pieces = np.split(x, self._cuts[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]

    @staticmethod
    def _join(pieces: list[Array]) -> Array:
        return np.concatenate([np.ravel(piece) for piece in pieces])


def _searched(model: Any, given: dict[str, float | None]) -> list[Any]:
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
    if others := [name for name in free if name not in (*_SLOPES, "intercept", *given)]:
        raise NoModeError(f"it has the further free variable {others[0]!r}. Fix it with pm.do")
    searched = [rv for name, rv in free.items() if name not in given]
    for rv in searched:
        transform = model.rvs_to_transforms[rv]
        if transform is not None and transform.name != "centred":
            raise NoModeError(f"{rv.name!r} is constrained, so its mode may lie on a bound")
    return searched


def _on_value_scale(model: Any, rv: Any, value: float) -> Any:
    constant, transform = pt.constant(value, dtype="float64"), model.rvs_to_transforms[rv]
    return constant if transform is None else transform.forward(constant, *rv.owner.inputs)


def _shape(model: Any, rv: Any) -> Any:
    """Without drawing from ``rv``, which a flat prior forbids."""
    if None not in rv.type.shape:
        return pt.constant(np.array(rv.type.shape, dtype=int))
    size = rv.owner.op.size_param(rv.owner)
    return size if isinstance(size, pt.TensorVariable) else pt.constant(rv.shape.eval())
