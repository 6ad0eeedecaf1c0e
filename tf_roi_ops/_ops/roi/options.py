"""The options of the RoI ops."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeAlias

from ..._boxes.options import BoxOptions, KernelFormat
from ..._core.checks import Checks, text_of
from ..._core.rules import MAX_SCALE, Scale, Sides, number

# Where counts of boxes come from: the user, the rows of a batch, or [R, 4] boxes alone.
CountSource: TypeAlias = Literal["boxes_per_image", "rows", "one_image"]
Convention: TypeAlias = Literal[
    "chainercv", "chainercv_0.9_gpu", "chainercv_0.9_cpu", "paddle", "torchvision"
]


def _strides(check: Checks, name: str, value: Any) -> tuple[float, ...]:
    if not isinstance(value, tuple | list):
        raise check.error(TypeError, name, "be a list of numbers", repr(value))
    strides = tuple(check.number(name, stride, whole=False) for stride in value)
    if not (strides and all(1 / MAX_SCALE <= stride <= MAX_SCALE for stride in strides)):
        wanted = f"be numbers from {1 / MAX_SCALE:.10g} to {MAX_SCALE:.10g}"
        check.past_limit(name, wanted, f"[{text_of(strides)}]")
    if any(second <= first for first, second in pairwise(strides)):
        check.past_limit(name, "rise", f"[{text_of(strides)}]")
    return strides


class _Traits(BoxOptions):
    """What the shared code asks of every RoI op.

    A subclass overrides these, or makes them fields.
    """

    mode = "avg"
    group_size = (1, 1)
    return_argmax = False
    convention = ""  # For bins of cells: the rule by which a box is rounded.
    min_length = 1.0  # For bins of samples: the least length of a box, unless `aligned` is set.
    has_box_gradient = False  # In `avg` mode.


@dataclass(frozen=True, kw_only=True)
class RoiOptions(_Traits):
    output_size: Sides

    @property
    def is_maximum(self) -> bool:
        return self.mode == "max"

    @property
    def scales(self) -> list[float]:
        """Map pixels for each image pixel, on each level."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class OneMapOptions(RoiOptions):
    spatial_scale: Scale = 1.0

    @property
    def scales(self) -> list[float]:
        return [self.spatial_scale]


@dataclass(frozen=True, kw_only=True)
class SampledOptions(RoiOptions):
    sampling_ratio: Annotated[int, number(0, 256, whole=True)] = 0
    aligned: bool = True


@dataclass(frozen=True, kw_only=True)
class RoiAlignOptions(SampledOptions, OneMapOptions):
    function, op = "roi_align", "RoiAlign"
    has_box_gradient = True
    mode: Literal["avg", "max"] = "avg"


@dataclass(frozen=True, kw_only=True)
class MultilevelRoiAlignOptions(SampledOptions):
    function, op = "multilevel_roi_align", "MultilevelRoiAlign"
    has_box_gradient = True
    strides: Annotated[Sequence[float], _strides]
    canonical_size: Scale = 224
    canonical_stride: Scale = 16
    check_strides: bool = False  # The default is for graphs that were stored without it.

    @property
    def scales(self) -> list[float]:
        return [1 / stride for stride in self.strides]

    def check_levels(self, maps: int) -> None:
        self._check_levels(maps, "strides", self.strides)


@dataclass(frozen=True, kw_only=True)
class RotatedRoiAlignOptions(RoiAlignOptions):
    op = "RotatedRoiAlign"
    has_box_gradient = False
    box_format: KernelFormat

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_if_rotated("mode", "avg")


@dataclass(frozen=True, kw_only=True)
class RotatedMultilevelRoiAlignOptions(MultilevelRoiAlignOptions):
    op = "RotatedMultilevelRoiAlign"
    has_box_gradient = False
    box_format: KernelFormat


@dataclass(frozen=True, kw_only=True)
class RoiPoolOptions(OneMapOptions):
    function, op = "roi_pool", "RoiPool"
    mode, convention = "max", "roi_pool"
    return_argmax: bool = False


@dataclass(frozen=True, kw_only=True)
class PositionSensitiveOptions(OneMapOptions):
    min_length = 0.1
    group_size: Sides = None
    mode: Literal["avg", "max"] = "avg"

    def __post_init__(self) -> None:
        if self.group_size is None:
            self._set("group_size", self.output_size)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class PsRoiAlignOptions(PositionSensitiveOptions, SampledOptions):
    function, op = "ps_roi_align", "PsRoiAlign"


@dataclass(frozen=True, kw_only=True)
class PsRoiPoolOptions(PositionSensitiveOptions):
    function, op = "ps_roi_pool", "PsRoiPool"
    convention: Convention = "chainercv"
