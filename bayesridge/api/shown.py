"""Results print as their report, in a terminal and in Jupyter."""

from abc import ABC, abstractmethod

from bayesridge.display import html, text
from bayesridge.display.document import Document


class Shown(ABC):
    @abstractmethod
    def _document(self) -> Document: ...

    def __repr__(self) -> str:
        return text.render(self._document())

    def _repr_html_(self) -> str:
        return html.fragment(self._document())


class Report(str):
    """A report's text, which a notebook shows as HTML."""

    document: Document

    @classmethod
    def of(cls, document: Document) -> "Report":
        report = cls(text.render(document))
        report.document = document
        return report

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return html.fragment(self.document)
