"""The levels of a factor or of clusters, and a column's values as codes, whatever their dtype."""

import re
from ast import literal_eval
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import listed
from bayesridge.inputs.columns import is_declared, other_columns, require_complete
from bayesridge.inputs.text import require_one_spelling, spelling


@dataclass(frozen=True)
class Coded:
    """Each row's position among a factor's levels, followed by the ``others`` that it lacks."""

    codes: Array
    others: list[Any]


@dataclass(frozen=True)
class Levels:
    """``values`` have a column each. ``declared`` are known levels that no fitted row has."""

    name: str
    values: list[Any]
    declared: list[Any] = field(default_factory=list)

    @lazy
    def _positions(self) -> dict[Any, int]:
        """A dict, unlike a pandas index, takes True, 1 and 1.0 for one value."""
        return {value: position for position, value in enumerate(self.values)}

    def match(self, column: pd.Series) -> Coded:
        """Find each row's level."""
        require_complete(column.to_frame(self.name))
        codes, uniques = pd.factorize(column)
        positions: list[int] = []
        others: list[Any] = []
        for value in uniques.tolist():
            level = value if value in self._positions else self._identify(value)
            if level in self._positions:
                positions.append(self._positions[level])
            else:
                positions.append(len(self.values) + len(others))
                others.append(level)
        return Coded(np.array(positions, dtype=int)[codes], others)

    def unseen_message(self, others: list[Any]) -> str:
        """Say that these levels are new."""
        return (
            f"Column {self.name!r} has the level {listed(others)}, which the fit never saw. Its "
            f"levels are {listed(self.values)}. Recode or remove those rows, or pass "
            'unseen="prior" to give a new level the effect that its prior expects.'
        )

    @lazy
    def _lookalikes(self) -> dict[Any, Any]:
        return {_appearance(level): level for level in [*self.declared, *self.values]}

    @lazy
    def _kinds(self) -> set[str]:
        return {_kind(level) for level in [*self.declared, *self.values]}

    def _identify(self, value: Any) -> Any:
        """A value that equals no fitted level is new, unless it is one in another form."""
        if value in self.declared:
            return value
        twin = self._lookalikes.get(_appearance(value))
        if self._kinds and _kind(value) not in self._kinds:
            raise ValueError(
                f"Column {self.name!r} holds {_kind(value)}, such as {value!r}, but its levels in "
                f"the fit are {' or '.join(sorted(self._kinds))}: {listed(self.values)}. Give the "
                "column the type that it had in the fit, as with .astype()."
            )
        if isinstance(value, str) and twin is not None:
            raise ValueError(
                f"Column {self.name!r} has the level {value!r}, which differs from the fit's "
                f"{twin!r} only in how it is written. Write it as in the fit."
            )
        if isinstance(value, float) and isinstance(twin, float) and not value.is_integer():
            single = _appearance(value)
            return twin if single in (value, twin) else value  # one of them was a float32
        return value


def _kind(value: Any) -> str:
    if isinstance(value, str):
        return "text"
    return "numbers" if isinstance(value, Number | np.bool_) else f"{type(value).__name__} values"


def _appearance(value: Any) -> Any:
    """Text without its case and spacing, and a fraction in single precision."""
    if isinstance(value, str):
        return spelling(value)
    return float(np.float32(value)) if isinstance(value, float) and abs(value) < 1e30 else value


def column_levels(name: str, column: pd.Series) -> Levels:
    """A column's levels, in category or sorted order."""
    ranked = column.astype("category")
    present, categories = set(ranked.dropna().unique().tolist()), ranked.cat.categories.tolist()
    used = [level for level in categories if level in present]
    return Levels(name, used, [level for level in categories if level not in present])


def tidy_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """Spaces around text are no part of a label, and blank text is a missing one."""
    frame = frame.copy(deep=False)
    for name in other_columns(frame):
        codes, uniques = pd.factorize(frame[name])
        labels = [label.strip() or None if isinstance(label, str) else label for label in uniques]
        if labels != list(uniques):
            frame[name] = np.array([*labels, None], dtype=object)[codes]  # a gap's code is -1
    return frame


def combined(frame: pd.DataFrame) -> pd.Series:
    """A label for each combination of these columns' labels, which is missing if any of them is."""
    frame = tidy_labels(frame)
    require_consistent_labels(frame)
    texts = zip(*(map(label_text, column.tolist()) for _, column in frame.items()), strict=True)
    labels = pd.Series(list(map(repr, texts)), frame.index, "category")
    return labels.mask(frame.isna().any(axis=1).to_numpy())


def as_typed(label: Any) -> str:
    """For a reader: one of those combinations as ``a:b``, and any other label as it is."""
    if not (isinstance(label, str) and re.fullmatch(r"\(['\"].*, ['\"].*['\"]\)", label)):
        return str(label)
    return ":".join(part.removeprefix("text ") for part in literal_eval(label))


def label_codes(frame: pd.DataFrame) -> Array:
    """Each column's labels as 0, 1, and so on, in sorted order."""
    require_consistent_labels(frame)
    return exact_codes(frame)


def exact_codes(frame: pd.DataFrame) -> Array:
    """The same with each label taken as it is spelled, as scikit-learn takes its groups."""
    _require_labels(frame)
    codes = [pd.factorize(column, sort=True)[0] for _, column in frame.items()]
    return np.column_stack(codes).astype(np.int64)


def label_hashes(frame: pd.DataFrame) -> Array:
    """64 bits for each label, which are the same in every partition and every process."""
    _require_labels(frame)
    require_consistent_labels(frame)
    hashes = []
    for _, column in frame.items():
        codes, uniques = pd.factorize(column)
        texts = np.array([label_text(label) for label in uniques.tolist()], dtype=object)
        hashes.append(pd.util.hash_array(texts, categorize=False).view(np.int64)[codes])
    return np.column_stack(hashes)


def label_text(label: Any) -> str:
    """One text for equal labels. A gap makes one partition's 7 a 7.0, and not the others'."""
    if isinstance(label, str):
        return f"text {label}"
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _require_labels(frame: pd.DataFrame) -> None:
    for name in frame:
        require_complete(frame[[name]], name)


def require_consistent_labels(frame: pd.DataFrame) -> None:
    """Refuse text such as North beside north, unless the column's dtype declares them."""
    for name in other_columns(frame):
        if not is_declared(frame[name].dtype):
            texts = (label for label in frame[name].unique() if isinstance(label, str))
            require_one_spelling(name, texts, "If they really differ, use .astype('category').")
