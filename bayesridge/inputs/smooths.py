"""A formula's ``s(x)`` and ``s(x, by=g)``: as they are typed, and with their splines."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.expressions import Expression, as_text
from bayesridge.inputs.frames import require_design_memory
from bayesridge.inputs.levels import Coded
from bayesridge.inputs.products import Part, Values
from bayesridge.linear.random_terms import RandomTerm
from bayesridge.linear.splines import Spline, make_spline

KNOTS = 20
MOST_COLUMNS = 1_000  # of all the bases together
_LEAST_VALUES = 4


class Typed(NamedTuple):
    x: Expression
    by: Expression | None
    k: int

    @property
    def name(self) -> str:
        return f"s({self.x.quoted})"


def read_smooth(
    tree: ast.expr, aliases: dict[str, str], read: Callable[[str, bool], Expression]
) -> Typed:
    def expression(node: ast.expr) -> Expression:
        if isinstance(node, ast.Name):
            return read(aliases.get(node.id, node.id), True)
        return read(as_text(node, aliases), False)

    typed = f"The formula's {as_text(tree, aliases)}"
    if not isinstance(tree, ast.Call) or len(tree.args) != 1 or as_text(tree.func, {}) != "s":
        raise ValueError(
            f"{typed} must be a smooth of one variable, as in s(x) or s(x, k=10, by=g). For two "
            "variables, write s(x) + s(z)."
        )
    given = {each.arg: each.value for each in tree.keywords}
    if "bs" in given and getattr(given["bs"], "value", None) == "cr":
        del given["bs"]
    for name in given.keys() - {"k", "by"}:
        raise ValueError(
            f"{typed} has {name}=, but s takes only k= and by=. It is always a natural cubic "
            "spline, whose smoothness is learned."
        )
    k = getattr(given["k"], "value", None) if "k" in given else KNOTS
    if not isinstance(k, int) or k < 3:
        raise ValueError(f"{typed} needs a whole number of at least 3 for k, its number of knots.")
    by = expression(given["by"]) if "by" in given else None
    return Typed(expression(tree.args[0]), by, k)


@dataclass(frozen=True)
class Smooth:
    """One curve. With ``by``, each level has one, which is 0 in the other levels' rows."""

    name: str
    x: str  # the texts of the expressions
    by: str | None
    level: int
    spline: Spline
    could_bend_more: bool  # whether it has fewer knots than the data allow

    @property
    def line_name(self) -> str:
        return f"{self.name}.line"

    def line(self, values: Values) -> Array:
        return self._own(values) * (np.asarray(values[self.x]) - self.spline.centre)

    def term(self, values: Values) -> RandomTerm:
        basis = self._own(values) * self.spline.basis(np.asarray(values[self.x])[:, 0])
        return RandomTerm(np.zeros(len(basis), dtype=np.int64), 1, basis)

    def _own(self, values: Values) -> Array | float:
        if not (self.by and isinstance(coded := values[self.by], Coded)):
            return 1.0
        if coded.others:
            raise ValueError(
                f"{self.by!r} has the level {listed(coded.others)}, which no fitted row has, so it "
                "has no curve. Recode or remove those rows."
            )
        return (coded.codes == self.level)[:, None]


def learn_smooth(
    typed: Typed, x: Part, by: Part | None, values: Values, weights: Array
) -> list[Smooth]:
    if x.categorical or len(x.labels) != 1:
        kind = "text or a factor" if x.categorical else "several columns"
        raise ValueError(
            f"{typed.name} needs one column of numbers, and {x.name!r} is {kind}. Make it "
            f"numeric, or write {typed.x.quoted} as a plain term."
        )
    numbers = np.asarray(values[x.name])[:, 0]
    curves = {typed.name: numbers}
    if by and by.levels and isinstance(coded := values[by.name], Coded):
        levels = enumerate(by.levels.values)
        curves = {
            f"{typed.name}:{by.levels.name}[{v}]": numbers[coded.codes == j] for j, v in levels
        }
    # Two rows are kept spare, since a curve through every row would leave no noise to learn from.
    most = min(len(np.unique(numbers)), max(len(numbers) - 2, 3))
    if (count := (k := min(typed.k, most)) * len(curves)) > MOST_COLUMNS:
        raise ValueError(
            f"{typed.name} needs {count:,} columns, and the limit is {MOST_COLUMNS:,}. Lower k, or "
            "give by= a factor with fewer levels."
        )
    for name, own in curves.items():
        if (distinct := len(np.unique(own))) < _LEAST_VALUES:
            raise ValueError(
                f"{name} needs at least {_LEAST_VALUES} distinct values of {x.name!r}, and has "
                f"{distinct}. Write {typed.x.quoted} for a straight line, or C({typed.x.quoted}) "
                "for an effect of each value."
            )
    require_design_memory(len(numbers), count, copies=4)
    spline = make_spline(numbers, weights, k)
    return [
        Smooth(name, x.name, by.name if by else None, level, spline, k < most)
        for level, name in enumerate(curves)
    ]
