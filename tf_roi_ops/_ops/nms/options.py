"""The options of non-maximum suppression."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from ..._boxes.options import BoxOptions, KernelFormat
from ..._core.checks import Checks
from ..._core.rules import MAX_COUNT, Count, Fraction, Scale, number


@dataclass(frozen=True, kw_only=True)
class NmsOptions(BoxOptions):
    function, op = "nms", "Nms"
    box_format: KernelFormat = "xyxy"
    max_output_size: Count
    iou_threshold: Fraction = 0.5
    score_threshold: Annotated[float, number(-math.inf, math.inf)] = -math.inf


@dataclass(frozen=True, kw_only=True)
class MulticlassNmsOptions(NmsOptions):
    function, op = "multiclass_nms", "MulticlassNms"
    max_per_class: Annotated[int | Any, number(0, MAX_COUNT, whole=True)] = None
    method: Literal["hard", "linear", "gaussian"] = "hard"
    sigma: Scale = 0.5
    class_agnostic: bool = False

    def __post_init__(self) -> None:
        if self.max_per_class is None:
            self._set("max_per_class", MAX_COUNT)
        super().__post_init__()
        if self.class_agnostic and self.max_per_class != MAX_COUNT:
            rule = "be left out with class_agnostic"
            Checks(self.function).past_limit("max_per_class", rule, self.max_per_class)


# The thresholds of IoU and of score as float64 scalars, which take the place of the options'.
Thresholds: TypeAlias = tuple[Any, Any] | None
