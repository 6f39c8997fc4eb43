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
