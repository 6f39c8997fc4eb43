"""A ``Comparison`` from a file."""

from dataclasses import dataclass
from functools import wraps
from os import PathLike
from typing import Any

import pandas as pd

from bayesridge.api.result import Comparison
from bayesridge.display.document import Document
from bayesridge.ground.arguments import flag
from bayesridge.ground.parallel import computing


@dataclass(frozen=True, repr=False, eq=False)
class LoadedComparison(Comparison):
    """Its report, its tables and its posterior draws are the file's, to the last digit."""

    _stored: dict[tuple[Any, bool], pd.DataFrame]  # by the arguments of ``_summary``
    _report: Document
    _brief: Document
    _methods: str
    _posterior: Any

    def _summary(self, reference: Any, in_sds: bool) -> pd.DataFrame:
        if reference is None or reference is False:
            return self._stored[reference, in_sds]
        return super()._summary(reference, in_sds)

    def _document(self, is_full: bool = False) -> Document:
        return self._report if is_full else self._brief

    def methods(self) -> str:
        """The paragraph as it was saved, which names the versions that made the fit."""
        return self._methods

    @wraps(Comparison.to_arviz)
    def to_arviz(self, *args: Any, **kwargs: Any) -> Any:
        container = super().to_arviz(*args, **kwargs)
        posterior = container["posterior"]
        posterior.attrs.update(self._posterior.attrs)
        for name in set(self._posterior) & set(posterior.data_vars):
            posterior[name].values[...] = self._posterior[name].values
        return container


def load(path: str | PathLike[str], *, allow_formula: bool = False) -> Comparison:
    """The result that :meth:`Comparison.save` wrote, without fitting or sampling again.

    Loading runs nothing from the file. A truncated, foreign or newer file raises ``ValueError``.

    Parameters
    ----------
    path : str or Path
    allow_formula : bool
        A formula is Python code, so a result that was fitted with one predicts only if this is
        True. Pass that only for a file that you trust. All else works without it.
    """
    from bayesridge.storage import netcdf, results

    source, allowed = netcdf.read_path(path), flag("allow_formula", allow_formula)
    with computing():
        saved = results.load(source, allowed)
    with netcdf.undamaged(source):
        report, brief = Document(**saved.report), Document(**saved.brief)
    return LoadedComparison(
        _analysis=saved.analysis,
        _table=saved.tables["summary"],
        _alarms=saved.alarms,
        _cautions=saved.cautions,
        _stored={how: saved.tables[name] for name, how in results.TABLES.items()},
        _report=report,
        _brief=brief,
        _methods=saved.methods,
        _posterior=saved.draws["posterior"],
    )
