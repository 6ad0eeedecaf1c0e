"""Lets a docstring leave out what another one says, and still be whole in `help`."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

_Documented = TypeVar("_Documented")
_TITLES = ("Args", "Call arguments", "Returns", "Call returns", "Raises", "References", "Examples")


def help_from(source: Callable[..., Any]) -> Callable[[_Documented], _Documented]:
    """A decorator that takes the entries and sections that a docstring lacks from `source`'s.

    For a layer, the arguments and the result of `source` describe those of its `call`.
    """

    def complete(thing: Any) -> Any:
        if not thing.__doc__:  # Python's -OO has dropped it.
            return thing
        (_, given), (summary, own) = _sections(source), _sections(thing)
        is_layer = inspect.isclass(thing)
        takes, gives = ("Call arguments", "Call returns") if is_layer else ("Args", "Returns")
        entries = _entries(given["Args"]) | _entries(own.get(takes, ""))
        names = inspect.signature(thing.call if is_layer else thing).parameters
        own[takes] = "\n".join(entries[name] for name in names if name != "self")
        given[gives] = given.pop("Returns")
        sections = [f"{x}:\n{text}" for x in _TITLES if (text := (given | own).get(x))]
        thing.__doc__ = "\n\n".join([summary, *sections])
        return thing

    return complete


def _sections(thing: Any) -> tuple[str, dict[str, str]]:
    summary, *rest = re.split(rf"\n\n({'|'.join(_TITLES)}):\n", inspect.cleandoc(thing.__doc__))
    return summary, dict(zip(rest[::2], rest[1::2], strict=True))


def _entries(section: str) -> dict[str, str]:
    return {x[1]: x[0] for x in re.finditer(r"^    (\w+):.*(\n     .*)*", section, re.MULTILINE)}
