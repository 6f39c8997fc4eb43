"""Keeping a ``Comparison`` in a file. xarray and HDF5 are loaded when they are first needed."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from importlib import import_module
from os import PathLike
from typing import Any

import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.display.document import Document
from bayesridge.ground.arguments import flag
from bayesridge.ground.parallel import computing


class Saving(ABC):
    _analysis: Analysis
    _alarms: list[str]
    _cautions: list[str]

    @abstractmethod
    def _document(self) -> Document: ...

    @abstractmethod
    def _summary(self, reference: Any, in_sds: bool) -> pd.DataFrame: ...

    @abstractmethod
    def methods(self) -> str: ...

    @abstractmethod
    def to_arviz(self, log_likelihood: bool, posterior_predictive: bool, prior: bool) -> Any: ...

    def save(self, path: str | PathLike[str], *, rows: bool = True) -> None:
        """Write one netCDF file, which ArviZ opens as it is and :func:`bayesridge.load` restores.

        An existing file is replaced only once the new one is complete.

        Parameters
        ----------
        path : str or Path
        rows : bool
            The file holds the training rows unless this is False. Without them it keeps the
            tables, the report and the draws, and still predicts, but nothing can be refitted.
            A result with pooled factors needs them.
        """
        from bayesridge.storage import netcdf, results

        target, rows = netcdf.read_path(path), flag("rows", rows)
        draws = self.to_arviz(log_likelihood=False, posterior_predictive=False, prior=False)
        with computing(self._analysis.progressbar):
            saved = results.Saved(
                analysis=self._analysis,
                tables={name: self._summary(*how) for name, how in results.TABLES.items()},
                alarms=self._alarms,
                cautions=self._cautions,
                report=asdict(self._document()),
                methods=self.methods(),
                draws=draws,
            )
            results.save(saved, target, rows, import_module("bayesridge").__version__)
