"""The options of `match_boxes`, `match_task_aligned` and `sample_matches`."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from ..._boxes.options import BoxOptions, KernelFormat
from ..._core.checks import Checks
from ..._core.options import Options
from ..._core.rules import MAX_SCALE, Count, Fraction, number


@dataclass(frozen=True, kw_only=True)
class MatchBoxesOptions(BoxOptions):
    function, op = "match_boxes", "MatchBoxes"
    box_format: KernelFormat = "xyxy"
    positive_threshold: Fraction = 0.5
    negative_threshold: Annotated[float | Any, number(0, 1)] = None
    keep_best: bool = False

    def __post_init__(self) -> None:
        if self.negative_threshold is None:
            positive = Checks(self.function).number(
                "positive_threshold", self.positive_threshold, False
            )
            self._set("negative_threshold", min(0.5, positive))
        super().__post_init__()
        if self.negative_threshold > self.positive_threshold:
            Checks(self.function).past_limit(
                "negative_threshold",
                "not be above positive_threshold",
                f"{self.negative_threshold:.10g} and {self.positive_threshold:.10g}",
            )


@dataclass(frozen=True, kw_only=True)
class TaskAlignedOptions(BoxOptions):
    function = "match_task_aligned"
    box_format: KernelFormat = "xyxy"
    top_k: Annotated[int, number(1, 1024, whole=True)] = 10
    alpha: Annotated[float, number(0, 64)] = 0.5
    beta: Annotated[float, number(0, 64)] = 6.0
    mode: Literal["iou", "iof", "giou", "diou", "ciou"] = "ciou"
    min_size: Annotated[float, number(0, MAX_SCALE)] = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_if_rotated("mode", "iou", "iof", "diou")


@dataclass(frozen=True, kw_only=True)
class SampleMatchesOptions(Options):
    function = "sample_matches"
    count: Count
    positive_fraction: Fraction = 0.5
