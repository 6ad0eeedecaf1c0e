"""The names of the box formats, and the base class of options that depend on one."""

from typing import Any, Literal, TypeAlias, get_args

from .._core.checks import Checks
from .._core.options import Options

AxisAlignedFormat: TypeAlias = Literal[
    "xyxy",
    "yxyx",
    "xywh",
    "center_xywh",
    "center_yxhw",
    "rel_xyxy",
    "rel_yxyx",
    "rel_xywh",
    "rel_center_xywh",
]
RotatedFormat: TypeAlias = Literal[
    "rotated_radians_cw", "rotated_radians_ccw", "rotated_degrees_cw", "rotated_degrees_ccw"
]
BoxFormat: TypeAlias = Literal[AxisAlignedFormat, RotatedFormat]
# A back end gets axis-aligned boxes as `xyxy`, and rotated ones as they were given.
KernelFormat: TypeAlias = Literal["xyxy", RotatedFormat]

AXIS_ALIGNED_FORMATS, ROTATED_FORMATS, BOX_FORMATS = map(
    get_args, (AxisAlignedFormat, RotatedFormat, BoxFormat)
)


class BoxOptions(Options):
    """A subclass makes `box_format` or `offset` a field if its op has that attribute."""

    box_format: KernelFormat = "xyxy"
    offset = 0

    @property
    def is_rotated(self) -> bool:
        return self.box_format != "xyxy"

    @property
    def box_axis(self) -> str:
        """The last axis of the boxes, as `Shapes` names it."""
        return "5" if self.is_rotated else "4"

    def _require_if_rotated(self, name: str, *choices: Any) -> None:
        value, (*others, last) = getattr(self, name), map(repr, choices)
        if self.is_rotated and value not in choices:
            listed = f"{', '.join(others)} or {last}" if others else last
            rule = f"be {listed} with a rotated box_format"
            Checks(self.function).past_limit(name, rule, repr(value))
