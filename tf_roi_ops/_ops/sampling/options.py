"""The options of the ops that sample at points."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from ..._core.checks import Checks, text_of
from ..._core.options import Options
from ..._core.rules import Sides, sides

MAX_POINTS = 2**20


def _point_counts(check: Checks, name: str, value: Any) -> tuple[int, ...]:
    if not isinstance(value, tuple | list | None):
        raise check.error(TypeError, name, "be a list of counts", repr(value))
    counts = tuple(check.number(name, count, whole=True) for count in value or ())
    if not all(0 <= count <= MAX_POINTS for count in counts):
        check.past_limit(name, f"be numbers from 0 to {MAX_POINTS}", f"[{text_of(counts)}]")
    return counts


class SamplingOptions(Options):
    """What the shared code asks of all three ops.

    A subclass overrides these, or makes them fields.
    """

    points_per_level: tuple[int, ...] = ()
    mode = "bilinear"

    @property
    def outside(self) -> str:
        """What lies around the map, as grid_sample's `padding` names it."""
        return "zeros"

    @property
    def has_weights(self) -> bool:
        return False


@dataclass(frozen=True, kw_only=True)
class GridSampleOptions(SamplingOptions):
    function, op = "grid_sample", "GridSample"
    align_corners: bool = False
    padding: Literal["zeros", "border", "reflection"] = "zeros"
    mode: Literal["bilinear", "nearest", "bicubic"] = "bilinear"

    @property
    def outside(self) -> str:
        return self.padding


@dataclass(frozen=True, kw_only=True)
class DeformableAttentionOptions(SamplingOptions):
    function, op = "deformable_attention", "DeformableAttention"
    has_weights = True
    points_per_level: Annotated[tuple[int, ...] | Any, _point_counts] = ()

    def check_levels(self, maps: int) -> None:
        self._check_levels(maps, "points_per_level", self.points_per_level)


@dataclass(frozen=True, kw_only=True)
class DeformColumnsOptions(SamplingOptions):
    """The options of deformable im2col, whose result `deform_conv2d` multiplies by its kernel."""

    function, op = "deform_conv2d", "DeformColumns"
    kernel_size: Sides
    strides: Sides = (1, 1)
    padding: Annotated[Any, sides(0)] = 0
    same: bool = field(default=False, init=False)
    dilation_rate: Sides = (1, 1)
    modulated: bool = False

    def __post_init__(self) -> None:
        self._read_named_padding(self.padding)
        super().__post_init__()

    @property
    def has_weights(self) -> bool:
        return self.modulated
