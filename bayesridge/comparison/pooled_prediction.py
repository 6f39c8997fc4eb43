"""New rows with their pooled levels."""

from dataclasses import dataclass, replace

import numpy as np

from bayesridge.bayesian.draws import Draws
from bayesridge.comparison.pooled import PooledAnalysis
from bayesridge.comparison.prediction import Forecast
from bayesridge.ground.arrays import Columns
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.new_rows import new_table
from bayesridge.inputs.pooling import NewLevels
from bayesridge.linear.targets import Targets


@dataclass(frozen=True)
class PooledForecast(Forecast):
    """An unseen level's effect is 0 in the estimate, and N(0, τ_f²) in each draw."""

    analysis: PooledAnalysis
    levels: NewLevels

    @lazy
    def _plain(self) -> Forecast:
        return Forecast(self.analysis, self.rows, self.cases)

    @lazy
    def targets(self) -> Targets:
        effects = np.pad(self.analysis.pooled_fit.joint.effects, (0, len(self.levels.strangers)))
        plain = self._plain.targets
        return replace(plain, fixed=plain.fixed + effects[self.levels.codes].sum(axis=0))

    @lazy
    def _with_levels(self) -> tuple[Draws, Targets]:
        draws = replace(self.analysis.draws, theta=self._plain.draws.theta)
        levels, seed = self.levels, self.analysis.request.chains.seed
        return draws.with_levels(self._plain.widened, levels.codes, levels.strangers, seed)

    @lazy
    def draws(self) -> Draws:
        return self._with_levels[0]

    @lazy
    def widened(self) -> Targets:
        return self._with_levels[1]

    def confidence(self, methods: tuple[str, ...]) -> Columns:
        """NaN: a level's effect is random, so a row's mean is no fixed value to be covered."""
        return self.analysis.fitter.confidence(None, None).at(self.targets, 0.5)


def with_levels(plain: Forecast, X: object, unseen: str) -> Forecast:
    """The forecast of the rows X, with their levels if the analysis has pooled factors."""
    if not isinstance(analysis := plain.analysis, PooledAnalysis):
        return plain
    levels = analysis.pooling.read_new(
        new_table(analysis.data.observations.encoding, True, X), unseen
    )
    return PooledForecast(analysis, plain.rows, plain.cases, levels)
