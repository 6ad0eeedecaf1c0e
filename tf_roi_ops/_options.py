"""Each function's options, with their defaults and their limits.

Nothing here imports TensorFlow or the package, so the test harness can load the file on its own.
The compiled ops repeat the limits for graphs that do not come from Python, in the same words.
"""

import math
from dataclasses import dataclass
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
    text_of,
)

BOX_FORMAT = "xyxy"
DATA_FORMAT = "channels_last"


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
