"""Each function's options, with their defaults and their limits.

Nothing here imports TensorFlow or the package, so the test harness can load the file on its own.
The compiled ops repeat the limits for graphs that do not come from Python, in the same words.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeAlias

from ._boxes.options import BoxOptions, KernelFormat
from ._core.options import (
    MAX_SCALE,
    Checks,
    Options,
    Scale,
    Sides,
    number,
    or_none,
    sides,
    text_of,
)

BOX_FORMAT = "xyxy"
DATA_FORMAT = "channels_last"

MAX_POINTS = 2**20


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


def _point_counts(check: Checks, name: str, value: Any) -> tuple[int, ...]:
    if not isinstance(value, tuple | list | None):
        raise check.error(TypeError, name, "be a list of counts", repr(value))
    counts = tuple(check.number(name, count, whole=True) for count in value or ())
    if not all(0 <= count <= MAX_POINTS for count in counts):
        check.past_limit(name, f"be numbers from 0 to {MAX_POINTS}", f"[{text_of(counts)}]")
    return counts


Mode: TypeAlias = Literal["avg", "max"]


@dataclass(frozen=True, kw_only=True)
class RoiOptions(Options):
    output_size: Sides

    @property
    def is_maximum(self) -> bool:
        return getattr(self, "mode", None) == "max"


@dataclass(frozen=True, kw_only=True)
class OneMapOptions(RoiOptions):
    spatial_scale: Scale = 1.0


@dataclass(frozen=True, kw_only=True)
class SampledOptions(RoiOptions):
    sampling_ratio: Annotated[int, number(0, 256, whole=True)] = 0
    aligned: bool = True


@dataclass(frozen=True, kw_only=True)
class RoiAlignOptions(SampledOptions, OneMapOptions):
    function = "roi_align"
    op = "RoiAlign"
    mode: Mode = "avg"


@dataclass(frozen=True, kw_only=True)
class MultilevelRoiAlignOptions(SampledOptions):
    function = "multilevel_roi_align"
    op = "MultilevelRoiAlign"
    strides: Annotated[tuple[float, ...], _strides]
    canonical_size: Scale = 224
    canonical_stride: Scale = 16

    def check_levels(self, maps: int) -> None:
        self._check_levels(maps, "strides", self.strides)


@dataclass(frozen=True, kw_only=True)
class RotatedRoiAlignOptions(RoiAlignOptions, BoxOptions):
    op = "RotatedRoiAlign"
    box_format: KernelFormat = "xyxy"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_if_rotated("mode", "avg")


@dataclass(frozen=True, kw_only=True)
class RotatedMultilevelRoiAlignOptions(MultilevelRoiAlignOptions, BoxOptions):
    op = "RotatedMultilevelRoiAlign"
    box_format: KernelFormat = "xyxy"


@dataclass(frozen=True, kw_only=True)
class RoiPoolOptions(OneMapOptions):
    function = "roi_pool"
    op = "RoiPool"
    return_argmax: bool = False

    @property
    def is_maximum(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class PositionSensitiveOptions(OneMapOptions):
    group_size: Sides = None  # type: ignore[assignment]
    mode: Mode = "avg"

    def __post_init__(self) -> None:
        if self.group_size is None:
            self._set("group_size", self.output_size)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class PsRoiAlignOptions(PositionSensitiveOptions, SampledOptions):
    function = "ps_roi_align"
    op = "PsRoiAlign"


@dataclass(frozen=True, kw_only=True)
class PsRoiPoolOptions(PositionSensitiveOptions):
    function = "ps_roi_pool"
    op = "PsRoiPool"
    convention: Literal[
        "chainercv", "chainercv_0.9_gpu", "chainercv_0.9_cpu", "paddle", "torchvision"
    ] = "chainercv"


@dataclass(frozen=True, kw_only=True)
class CropMasksOptions(Options):
    function = "crop_masks"
    op = "CropMasks"
    output_size: Sides


@dataclass(frozen=True, kw_only=True)
class PasteMasksOptions(Options):
    function = "paste_masks"
    op = "PasteMasks"
    threshold: Annotated[float | None, or_none(number(-math.inf, math.inf))] = 0.5


@dataclass(frozen=True, kw_only=True)
class SamplingOptions(Options):
    @property
    def clamps(self) -> bool:
        return getattr(self, "padding", None) == "border"

    @property
    def has_weights(self) -> bool:
        return getattr(self, "modulated", isinstance(self, DeformableAttentionOptions))


@dataclass(frozen=True, kw_only=True)
class GridSampleOptions(SamplingOptions):
    function = "grid_sample"
    op = "GridSample"
    align_corners: bool = False
    padding: Literal["zeros", "border"] = "zeros"


@dataclass(frozen=True, kw_only=True)
class DeformableAttentionOptions(SamplingOptions):
    function = "deformable_attention"
    op = "DeformableAttention"
    points_per_level: Annotated[tuple[int, ...], _point_counts] = ()

    def check_levels(self, maps: int) -> None:
        self._check_levels(maps, "points_per_level", self.points_per_level)


@dataclass(frozen=True, kw_only=True)
class DeformColumnsOptions(SamplingOptions):
    function = "deform_conv2d"
    op = "DeformColumns"
    kernel_size: Sides
    strides: Sides = (1, 1)
    padding: Annotated[Any, sides(0)] = 0
    same: bool = field(default=False, init=False)
    dilation_rate: Sides = (1, 1)
    modulated: bool = False

    def __post_init__(self) -> None:
        self._read_named_padding(self.padding)
        super().__post_init__()
