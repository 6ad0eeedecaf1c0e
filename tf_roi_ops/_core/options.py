"""The base class of each function's options.

An option is an argument that is fixed when a graph is traced, and becomes an attribute of the op.
Every options.py uses relative imports and no TensorFlow, so that the GPU check can load them on a
machine that has none.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, cast, get_args, get_origin

from .checks import Checks, text_of
from .rules import MAX_LEVELS, Rule, flag, number, one_of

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

    def _check_levels(self, maps: int, name: str, entries: Sequence[float]) -> None:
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
