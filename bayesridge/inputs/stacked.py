"""The data of a model that ``linear/stacking.py`` writes on stacked rows."""

from dataclasses import replace

import numpy as np

from bayesridge.ground.messages import listed
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.levels import Levels
from bayesridge.inputs.new_rows import NewRows
from bayesridge.inputs.pooling import NewLevels, Pooling
from bayesridge.linear.predictor import reference
from bayesridge.linear.random_terms import RandomDesign
from bayesridge.linear.stacking import Stacking

_CLASS = "\0class"  # a pooled column that no table can have


def stacked(data: Dataset, kind: type[Stacking]) -> Dataset:
    observations = data.observations
    rows = observations.in_memory("This family")
    stacking = kind(data.terms, list(map(str, observations.classes)))
    if absent := stacking.absent(rows):
        raise ValueError(f"These rows lack the outcome {listed(absent)}. Merge it with another.")
    stacking.require_estimable(data.design, rows)
    pooling = observations.pooling
    if pooling:
        pooling = _pooling(pooling, stacking, stacking.random(pooling.Z, rows))
    observations = replace(observations, rows=stacking.rows(rows), pooling=pooling)
    problem = reference(stacking.design(data.design))
    return replace(data, observations=observations, problem=problem, plain=data)


def _pooling(plain: Pooling, stacking: Stacking, Z: RandomDesign) -> Pooling:
    """Where each class has its slopes, a factor's levels are crossed with the classes."""
    factors, levels, count = plain.factors, plain.levels, len(stacking.positions)
    if count > 1:
        levels = levels | {_CLASS: Levels("class", stacking.classes)}
        factors = [
            replace(
                each,
                columns=[*each.columns, _CLASS],
                known={
                    (*key, k): count * i + k for key, i in each.known.items() for k in range(count)
                },
            )
            for each in factors
        ]
    return replace(plain, factors=factors, levels=levels, Z=Z, plain=plain)


def stacked_rows(new: NewRows, stacking: Stacking) -> NewRows:
    """A block of rows for each linear predictor. The index stays that of one block."""
    X, sets = stacking.predictors(new.X), len(stacking.positions)
    blocks = len(X) // max(len(new.X), 1)
    return replace(
        new,
        X=X,
        novel=np.kron(np.eye(sets), np.tile(new.novel, (blocks // sets, 1))),
        like=np.array(stacking.columns(new.like), int),
        offset=None if new.offset is None else np.tile(new.offset, blocks),
        levels=new.levels and NewLevels(*map(stacking.random_predictors, new.levels)),
    )
