"""What a ``Comparison`` gives to a paper: its table and its paragraph on methods."""

from typing import Any

from bayesridge.api.result_tables import Tables
from bayesridge.comparison.pooled_tables import scales_table
from bayesridge.comparison.smooth_tables import smooths_table
from bayesridge.comparison.summaries import reference_names, require_ratios
from bayesridge.display.document import percent
from bayesridge.display.latex import Heads, latex, require_float
from bayesridge.display.methods import methods
from bayesridge.display.naming import response_words
from bayesridge.ground.parallel import computing
from bayesridge.inputs.by_column import keys


class Writing(Tables):
    def to_latex(
        self,
        terms: Any = None,
        *,
        standardized: bool = False,
        exponentiate: bool = False,
        caption: str | None = None,
        label: str | None = None,
        reference: Any = None,
    ) -> str:
        """The estimate, the posterior and the confidence intervals as a booktabs table.

        Parameters
        ----------
        terms : optional
            The rows to show, in order. By default all of them, and below them any pooled
            factors' scales and any smooths.
        standardized, exponentiate, reference
            As in :meth:`summary`.
        caption, label : str, optional
            With either, the table is a float. The caption is plain text, like the terms' names.
        """
        require_float(caption, label)
        analysis, table = self._analysis, self.summary(standardized, exponentiate, reference)
        if terms is not None:
            table = table.loc[self._rows(terms)]
        ratio = require_ratios(analysis) if exponentiate else ""
        corner = f"{ratio or 'coefficient'}{' per sd' if standardized else ''}".capitalize()
        heads = Heads(
            response_words(analysis),
            corner,
            analysis.confidence.label,
            percent(analysis.request.level),
        )
        references = reference_names(analysis, analysis.coding_for(reference))
        scales = smooths = None
        if (pooling := analysis.pooling) and terms is None and pooling.factors:
            scales = scales_table(analysis, "mean").rename(
                lambda name: f"{'Correlation' if name in pooling.pair_names else 'SD'} ({name})"
            )
        if pooling and terms is None and pooling.smooths:
            smooths = smooths_table(analysis)
        return latex(table, references, heads, bool(ratio), caption, label, scales, smooths)

    def methods(self) -> str:
        """A paragraph on how this result was found, followed by its references.

        It states the model, the prior, where λ and τ came from, each interval's method and the
        sampler's diagnostics. Any warnings that the fit gave come last.
        """
        with computing(self._analysis.progressbar):
            return methods(self._analysis, [*self._alarms, *self._cautions])

    def _rows(self, terms: Any) -> list[str]:
        data = self._analysis.data
        names: list[str] = []
        for key in keys(terms):
            is_intercept = key == "intercept" and data.terms.fit_intercept
            names += [key] if is_intercept else data.terms.named(data.columns_of([key], "terms"))
        if not names:
            raise ValueError("terms is empty. Name at least one, or leave it out.")
        return list(dict.fromkeys(names))
