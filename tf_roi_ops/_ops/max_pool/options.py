"""The options of max pooling."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from ..._core.checks import Checks, text_of
from ..._core.options import Options
from ..._core.rules import Sides, sides


@dataclass(frozen=True, kw_only=True)
class MaxPoolWithMaskOptions(Options):
    function, op = "max_pool_with_mask", "MaxPoolWithMask"
    pool_size: Sides
    strides: Sides = None
    padding: Annotated[Any, sides(0)] = 0
    same: bool = field(default=False, init=False)
    ceil_mode: bool = False

    def __post_init__(self) -> None:
        self._read_named_padding(self.padding)
        if self.strides is None:
            self._set("strides", self.pool_size)
        super().__post_init__()
        if any(cells >= side for cells, side in zip(self.padding, self.pool_size, strict=True)):
            wanted = f"be less than pool_size, [{text_of(self.pool_size)}]"
            Checks(self.function).past_limit("padding", wanted, f"[{text_of(self.padding)}]")
