"""Looking a name up in a table whose entries take further arguments."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any, TypeVar

from bayesridge.ground.arguments import option

Entry = TypeVar("Entry")


def look_up(
    argument: str, table: Mapping[Any, Callable[..., Entry]], name: Any, **further: Any
) -> Entry:
    """Each entry's parameters are the further arguments that it takes. None means not given."""
    make = table[option(argument, name, tuple(table))]
    given = {key: value for key, value in further.items() if value is not None}
    for key in given.keys() - signature(make).parameters.keys():
        owner = next(other for other in table if key in signature(table[other]).parameters)
        raise ValueError(
            f"{key} belongs to {argument}={owner!r}, not to {argument}={name!r}. Leave it out, or "
            f"change the {argument}."
        )
    return make(**given)
