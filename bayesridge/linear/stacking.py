"""Responses whose coefficients are not one intercept and one slope for each column.

A Cox model has no intercept, an ordinal one has several cutpoints, and a multinomial one has an
intercept and slopes for each class. Each is written as a regression on *stacked* rows: one or more
blocks of n rows, whose columns hold every coefficient, the intercepts among them. All that is
written for one linear predictor then applies. The user's own rows and columns are called *plain*.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from bayesridge.ground.arrays import DEPENDENT, Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.limits import require_memory
from bayesridge.ground.messages import listed
from bayesridge.linear.random_terms import RandomDesign, RandomTerm
from bayesridge.linear.rows import Rows
from bayesridge.linear.terms import Layout, Terms
from bayesridge.linear.working import WorkingDesign

# What an ordinal model's stacked rows hold as y.
BELOW, ABOVE, BETWEEN, UNUSED = 0.0, 1.0, 2.0, 3.0


@dataclass(frozen=True)
class StackedDesign(WorkingDesign):
    """It has the plain design's scales, and a Cox model's has its centre too."""

    plain: WorkingDesign
    stacking: "Stacking"

    @property
    def unstacked(self) -> WorkingDesign:
        return self.plain

    @property
    def dof(self) -> int:
        return self.plain.dof * max(len(self.stacking.positions) - 1, 1)


@dataclass(frozen=True)
class Stacking(ABC):
    plain: Terms
    classes: list[str]

    has_reference_class: ClassVar[bool] = False

    @property
    def prefixes(self) -> list[str]:
        """Of the names of each set of slopes."""
        return [""]

    @property
    def cutpoints(self) -> list[str]:
        return []

    @property
    def intercepts(self) -> list[str]:
        """One for each set of slopes, or none."""
        return []

    @lazy
    def names(self) -> list[str]:
        layout, names = self.plain.layout, list(self.cutpoints)
        for k, prefix in enumerate(self.prefixes):
            names += self.intercepts[k : k + 1] + [prefix + name for name in layout.plain.names]
        return names + [prefix + name for prefix in self.prefixes for name in layout.lines]

    @lazy
    def positions(self) -> Array:
        """(set, plain column): where each slope is among the stacked columns."""
        place = {name: j for j, name in enumerate(self.names)}
        if len(place) < len(self.names):
            raise ValueError(
                "The names of the classes and of the columns combine to the same name twice. "
                "Rename a class or a column."
            )
        sets = [[place[prefix + name] for name in self.plain.names] for prefix in self.prefixes]
        return np.array(sets, int).reshape(len(sets), -1)

    @lazy
    def leads(self) -> Array:
        """The positions of the cutpoints or the intercepts."""
        return np.setdiff1d(np.arange(len(self.names)), self.positions)

    def spread(self, values: Array, lead: float) -> Array:
        """From a value for each plain column, to one for each stacked column."""
        found = np.full(len(self.names), lead, float)
        found[self.positions] = values
        return found

    def columns(self, plain: Any) -> list[int]:
        """The stacked positions of these plain columns."""
        return self.positions[:, np.asarray(plain, int)].ravel().tolist()

    @lazy
    def terms(self) -> Terms:
        plain, layout = self.plain, self.plain.layout
        aliases = {name: self.columns(each) for name, each in layout.aliases.items()}
        if self.has_reference_class:
            for j, name in enumerate(layout.plain.names):
                aliases.setdefault(name, self.columns([j]))
        stacked = Layout(
            names=self.names,
            aliases=aliases,
            factors=[own[each].tolist() for own in self.positions for each in layout.factors],
            lines=[prefix + name for prefix in self.prefixes for name in layout.lines],
            leads=self.cutpoints + self.intercepts,
        )
        factors, means = self.spread(plain.penalty_factor, 0), self.spread(plain.prior_mean, 0)
        return Terms(stacked, plain.degree, factors, means, plain.standardize, False, plain.bounds)

    def design(self, plain: WorkingDesign) -> StackedDesign:
        """Its φ measures each intercept at the columns' means, as the plain design's does."""
        sets = len(self.positions)
        parts: dict[str, Any] = {
            "terms": self.terms,
            "n": plain.n,
            "weight": plain.weight,
            "shift": np.zeros(len(self.names)),
            "sd": self.spread(plain.sd, 1),
            "unit": np.tile(plain.unit, sets),
            "A": plain.A,
            "norms": plain.norms,
            "rotation": plain.rotation,
        }
        for role in ("constant", "redundant", "free", "penalized"):
            parts[role] = np.array(self.columns(getattr(plain, role)), int)
        return StackedDesign(**parts | self._own_parts(plain, parts), plain=plain, stacking=self)

    @abstractmethod
    def _own_parts(self, plain: WorkingDesign, usual: dict[str, Any]) -> dict[str, Any]:
        """R, C, and whichever other fields of the design are not the ``usual`` ones."""

    @abstractmethod
    def rows(self, plain: Rows) -> Rows:
        """Those that are fitted."""

    def random(self, Z: RandomDesign, plain: Rows) -> RandomDesign:
        """The random terms on those."""
        return self.random_predictors(Z)

    @abstractmethod
    def predictors(self, X: Array) -> Array:
        """The blocks of stacked rows that give each linear predictor of these plain rows."""

    def random_predictors(self, Z: RandomDesign) -> RandomDesign:
        return Z

    def absent(self, plain: Rows) -> list[str]:
        """The classes that these rows lack."""
        counts = np.bincount(plain.y.astype(int), minlength=len(self.classes))
        return [name for name, count in zip(self.classes, counts, strict=True) if not count]

    @abstractmethod
    def require_estimable(self, design: WorkingDesign, plain: Rows) -> None:
        """Refuse plain data that this kind of model cannot take."""

    def recoding(self, matrix: Any, reference: int | None) -> Any:
        """A linear map of the plain intercept and slopes, as one of the stacked coefficients.

        Both have a first row and column for the intercept. ``reference`` is a class.
        """
        size, slopes = 1 + len(self.names), 1 + self.positions[0]
        found = sparse.lil_array((size, size))
        found[1 + self.leads, 1 + self.leads] = 1
        for j in 1 + self.leads:  # a cutpoint is minus an intercept
            found[j, slopes] = -matrix[:1, 1:].toarray()
        return found.tocsr() + _placed(matrix[1:, 1:], slopes, size)


class Survival(Stacking):
    """One block. The baseline hazard takes the intercept's place."""

    def _own_parts(self, plain: WorkingDesign, usual: dict[str, Any]) -> dict[str, Any]:
        return {"shift": plain.shift, "R": plain.R[1:, 1:], "C": plain.C[1:]}

    def rows(self, plain: Rows) -> Rows:
        return replace(plain, plain=plain)

    def predictors(self, X: Array) -> Array:
        return X

    def absent(self, plain: Rows) -> list[str]:
        return [] if plain.y.any() else ["event"]

    def require_estimable(self, design: WorkingDesign, plain: Rows) -> None:
        assert plain.times is not None
        strata = plain.times[:, 2].astype(int)
        first = np.zeros(strata.max() + 1, int)
        first[strata] = np.arange(len(strata))
        free = plain.X[:, design.free] / design.sd[design.free]
        within = np.abs(np.diag(np.linalg.qr(free - free[first[strata]], mode="r")))
        if len(lost := design.free[within < DEPENDENT * len(free)]):
            raise ValueError(
                f"The unpenalized column {listed(design.terms.named(lost))} does not vary within "
                "the strata, whose baseline hazards absorb its effect. Drop it."
            )


class Cumulative(Stacking):
    """P(y > class k) has the log-odds xβ − cutₖ. A row's likelihood is a product of three parts:

        P(y ≤ own class) · P(y > the class before) · (1 − exp(−the gap between those cutpoints)).

    Each part has a block. The first class lacks the last two, and the last class all but one.
    """

    @property
    def cutpoints(self) -> list[str]:
        return [f"{a}|{b}" for a, b in zip(self.classes, self.classes[1:], strict=False)]

    def _own_parts(self, plain: WorkingDesign, usual: dict[str, Any]) -> dict[str, Any]:
        (R, C), count = _uncentred(plain), len(self.leads)
        source = np.r_[np.zeros(count, int), 1 : len(R)]
        R = R[np.ix_(source, source)]
        R[:count, :count] *= np.eye(count)
        R[:count, count:] *= -1
        C = C[source] * np.where(source, 1, -1)[:, None]
        return {"free": np.r_[self.leads, usual["free"]], "R": R, "C": C}

    def require_estimable(self, design: WorkingDesign, plain: Rows) -> None:
        if not self.plain.fit_intercept:
            raise ValueError(
                "The cutpoints of an ordinal model are its intercepts, and it cannot do without "
                "them. Leave fit_intercept=False out, and any 0 or - 1 in the formula."
            )

    def _kinds(self, plain: Rows) -> Array:
        has_above, has_below = plain.y < len(self.leads), plain.y > 0
        present = np.array([has_above, has_below, has_above & has_below])
        return np.where(present, np.array([BELOW, ABOVE, BETWEEN])[:, None], UNUSED).ravel()

    def _has_slopes(self, plain: Rows) -> Array:
        return self._kinds(plain) <= ABOVE

    def rows(self, plain: Rows) -> Rows:
        count, own, kinds = len(self.leads), plain.y.astype(int), self._kinds(plain)
        _require_room(3 * len(plain), len(self.names))
        upper, lower = np.eye(count + 1, count)[own], np.eye(count + 1, count, -1)[own]
        X = np.block([[-upper, plain.X], [-lower, plain.X], [upper - lower, 0 * plain.X]])
        X[kinds == UNUSED] = 0
        rows = _tiled(plain, X, kinds, 3)
        if rows.offset is None:
            return rows
        return replace(rows, offset=rows.offset * self._has_slopes(plain))

    def random(self, Z: RandomDesign, plain: Rows) -> RandomDesign:
        tiled, used = Z[np.tile(np.arange(Z.rows), 3)], self._has_slopes(plain)
        return replace(tiled, terms=tuple(term.weighted(used) for term in tiled.terms))

    def predictors(self, X: Array) -> Array:
        count = len(self.leads)
        return np.hstack([-np.eye(count).repeat(len(X), axis=0), np.tile(X, (count, 1))])

    def random_predictors(self, Z: RandomDesign) -> RandomDesign:
        return Z[np.tile(np.arange(Z.rows), len(self.leads))]


class ByClass(Stacking):
    """A block for each class, with its own slopes. Only the differences between blocks matter.

    So the first class's intercept and unpenalized slopes are held at 0. The penalty treats all the
    classes alike, and so do the random terms: their effects differ by class, and share their sds.
    """

    has_reference_class = True

    @property
    def prefixes(self) -> list[str]:
        return [f"{name}: " for name in self.classes]

    @property
    def intercepts(self) -> list[str]:
        return [f"{prefix}intercept" for prefix in self.prefixes] * self.plain.fit_intercept

    def _own_parts(self, plain: WorkingDesign, usual: dict[str, Any]) -> dict[str, Any]:
        (R, C), count = _uncentred(plain), len(self.classes)
        _require_room((count - 1) * len(plain.A), count * len(plain.penalized))
        # A design is wide by its shape, so a tall one keeps a row of zeros for the classes' sum.
        contrasts = helmert(count) if plain.is_wide else np.pad(helmert(count), ((0, 1), (0, 0)))
        flat = np.column_stack([self.leads.reshape(count, -1), self.positions[:, plain.free]])
        return {
            "free": flat[1:].ravel(),
            "redundant": np.sort(np.r_[flat[0], usual["redundant"]]),
            "R": np.kron(np.eye(count - 1), R),
            "C": np.kron(np.eye(count)[1:] - np.eye(1, count), C),
            "A": np.kron(contrasts, plain.A),
            "norms": np.tile(plain.norms, count) * np.sqrt(1 - 1 / count),
        }

    def rows(self, plain: Rows) -> Rows:
        is_own = plain.y == np.arange(len(self.classes))[:, None]
        return _tiled(plain, self.predictors(plain.X), is_own.ravel() * 1.0, len(is_own))

    def predictors(self, X: Array) -> Array:
        _require_room(len(self.classes) * len(X), len(self.names))
        blocks = np.zeros((len(self.classes), len(X), len(self.names)))
        for k, block in enumerate(blocks):
            block[:, self.positions[k]], block[:, self.leads[k : k + 1]] = X, 1
        return blocks.reshape(-1, len(self.names))

    def random_predictors(self, Z: RandomDesign) -> RandomDesign:
        count = len(self.classes)

        def by_class(term: RandomTerm) -> RandomTerm:
            if term.is_smooth:
                values = np.kron(np.eye(count), term.values)
                return replace(term, codes=np.tile(term.codes, count), values=values)
            codes = (term.codes * count + np.arange(count)[:, None]).ravel()
            values = np.tile(term.values, (count, 1))
            return replace(term, codes=codes, size=count * term.size, values=values)

        return RandomDesign(tuple(map(by_class, Z.terms)), count * Z.rows)

    def require_estimable(self, design: WorkingDesign, plain: Rows) -> None:
        for name, is_given in (
            ("An offset", plain.offset is not None),
            ("prior_mean", self.plain.prior_mean.any()),
        ):
            if is_given:
                raise ValueError(
                    f"{name} would be the same for every class of a multinomial model, and so "
                    "change no probability. Leave it out."
                )

    def recoding(self, matrix: Any, reference: int | None) -> Any:
        """Without a reference class, what has a flat prior is centred over the classes."""
        count, first = len(self.classes), int(not self.plain.fit_intercept)
        matrix = matrix[first:, first:]
        if reference is None:
            is_flat = np.r_[True, self.plain.penalty_factor == 0][first:]
            shared = sparse.diags_array(is_flat * 1.0) @ matrix
            found = sparse.kron(np.eye(count), matrix)
            found -= sparse.kron(np.full((count, count), 1 / count), shared)
        else:
            found = sparse.kron(np.eye(count) - np.eye(1, count, reference), matrix)
        places = np.column_stack([self.leads.reshape(count, -1), self.positions])
        return _placed(found, 1 + places.ravel(), 1 + len(self.names))


def _placed(matrix: Any, places: Array, size: int) -> Any:
    """A square matrix as these rows and columns of a larger one."""
    cells = sparse.coo_array(matrix)
    return sparse.csr_array((cells.data, (places[cells.row], places[cells.col])), (size, size))


def _uncentred(plain: WorkingDesign) -> tuple[Array, Array]:
    """R and C, with the intercept in γ taken at columns of 0."""
    R, C = plain.R.copy(), plain.C.copy()
    if plain.terms.fit_intercept:
        R[0, 1:] += R[0, 0] * plain.shift[plain.free]
        C[0] += R[0, 0] * plain.shift[plain.penalized] * plain.unit
    return R, C


def _tiled(plain: Rows, X: Array, y: Array, blocks: int) -> Rows:
    return replace(plain.tiled(blocks), X=X, y=y, plain=plain)


def _require_room(rows: int, columns: int) -> None:
    what = f"A model of these classes, with {columns:,} coefficients,"
    require_memory(3 * rows * columns, what, "Merge some classes, or fit fewer rows or columns.")
