"""The options of the mask ops."""

import math
from dataclasses import dataclass
from typing import Annotated

from ..._core.options import Options
from ..._core.rules import Sides, number, or_none


@dataclass(frozen=True, kw_only=True)
class CropMasksOptions(Options):
    function, op = "crop_masks", "CropMasks"
    output_size: Sides


@dataclass(frozen=True, kw_only=True)
class PasteMasksOptions(Options):
    function, op = "paste_masks", "PasteMasks"
    threshold: Annotated[float | None, or_none(number(-math.inf, math.inf))] = 0.5
