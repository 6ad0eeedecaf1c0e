"""Each function's options, with their defaults and their limits.

Nothing here imports TensorFlow or the package, so the test harness can load the file on its own.
The compiled ops repeat the limits for graphs that do not come from Python, in the same words.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from itertools import pairwise
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar, TypeAlias, cast

BOX_FORMAT = "xyxy"
ROTATED_FORMATS = (
    "rotated_radians_cw",
    "rotated_radians_ccw",
    "rotated_degrees_cw",
    "rotated_degrees_ccw",
)
DATA_FORMAT = "channels_last"

MAX_SIDE = 16384
MAX_LEVELS = 16
MAX_COUNT = 2**24
MAX_POINTS = 2**20
MAX_SCALE = 2.0**20


def text_of(value: Any) -> str:
    """Numbers as the compiled ops read and quote them: without rounding."""
    if isinstance(value, tuple):
        return ",".join(map(text_of, value))
    return str(value).removesuffix(".0")


@dataclass(frozen=True)
class Checks:
    """Checks plain values for one public function, whose name starts every error."""

    function: str

    def error(self, kind: type[Exception], name: str, rule: str, got: Any) -> Exception:
        return kind(f"{self.function}: {name} must {rule}, got {got}.")

    def past_limit(self, name: str, rule: str, got: Any) -> None:
        """Refuses what the compiled ops would refuse too."""
        raise self.error(ValueError, name, rule, got)

    def number(self, name: str, value: Any, whole: bool) -> Any:
        kinds = (int, Integral) if whole else (float, int, Real)  # The last of each is slow.
        if isinstance(value, bool) or not isinstance(value, kinds):
            raise self.error(TypeError, name, f"be a {'whole ' * whole}number", repr(value))
        if isinstance(value, int) and abs(value) >= 2 ** (63 if whole else 1023):
            raise self.error(ValueError, name, "fit 64 bits", value)
        return (int if whole else float)(cast(Any, value))

    def text(self, name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise self.error(TypeError, name, "be a string", repr(value))
        return value

    def choice(self, name: str, value: Any, choices: tuple[str, ...]) -> str:
        if self.text(name, value) not in choices:
            raise self.error(ValueError, name, f"be one of {str(choices)[1:-1]}", f"'{value}'")
        return str(value)


# Takes an option's name and what was given, and returns the value to keep.
Rule: TypeAlias = Callable[[Checks, str, Any], Any]


def flag(check: Checks, name: str, value: Any) -> bool:
    if value not in (True, False):
        raise check.error(TypeError, name, "be True or False", repr(value))
    return bool(value)


def _one_of(*choices: str) -> Rule:
    def rule(check: Checks, name: str, value: Any) -> str:
        if check.text(name, value) not in choices:
            check.past_limit(name, f"be one of {str(choices)[1:-1]}", f"'{value}'")
        return str(value)

    return rule


def _number(least: float, most: float, whole: bool = False) -> Rule:
    def rule(check: Checks, name: str, value: Any) -> Any:
        value = check.number(name, value, whole)
        if not least <= value <= most:
            wanted = f"be a {'whole ' * whole}number from {least:.10g} to {most:.10g}"
            check.past_limit(name, wanted, text_of(value))
        return value

    return rule


def _or_none(rule: Rule) -> Rule:
    return lambda check, name, value: None if value is None else rule(check, name, value)


def _sides(least: int) -> Rule:
    def rule(check: Checks, name: str, value: Any) -> tuple[int, ...]:
        sides = value if isinstance(value, tuple | list) else (value, value)
        if len(sides) != 2:
            raise check.error(ValueError, name, "be an int or (height, width)", value)
        sides = tuple(check.number(name, side, whole=True) for side in sides)
        if min(sides) < least or max(sides) > MAX_SIDE:
            wanted = f"be a height and a width from {least} to {MAX_SIDE}"
            check.past_limit(name, wanted, f"[{text_of(sides)}]")
        return sides

    return rule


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


Flag: TypeAlias = Annotated[bool, flag]
Sides: TypeAlias = Annotated[tuple[int, int], _sides(1)]
Scale: TypeAlias = Annotated[float, _number(1 / MAX_SCALE, MAX_SCALE)]
Fraction: TypeAlias = Annotated[float, _number(0, 1)]
Count: TypeAlias = Annotated[int, _number(0, MAX_COUNT, whole=True)]
Mode: TypeAlias = Annotated[str, _one_of("avg", "max")]


@dataclass(frozen=True, kw_only=True)
class Options:
    """A subclass is named like its compiled op, and its fields like that op's attributes."""

    function: ClassVar[str]

    def __post_init__(self) -> None:
        check = Checks(self.function)
        for name, rule in _rules_of(cast(type, type(self))):
            self._set(name, rule(check, name, getattr(self, name)))

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _read_named_padding(self, padding: Any) -> None:
        """Given by name, padding becomes (0, 0) and sets `same`."""
        if isinstance(padding, str):
            name = Checks(self.function).choice("padding", padding.lower(), ("valid", "same"))
            self._set("same", name == "same")
            self._set("padding", 0)

    def _check_levels(self, maps: int, name: str, entries: tuple[float, ...]) -> None:
        check = Checks(self.function)
        _number(1, MAX_LEVELS, whole=True)(check, "levels", maps)
        if entries and len(entries) != maps:
            wanted = f"have one entry for each of the {maps} maps"
            check.past_limit(name, wanted, f"[{text_of(entries)}]")


@functools.cache
def _rules_of(kind: Any) -> list[tuple[str, Rule]]:
    annotations: dict[str, Any] = {option.name: option.type for option in fields(kind)}
    return [(name, annotation.__metadata__[0]) for name, annotation in annotations.items()]


@dataclass(frozen=True, kw_only=True)
class OfBoxes(Options):
    """A back end gets upright boxes as `xyxy`, and rotated ones as they were given."""

    box_format: Annotated[str, _one_of(BOX_FORMAT, *ROTATED_FORMATS)] = BOX_FORMAT

    @property
    def is_rotated(self) -> bool:
        return self.box_format != BOX_FORMAT

    @property
    def box_axis(self) -> str:
        return "5" if self.is_rotated else "4"

    def _require_if_rotated(self, name: str, *choices: Any) -> None:
        value, (*others, last) = getattr(self, name), map(repr, choices)
        if self.is_rotated and value not in choices:
            rule = f"be {', '.join(others)}{' or ' * bool(others)}{last} with a rotated box_format"
            Checks(self.function).past_limit(name, rule, repr(value))


@dataclass(frozen=True, kw_only=True)
class Region(Options):
    output_size: Sides

    @property
    def is_maximum(self) -> bool:
        return getattr(self, "mode", None) == "max"


@dataclass(frozen=True, kw_only=True)
class OnOneMap(Region):
    spatial_scale: Scale = 1.0


@dataclass(frozen=True, kw_only=True)
class Sampled(Region):
    sampling_ratio: Annotated[int, _number(0, 256, whole=True)] = 0
    aligned: Flag = True


@dataclass(frozen=True, kw_only=True)
class RoiAlign(Sampled, OnOneMap):
    function = "roi_align"
    mode: Mode = "avg"


@dataclass(frozen=True, kw_only=True)
class MultilevelRoiAlign(Sampled):
    function = "multilevel_roi_align"
    strides: Annotated[tuple[float, ...], _strides]
    canonical_size: Scale = 224
    canonical_stride: Scale = 16

    def check_levels(self, maps: int) -> None:
        self._check_levels(maps, "strides", self.strides)


@dataclass(frozen=True, kw_only=True)
class RotatedRoiAlign(RoiAlign, OfBoxes):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_if_rotated("mode", "avg")


@dataclass(frozen=True, kw_only=True)
class RotatedMultilevelRoiAlign(MultilevelRoiAlign, OfBoxes):
    pass


@dataclass(frozen=True, kw_only=True)
class RoiPool(OnOneMap):
    function = "roi_pool"
    return_argmax: Flag = False

    @property
    def is_maximum(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class PositionSensitive(OnOneMap):
    group_size: Sides = None  # type: ignore[assignment]
    mode: Mode = "avg"

    def __post_init__(self) -> None:
        if self.group_size is None:
            self._set("group_size", self.output_size)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class PsRoiAlign(PositionSensitive, Sampled):
    function = "ps_roi_align"


@dataclass(frozen=True, kw_only=True)
class PsRoiPool(PositionSensitive):
    function = "ps_roi_pool"
    convention: Annotated[
        str, _one_of("chainercv", "chainercv_0.9_gpu", "chainercv_0.9_cpu", "paddle", "torchvision")
    ] = "chainercv"


@dataclass(frozen=True, kw_only=True)
class BoxIou(OfBoxes):
    function = "box_iou"
    mode: Annotated[str, _one_of("iou", "iof", "giou", "diou", "ciou")] = "iou"
    paired: Flag = False
    offset: Annotated[int, _number(0, 1, whole=True)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_if_rotated("mode", "iou", "iof", "diou")
        self._require_if_rotated("offset", 0)


@dataclass(frozen=True, kw_only=True)
class MatchBoxes(OfBoxes):
    function = "match_boxes"
    positive_threshold: Fraction = 0.5
    negative_threshold: Fraction = None  # type: ignore[assignment]
    keep_best: Flag = False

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
class SampleMatches(Options):
    function = "sample_matches"
    count: Count
    positive_fraction: Fraction = 0.5


@dataclass(frozen=True, kw_only=True)
class Nms(OfBoxes):
    function = "nms"
    max_output_size: Count
    iou_threshold: Fraction = 0.5
    score_threshold: Annotated[float, _number(-math.inf, math.inf)] = -math.inf


@dataclass(frozen=True, kw_only=True)
class MulticlassNms(Nms):
    function = "multiclass_nms"
    max_per_class: Count = None  # type: ignore[assignment]
    method: Annotated[str, _one_of("hard", "linear", "gaussian")] = "hard"
    sigma: Scale = 0.5

    def __post_init__(self) -> None:
        if self.max_per_class is None:
            self._set("max_per_class", MAX_COUNT)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class CropMasks(Options):
    function = "crop_masks"
    output_size: Sides


@dataclass(frozen=True, kw_only=True)
class PasteMasks(Options):
    function = "paste_masks"
    threshold: Annotated[float | None, _or_none(_number(-math.inf, math.inf))] = 0.5


@dataclass(frozen=True, kw_only=True)
class MaxPoolWithMask(Options):
    function = "max_pool_with_mask"
    pool_size: Sides
    strides: Sides = None  # type: ignore[assignment]
    padding: Annotated[Any, _sides(0)] = 0
    same: Flag = field(default=False, init=False)
    ceil_mode: Flag = False

    def __post_init__(self) -> None:
        self._read_named_padding(self.padding)
        if self.strides is None:
            self._set("strides", self.pool_size)
        super().__post_init__()
        if any(cells >= side for cells, side in zip(self.padding, self.pool_size, strict=True)):
            wanted = f"be less than pool_size, [{text_of(self.pool_size)}]"
            Checks(self.function).past_limit("padding", wanted, f"[{text_of(self.padding)}]")


@dataclass(frozen=True, kw_only=True)
class AtPoints(Options):
    @property
    def clamps(self) -> bool:
        return getattr(self, "padding", None) == "border"

    @property
    def has_weights(self) -> bool:
        return getattr(self, "modulated", isinstance(self, DeformableAttention))


@dataclass(frozen=True, kw_only=True)
class GridSample(AtPoints):
    function = "grid_sample"
    align_corners: Flag = False
    padding: Annotated[str, _one_of("zeros", "border")] = "zeros"


@dataclass(frozen=True, kw_only=True)
class DeformableAttention(AtPoints):
    function = "deformable_attention"
    points_per_level: Annotated[tuple[int, ...], _point_counts] = ()

    def check_levels(self, maps: int) -> None:
        self._check_levels(maps, "points_per_level", self.points_per_level)


@dataclass(frozen=True, kw_only=True)
class DeformColumns(AtPoints):
    function = "deform_conv2d"
    kernel_size: Sides
    strides: Sides = (1, 1)
    padding: Annotated[Any, _sides(0)] = 0
    same: Flag = field(default=False, init=False)
    dilation_rate: Sides = (1, 1)
    modulated: Flag = False

    def __post_init__(self) -> None:
        self._read_named_padding(self.padding)
        super().__post_init__()


def as_attributes(options: Options) -> dict[str, Any]:
    """For the compiled ops. Reals go as text, since a `float` attribute has only 32 bits."""

    def is_real(value: Any) -> bool:
        return any(map(is_real, value)) if isinstance(value, tuple) else isinstance(value, float)

    return {
        name: text_of(value) if is_real(value) or (name, value) == ("strides", ()) else value
        for name, value in vars(options).items()
    }


def from_attributes(kind: type[Options], attributes: dict[str, Any]) -> Options:
    def parsed(name: str, value: Any) -> Any:
        value = value.decode() if isinstance(value, bytes) else value
        if name in ("mode", "method", "convention", "padding", "box_format") or not isinstance(
            value, str
        ):
            return value
        return tuple(map(float, value.split(","))) if name == "strides" else float(value)

    names = [option.name for option in fields(kind) if option.init and option.name in attributes]
    given = {name: parsed(name, attributes[name]) for name in names}
    return kind(**given | ({"padding": "same"} if attributes.get("same") else {}))
