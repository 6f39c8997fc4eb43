"""New rows in the training encoding, with the columns that their new levels would have had."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesridge.ground.arguments import option
from bayesridge.ground.arrays import Array
from bayesridge.ground.limits import require_memory
from bayesridge.ground.messages import counted, listed
from bayesridge.inputs.columns import require_finite, tidy
from bayesridge.inputs.encoding import Encoding, formula_offsets
from bayesridge.inputs.extras import EXTRAS, named_columns, read_extra
from bayesridge.inputs.frames import Table, as_csr, read_table, require_same_rows
from bayesridge.inputs.levels import Coded
from bayesridge.inputs.pooling import NewLevels, Pooling
from bayesridge.inputs.products import Term, Values
from bayesridge.linear.terms import Terms


@dataclass(frozen=True)
class NewRows:
    """The linear predictor is offset + α + Xβ + novel·b, and the data say nothing of b.

    ``novel`` holds the columns that the design would have had for levels that no fitted row has:
    an indicator for a factor, and its product with x for ``g:x``. Rows of one new level share a
    column, so they share its effect. The slope b[j] has the prior of the design's column
    ``like[j]``, which is penalized, in that column's units, and is independent of β.
    """

    X: Array  # (rows, p)
    index: pd.Index
    novel: Array  # (rows, q), where q is 0 if every level has a column
    like: Array  # (q,)
    offset: Array | None = None  # None exactly when the fit had none
    levels: NewLevels | None = None  # of the pooled factors and the smooths


@dataclass(frozen=True)
class NewRowReader:
    """All that is needed to encode new rows. It holds none of the training rows."""

    encoding: Encoding
    named: bool
    terms: Terms
    sd: Array  # of the design's columns, with 0 for a constant one
    offset_arguments: dict[str, str | None]  # as in Observations
    pooling: Pooling | None

    def read(
        self,
        X: Any,
        unseen: str = "raise",
        offset: Any = None,
        exposure: Any = None,
        typical: Collection[str] = (),
    ) -> NewRows:
        """A level that no fitted row has gets a column in ``novel``, and none in ``X``.

        Unless a Categorical declared it, that needs ``unseen="prior"``. A level whose term has no
        single prior, such as an unpenalized factor's, is always an error. ``exposure`` and
        ``offset`` are demanded if the fit had them, and refused if not. The pooled columns
        named in ``typical`` are not read, and their factors' effects are 0.
        """
        option("unseen", unseen, ("raise", "prior"))
        if self.encoding.is_sparse and not self.named and sparse.issparse(X):
            return self._read_sparse(as_csr(X), {"exposure": exposure, "offset": offset})
        whole = new_table(self.encoding, self.named, X)
        table, parts = self._offsets(whole, {"exposure": exposure, "offset": offset})
        frame = _input_frame(self.encoding, self.named, table)
        matrix, values = self.encoding.encode(frame)
        require_finite(matrix, self.encoding.layout.names, frame.index)
        levels = self.pooling.read_new(whole, values, unseen, typical) if self.pooling else None
        parts += formula_offsets(self.encoding, values)
        offset = np.sum(parts, axis=0) if parts else None
        columns, like = [], []
        for term in self.encoding.factor_terms:
            if subject := _new_levels(term, values, unseen):
                for column in term.novel_columns(values):
                    columns.append(column)
                    like.append(self._sibling(column.siblings, term, subject))
        require_memory(
            len(frame) * len(columns),
            f"{len(columns):,} columns for new levels",
            "Predict fewer rows at a time.",
        )
        novel = np.zeros((len(frame), len(columns)))
        for j, column in enumerate(columns):
            novel[column.rows, j] = column.values
        return NewRows(matrix, frame.index, novel, np.array(like, dtype=int), offset, levels)

    def _read_sparse(self, X: Any, given: dict[str, Any]) -> NewRows:
        (n, p), names = X.shape, self.encoding.inputs
        if p != len(names):
            raise ValueError(f"X has {counted(p, 'column')}, but the fit used {len(names):,}.")
        require_finite(X, names, index := pd.RangeIndex(n))
        parts = self._offsets(Table(pd.DataFrame(index=index), False, False), given)[1]
        return NewRows(
            X, index, np.zeros((n, 0)), np.zeros(0, int), np.sum(parts, axis=0) if parts else None
        )

    def _offsets(self, table: Table, given: dict[str, Any]) -> tuple[Table, list[Array]]:
        """The table without these arguments' columns, and what each adds to the offset."""
        parts, taken = [], set()
        for name in given:
            if given[name] is not None and name not in self.offset_arguments:
                raise ValueError(self._not_taken(name))
        for name, column in self.offset_arguments.items():
            if given[name] is None and not (table.named and column in table.frame.columns):
                either = "" if column is None else f"give X the column {column!r}, or "
                raise ValueError(
                    f"The fit had an {name}, so new rows need one: {either}pass {name}=. With "
                    f"{name}={int(name == 'exposure')}, a rate is per unit of exposure."
                )
            value = column if given[name] is None else given[name]
            taken |= set(named_columns({name: value}, table)) - set(self.encoding.inputs)
            extra = read_extra(name, value, table)
            require_same_rows({"X": table, name: extra})
            parts.append(EXTRAS[name].values(tidy(extra.frame.set_axis(table.frame.index))))
        return replace(table, frame=table.frame.drop(columns=list(taken))), parts

    def _not_taken(self, name: str) -> str:
        remedy = "Leave it out."
        if self.offset_arguments:
            remedy = f"Pass {next(iter(self.offset_arguments))}= instead, as in the fit."
        elif self.encoding.offsets:
            remedy = f"Its {listed(self.encoding.offsets)} is computed from X, so set it there."
        return f"The fit had no {name}=, so new rows take none. {remedy}"

    def _sibling(self, siblings: Array, term: Term, subject: str) -> int:
        """The sibling of median scale, provided that they all have one prior."""
        factors, means = self.terms.penalty_factor[siblings], self.terms.prior_mean[siblings]
        if not factors.all():
            why, remedy = "is unpenalized", "Penalize it"
        elif np.ptp(factors) or np.ptp(means):
            why, remedy = "has a penalty_factor or prior_mean that varies by level", "Give it one"
        elif len(varying := siblings[self.sd[siblings] > 0]):
            return int(varying[np.argsort(self.sd[varying], kind="stable")[len(varying) // 2]])
        elif self.terms.scales(self.sd)[siblings[0]]:
            return int(siblings[0])
        else:
            why, remedy = "is constant and cannot be standardized", "Drop it"
        raise ValueError(_no_prior(subject, f"{term.name!r} {why}", remedy))


def _new_levels(term: Term, values: Values, unseen: str) -> str | None:
    """Words for a level of this term that has no column, once it is known to be allowed."""
    subject = None
    for part in term.parts:
        coded = values[part.name]
        if part.levels is None or not isinstance(coded, Coded) or not coded.others:
            continue
        strangers = [level for level in coded.others if level not in part.levels.declared]
        if strangers and unseen == "raise":
            raise ValueError(part.levels.unseen_message(strangers))
        subject = f"Column {part.levels.name!r} has the level {listed(coded.others)}"
        if part.contrasts is not None:
            why = f"{part.name!r} is coded by contrasts"
            raise ValueError(_no_prior(subject, why, "Leave the contrasts out"))
    return subject


def _no_prior(subject: str, why: str, remedy: str) -> str:
    return (
        f'{subject}, which no fitted row has. {why}, so unseen="prior" has no prior to give a new '
        f"level. {remedy}, or recode or remove those rows."
    )


def new_table(encoding: Encoding, named: bool, X: Any) -> Table:
    """New rows as a table. A Series that is indexed by the inputs' names is one row."""
    if isinstance(X, pd.Series) and named and set(encoding.inputs) <= set(map(str, X.index)):
        X = X.to_frame().T.infer_objects()
    return read_table(X, "X")


def _input_frame(encoding: Encoding, named: bool, table: Table) -> pd.DataFrame:
    """The tidy inputs: by name if both tables have names, and otherwise by position."""
    inputs, frame = encoding.inputs, table.frame
    if table.named and (named or set(inputs) <= set(frame.columns)):
        if absent := [name for name in inputs if name not in frame.columns]:
            raise ValueError(
                f"X lacks the column {listed(absent)}, which the fit used. "
                f"Its columns are {listed(frame.columns)}."
            )
        frame = frame[inputs]
    elif frame.shape[1] == len(inputs):
        frame = frame.set_axis(pd.Index(inputs, dtype=object), axis=1)
    else:
        raise ValueError(
            f"X has {counted(frame.shape[1], 'column')}, but the fit used {len(inputs):,}: "
            f"{listed(inputs)}. Pass a single row as [[...]]."
        )
    dates = [name for name in encoding.levels if frame[name].dtype.kind in "mM"]
    return tidy(frame.astype(dict.fromkeys(dates, "category")) if dates else frame)
