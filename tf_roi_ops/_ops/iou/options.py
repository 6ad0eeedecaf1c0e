"""The options of `box_iou`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from ..._boxes.options import BoxOptions, KernelFormat
from ..._core.rules import number


@dataclass(frozen=True, kw_only=True)
class BoxIouOptions(BoxOptions):
    function, op = "box_iou", "BoxIou"
    box_format: KernelFormat = "xyxy"
    mode: Literal["iou", "iof", "giou", "diou", "ciou"] = "iou"
    paired: bool = False
    offset: Annotated[int, number(0, 1, whole=True)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_if_rotated("mode", "iou", "iof", "diou")
        self._require_if_rotated("offset", 0)
