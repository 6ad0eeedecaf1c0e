"""The rules that options must keep.

The native ops repeat them, in the same words, for graphs that do not come from Python.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from .checks import Checks, text_of

# The stated limits, as in docs/api.md and cc/kernels/common/limits.h.
MAX_SIDE = 16384
MAX_LEVELS = 16
MAX_COUNT = 2**24
MAX_SCALE = 2.0**20

# Takes an option's name and what was given, and returns the value to keep.
Rule: TypeAlias = Callable[[Checks, str, Any], Any]


def flag(check: Checks, name: str, value: Any) -> bool:
    if value not in (True, False):
        raise check.error(TypeError, name, "be True or False", repr(value))
    return bool(value)


def one_of(*choices: str) -> Rule:
    def rule(check: Checks, name: str, value: Any) -> str:
        if check.text(name, value) not in choices:
            check.past_limit(name, f"be one of {str(choices)[1:-1]}", f"'{value}'")
        return str(value)

    return rule


def number(least: float, most: float, whole: bool = False) -> Rule:
    def rule(check: Checks, name: str, value: Any) -> Any:
        value = check.number(name, value, whole)
        if not least <= value <= most:
            wanted = f"be a {'whole ' if whole else ''}number from {least:.10g} to {most:.10g}"
            check.past_limit(name, wanted, text_of(value))
        return value

    return rule


def or_none(rule: Rule) -> Rule:
    return lambda check, name, value: None if value is None else rule(check, name, value)


def sides(least: int) -> Rule:
    def rule(check: Checks, name: str, value: Any) -> tuple[int, ...]:
        pair = value if isinstance(value, tuple | list) else (value, value)
        if len(pair) != 2:
            raise check.error(ValueError, name, "be an int or (height, width)", value)
        pair = tuple(check.number(name, side, whole=True) for side in pair)
        if min(pair) < least or max(pair) > MAX_SIDE:
            wanted = f"be a height and a width from {least} to {MAX_SIDE}"
            check.past_limit(name, wanted, f"[{text_of(pair)}]")
        return pair

    return rule


Sides: TypeAlias = Annotated[tuple[int, int] | Any, sides(1)]  # It may be given as one int.
Scale: TypeAlias = Annotated[float, number(1 / MAX_SCALE, MAX_SCALE)]
Fraction: TypeAlias = Annotated[float, number(0, 1)]
Count: TypeAlias = Annotated[int, number(0, MAX_COUNT, whole=True)]
