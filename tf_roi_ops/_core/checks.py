"""Checks plain values, with errors that name the function and the argument."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, cast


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
