"""What lets credible intervals follow a sandwich without the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.stretch import Factors, SandwichStretch, stretch_factors
from bayesridge.ground.arrays import Array
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingDesign
from bayesridge.storage.covariance import centred_coefficients, variances

_SQUARE = "coefficient", "other_coefficient"


@dataclass(frozen=True)
class StoredStretch:
    """The two sampling covariances of the posterior mean, and the least df of any coefficient."""

    design: WorkingDesign
    model: Array
    sandwich: Array
    df: float

    def _errors(self, targets: Targets) -> list[Array]:
        both = self.model, self.sandwich
        return [np.sqrt(np.maximum(variances(self.design, targets, each), 0)) for each in both]

    def factors(self, targets: Targets, sd: Array, level: float) -> Factors:
        model, sandwich = self._errors(targets)
        return stretch_factors(sd, model, sandwich, np.full(len(sd), self.df), level)

    def ratios(self, targets: Targets) -> Array:
        """Of the sandwich's standard errors to the model's, and at least 1."""
        model, sandwich = self._errors(targets)
        return np.fmax(sandwich / np.where(model > 0, model, np.inf), 1)


@dataclass(frozen=True)
class LargestStretch:
    """Where covariances could give a row away, every target takes the largest of any term."""

    sd: float
    limits: float

    def factors(self, targets: Targets, sd: Array, level: float) -> Factors:
        return Factors(np.full(len(sd), self.sd), np.full(len(sd), self.limits))


def write_stretch(analysis: Analysis, with_covariances: bool) -> Any:
    stretch, shown = analysis.stretch, analysis.coding.targets[analysis.coding.shown]
    assert stretch is not None
    if with_covariances and isinstance(stretch, SandwichStretch):
        weights = stretch.weights(centred_coefficients(analysis.data.design))
        df = np.nanmin(stretch.sandwich.spread(stretch.weights(shown)).df, initial=np.inf)
        model, meat = stretch.sigma**2 * weights @ weights.T, stretch.sandwich.meat.matrix
        stretch = StoredStretch(analysis.data.design, model, weights @ meat @ weights.T, df)
    if with_covariances and isinstance(stretch, StoredStretch):
        covariances = {"model": (_SQUARE, stretch.model), "sandwich": (_SQUARE, stretch.sandwich)}
        return xr.Dataset(covariances, attrs={"df": stretch.df})
    factors = stretch.factors(shown, analysis.posterior.moments(shown)[1], analysis.request.level)
    return xr.Dataset(attrs={"sd": factors.sd.max(), "limits": factors.limits.max()})


def read_stretch(group: Any, design: WorkingDesign) -> StoredStretch | LargestStretch:
    if "model" not in group:
        return LargestStretch(float(group.attrs["sd"]), float(group.attrs["limits"]))
    model, sandwich = group["model"].values, group["sandwich"].values
    return StoredStretch(design, model, sandwich, float(group.attrs["df"]))
