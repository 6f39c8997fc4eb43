"""Looking a name up in a table whose entries take further arguments."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any, TypeVar

from bayesridge.ground.arguments import option

Entry = TypeVar("Entry")


def look_up(
    argument: str, table: Mapping[Any, Callable[..., Entry]], name: Any, options: Mapping[str, Any]
) -> tuple[Entry, dict[str, Any]]:
    """The entry, and the options that it was given. Its parameters say which it takes."""
    make = table[option(argument, name, tuple(table))]
    owners = {key: other for other in table for key in signature(table[other]).parameters}
    given = {key: options[key] for key in owners if options.get(key) is not None}
    for key in given.keys() - signature(make).parameters.keys():
        raise ValueError(
            f"{key} belongs to {argument}={owners[key]!r}, not to {argument}={name!r}. Leave it "
            f"out, or change the {argument}."
        )
    return make(**given), given
