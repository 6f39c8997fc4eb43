"""Attributes that are computed when first read."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

Value = TypeVar("Value")


class _Unlocked(cached_property[Value]):
    """Python 3.11's ``cached_property`` holds one lock for all instances of a class.

    Folds and simulated samples each have their own instance, and would wait for each other.
    """

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        return instance.__dict__.setdefault(self.attrname, self.func(instance))


if TYPE_CHECKING:

    def lazy(function: Callable[[Any], Value]) -> Value: ...

else:
    lazy = _Unlocked
