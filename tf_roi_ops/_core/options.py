"""The base class of each function's options, and the rules that check them.

An option is an argument that is fixed when a graph is traced, and becomes an attribute of the op.
The native ops repeat the limits, in the same words, for graphs that do not come from Python.

Every options.py uses relative imports and no TensorFlow, so that the GPU check can load them on a
machine that has none.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar, Literal, TypeAlias, cast, get_args, get_origin

# The stated limits, as in docs/api.md and cc/kernels/common/limits.h.
MAX_SIDE = 16384
MAX_LEVELS = 16
MAX_COUNT = 2**24
MAX_SCALE = 2.0**20


def text_of(value: Any) -> str:
    """Numbers as text, as the native ops read and quote them: without rounding."""
    if isinstance(value, tuple):
        return ",".join(map(text_of, value))
    return str(value).removesuffix(".0")


@dataclass(frozen=True)
class Checks:
    """Checks plain values for one public function, whose name starts every error."""

    function: str

    def error(self, kind: type[Exception], name: str, rule: str, got: Any) -> Exception:
        return kind(f"{self.function}: {name} must {rule}, got {got}.")

    def past_limit(self, name: str, rule: str, got: Any) -> None:
        """Raises for a value that the native ops would refuse too, in the same words."""
        raise self.error(ValueError, name, rule, got)

    def number(self, name: str, value: Any, whole: bool) -> Any:
        kinds = (int, Integral) if whole else (float, int, Real)  # The ABCs are slow to test.
        if isinstance(value, bool) or not isinstance(value, kinds):
            raise self.error(
                TypeError, name, f"be a {'whole ' if whole else ''}number", repr(value)
            )
        if isinstance(value, int) and abs(value) >= 2 ** (63 if whole else 1023):
            raise self.error(ValueError, name, "fit 64 bits", value)
        return (int if whole else float)(cast(Any, value))

    def text(self, name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise self.error(TypeError, name, "be a string", repr(value))
        return value

    def choice(self, name: str, value: Any, choices: tuple[str, ...]) -> str:
        if self.text(name, value) not in choices:
            raise self.error(ValueError, name, f"be one of {str(choices)[1:-1]}", f"'{value}'")
        return str(value)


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


Sides: TypeAlias = Annotated[tuple[int, int], sides(1)]
Scale: TypeAlias = Annotated[float, number(1 / MAX_SCALE, MAX_SCALE)]
Fraction: TypeAlias = Annotated[float, number(0, 1)]
Count: TypeAlias = Annotated[int, number(0, MAX_COUNT, whole=True)]


_CLASS_OF_OP: dict[str, type["Options"]] = {}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of one public function, which its constructor checks.

    Fields are named like the op's attributes. A field's type is its rule: `bool`, a `Literal` of
    the choices, or `Annotated` with a `Rule`.
    """

    function: ClassVar[str]  # The public function that errors name.
    op: ClassVar[str]  # The native op. The names of its derivatives start with this too.

    def __init_subclass__(cls) -> None:
        if "op" in vars(cls):
            _CLASS_OF_OP[cls.op] = cls

    def __post_init__(self) -> None:
        check = Checks(self.function)
        for name, rule in _rules_of(cast(type, type(self))):
            self._set(name, rule(check, name, getattr(self, name)))

    def attributes(self) -> dict[str, Any]:
        """The options as the native op takes them. Reals go as text: a `float` has only 32 bits."""
        return dict(_attributes_of(self))

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _read_named_padding(self, padding: Any) -> None:
        """Turns a padding of "valid" or "same" into a padding of 0 and the field `same`."""
        if isinstance(padding, str):
            name = Checks(self.function).choice("padding", padding.lower(), ("valid", "same"))
            self._set("same", name == "same")
            self._set("padding", 0)

    def _check_levels(self, maps: int, name: str, entries: tuple[float, ...]) -> None:
        """Checks the number of a pyramid's maps, and an option that has an entry for each."""
        check = Checks(self.function)
        number(1, MAX_LEVELS, whole=True)(check, "levels", maps)
        if entries and len(entries) != maps:
            wanted = f"have one entry for each of the {maps} maps"
            check.past_limit(name, wanted, f"[{text_of(entries)}]")


@functools.lru_cache(128)
def _attributes_of(options: Options) -> dict[str, Any]:
    def is_real(value: Any) -> bool:
        return any(map(is_real, value)) if isinstance(value, tuple) else isinstance(value, float)

    return {name: text_of(x) if is_real(x) else x for name, x in vars(options).items()}


@functools.cache
def _rules_of(kind: Any) -> list[tuple[str, Rule]]:
    def rule_of(annotation: Any) -> Rule:
        if get_origin(annotation) is Literal:
            return one_of(*get_args(annotation))
        return flag if annotation is bool else annotation.__metadata__[0]

    return [(option.name, rule_of(option.type)) for option in fields(kind)]


@functools.cache
def options_class(op: str) -> Any:
    """The subclass of Options for a native op, such as `RoiAlignOptions` for "RoiAlignGrad"."""
    return _CLASS_OF_OP[max(filter(op.startswith, _CLASS_OF_OP), key=len)]


def from_attributes(op: str, attributes: dict[str, Any]) -> Any:
    """The inverse of `Options.attributes`."""

    def parse(annotation: Any, value: Any) -> Any:
        value = value.decode() if isinstance(value, bytes) else value
        if not isinstance(value, str) or get_origin(annotation) is Literal:
            return value
        reals = tuple(map(float, value.split(",")))
        return reals if get_origin(annotation.__origin__) is tuple else reals[0]

    kind = options_class(op)
    present = [option for option in fields(kind) if option.init and option.name in attributes]
    given = {option.name: parse(option.type, attributes[option.name]) for option in present}
    return kind(**given | ({"padding": "same"} if attributes.get("same") else {}))
