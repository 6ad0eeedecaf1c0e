"""Checks the types of tensor arguments, and converts them. The back ends check their shapes."""

import functools
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar, cast, get_args

import numpy as np
import tensorflow as tf

from tf_roi_ops._core import context, run_time_checks
from tf_roi_ops._core.checks import Checks
from tf_roi_ops._core.options import Options
from tf_roi_ops._core.public import DataFormat

_Fields = ParamSpec("_Fields")
_Options = TypeVar("_Options", bound=Options)

FEATURE_TYPES = (tf.float16, tf.bfloat16, tf.float32, tf.float64)
_PYTHON_SCALARS = (int, float, bool, str, type(None))
_WITHOUT_LAYER = ("sample_matches", "rotated_to_corners", "corners_to_rotated")
_WRAPPING = 'a layer of your own that calls it, or keras.layers.Lambda(..., dtype="float32")'


def to_python(value: Any) -> Any:
    """An option as Python values, be it given as a NumPy array, a shape or a constant tensor."""
    if type(value) in _PYTHON_SCALARS:  # A fast path, as the rest is slow.
        return value
    if type(value) in (tuple, list):
        return tuple(map(to_python, value))
    constant = tf.get_static_value(value) if tf.is_tensor(value) else None
    if constant is not None:
        value = constant
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Sequence | tf.TensorShape) and not isinstance(value, str | bytes):
        return tuple(to_python(item) for item in value)
    return value


def checked(
    kind: Callable[_Fields, _Options], *_: _Fields.args, **given: _Fields.kwargs
) -> _Options:
    """`kind(**given)`, for options that may be NumPy values or constant tensors."""
    values = {name: to_python(value) for name, value in given.items()}
    is_plain = all(map(_is_plain, values.values()))
    return _checked_before(kind, **values) if is_plain else cast(Any, kind)(**values)


def _is_plain(value: Any) -> bool:
    """Whether a cache can tell the value from all that its checks would: 1 from 1.0 or True."""
    if type(value) is tuple:
        return all(type(item) is int for item in value)
    return type(value) in _PYTHON_SCALARS


@functools.lru_cache(128, typed=True)
def _checked_before(kind: Any, /, **values: Any) -> Any:
    """Options are frozen, so calls can share them. Their checks take as long as a small op."""
    return kind(**values)


class Arguments(Checks):
    """Converts the arguments of one public function to tensors. Errors name both."""

    def channels_first(self, data_format: str) -> bool:
        return self.choice("data_format", data_format, get_args(DataFormat)) == "channels_first"

    def tensor(self, name: str, value: Any, hint: tf.DType | None = None) -> tf.Tensor:
        """A dense tensor of any type. `hint` is the type for Python numbers, which have none."""
        if isinstance(value, tf.Tensor):
            # In a branch or a loop, a gradient that read an outer tensor would get a placeholder.
            is_outer = context.is_from_outside(value) and value.dtype.is_floating
            return tf.identity(value) if is_outer else value
        if isinstance(value, tf.RaggedTensor | tf.SparseTensor):
            raise self.error(TypeError, name, "be dense", f"a {type(value).__name__}")
        if type(value).__name__ == "KerasTensor":
            layer = (
                _WRAPPING if self.function in _WITHOUT_LAYER else "the layer in tf_roi_ops.layers"
            )
            got = f"a KerasTensor. In a functional model, use {layer}"
            raise self.error(TypeError, name, "hold values", got)
        if isinstance(value, np.ndarray):
            hint = None  # It would convert an array, not only choose for Python numbers.
        try:
            return tf.convert_to_tensor(value, dtype_hint=hint)
        except (TypeError, ValueError, tf.errors.InvalidArgumentError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            is_list = isinstance(value, Sequence)
            advice = "Join rows of unequal length with tf.ragged.stack. " if is_list else ""
            raise kind(f"{self.function}: {name} is not a tensor. {advice}{error}") from None

    def features(self, name: str, value: Any, or_bytes: bool = False) -> tf.Tensor:
        """A feature map: rank 4, and of a float type or, with `or_bytes`, uint8."""
        tensor = self.tensor(name, value)
        if tensor.dtype not in FEATURE_TYPES and not (or_bytes and tensor.dtype == tf.uint8):
            rule = f"be {'uint8, ' if or_bytes else ''}float16, bfloat16, float32 or float64"
            raise self.error(TypeError, name, rule, tensor.dtype.name)
        return self.rank_four(name, tensor)

    def levels(self, features: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
        """The maps of a pyramid, finest first, by the names that errors give them."""
        if not isinstance(features, Sequence | Mapping):
            rule = "be a list or a dict of maps"
            raise self.error(TypeError, "features", rule, type(features).__name__)
        if not features:
            raise self.error(ValueError, "features", "hold at least one map", features)
        if isinstance(features, Sequence):
            return {f"features[{level}]": x for level, x in enumerate(features)}
        # By name, as TensorFlow and Keras reorder a dict. The padding puts "P9" before "P10".
        keys = sorted(features, key=lambda key: re.sub(r"\d+", lambda n: n[0].zfill(20), str(key)))
        return {f"features[{key!r}]": features[key] for key in keys}

    def maps(self, features: dict[str, Any], or_bytes: bool = False) -> list[tf.Tensor]:
        """Several feature maps, which must have one type.

        They are keyed by their names in errors.
        """
        maps = [self.features(name, x, or_bytes) for name, x in features.items()]
        if any(x.dtype != maps[0].dtype for x in maps[1:]):
            types = [x.dtype.name for x in maps]
            raise self.error(TypeError, "features", "all have one type", types)
        return maps

    def rank_four(self, name: str, tensor: tf.Tensor) -> tf.Tensor:
        if tensor.shape.rank not in (4, None):
            rule = "have shape [N, H, W, C], or [N, C, H, W] if channels_first"
            raise self.error(ValueError, name, rule, tensor.shape.as_list())
        return tensor

    def numbers(self, name: str, value: Any, hint: tf.DType | None = None) -> tf.Tensor:
        tensor = self.tensor(name, value, hint)
        if not (tensor.dtype.is_floating or tensor.dtype.is_integer):
            raise self.error(TypeError, name, "hold floats or integers", tensor.dtype.name)
        return tensor

    def integers(self, name: str, value: Any) -> tf.Tensor:
        tensor = self.tensor(name, value, tf.int64)
        if not tensor.dtype.is_integer:
            raise self.error(TypeError, name, "hold integers", tensor.dtype.name)
        return tensor

    def reals(self, name: str, value: Any, real: tf.DType) -> tf.Tensor:
        """Floats or integers, cast to the float type `real`."""
        tensor = self.numbers(name, value, real)
        return tensor if tensor.dtype == real else tf.cast(tensor, real)

    def positions(self, name: str, value: Any, real: tf.DType) -> tf.Tensor:
        """`reals` for coordinates, which half precision cannot hold."""
        self.warn_if_half(name, value)
        return self.reals(name, value, real)

    def warn_if_half(self, name: str, positions: Any) -> None:
        if getattr(getattr(positions, "dtype", None), "name", None) in ("float16", "bfloat16"):
            warnings.warn(
                f"{self.function}: the coordinates in {name} were rounded to half precision before "
                'this call. Give the layer that makes them dtype="float32", and a subclassed model '
                "or layer that passes them on autocast=False.",
                stacklevel=2,
            )

    def bools(self, name: str, value: Any) -> tf.Tensor:
        tensor = self.tensor(name, value, tf.bool)
        if tensor.dtype != tf.bool:
            raise self.error(TypeError, name, "hold bools", tensor.dtype.name)
        return tensor

    def boxes(self, name: str, value: Any, real: tf.DType, numbers: int = 4) -> tf.Tensor:
        """Boxes of `numbers` coordinates each, cast to the float type `real`."""
        boxes = self.positions(name, value, real)
        # An empty list cannot show how many numbers a box has.
        is_bare = boxes.shape.rank in (1, 2) and boxes.shape[-1] == 0
        return tf.reshape(boxes, [*lengths(boxes, boxes.shape.rank), numbers]) if is_bare else boxes

    def sides(self, name: str, size: Any) -> list[int | tf.Tensor]:
        """A height and a width that may be known only at run time."""
        size = to_python(size)
        if tf.is_tensor(size):
            size = self.integers(name, size)
            if size.shape.rank != 0 and not size.shape.is_compatible_with([2]):
                raise self.error(ValueError, name, "have shape [] or [2]", size.shape)
            size = size if size.shape.rank == 0 else tf.unstack(size, 2)
        sides = size if isinstance(size, Sequence) else (size, size)
        if len(sides) != 2:
            raise self.error(ValueError, name, "be an int or (height, width)", size)

        def one(side: Any) -> int | tf.Tensor:
            if tf.is_tensor(side):
                return as_int32(self.integers(name, side))
            if not 0 <= self.number(name, side, whole=True) < 2**31:
                raise self.error(ValueError, name, "be from 0 to 2147483647", size)
            return side

        return [one(side) for side in sides]

    def ragged_values(self, name: str, boxes: tf.RaggedTensor, numbers: int) -> tf.Tensor:
        """The `[R, 4]` boxes of a ragged `[N, (K), 4]`."""
        if boxes.shape.rank != 3:
            raise self.error(
                ValueError, name, f"have the ragged shape [N, (K), {numbers}]", boxes.shape
            )
        rows = boxes.values
        if not isinstance(rows, tf.RaggedTensor):
            return rows
        # `tf.ragged.constant` makes the coordinates ragged too, unless told not to.
        rule = f"each of {name} must have {numbers} coordinates with this box_format"
        holds = tf.reduce_all(tf.equal(rows.row_lengths(), numbers))
        with tf.control_dependencies(run_time_checks.require(self.function, holds, rule)):
            return tf.reshape(rows.values, [-1, numbers])


def as_int32(integers: tf.Tensor) -> tf.Tensor:
    """A saturating cast, so that what is out of range stays so. LiteRT has no `saturate_cast`."""
    if integers.dtype == tf.int32:  # On a GPU, the ops below would take it through the host.
        return integers
    least, most = max(integers.dtype.min, tf.int32.min), min(integers.dtype.max, tf.int32.max)
    return tf.cast(tf.maximum(tf.minimum(integers, most), least), tf.int32)


def real_type(*tensors: Any) -> tf.DType:
    """The float type for coordinates and sums beside these tensors: float32 or float64."""
    return tf.float64 if any(tf.float64 == x.dtype for x in tensors) else tf.float32


def lengths(tensor: tf.Tensor, rank: int) -> list[int | tf.Tensor]:
    """The shape, with an int for each length that is static."""
    static = tensor.shape
    if static.rank != rank:
        static = static.with_rank(rank)
    return [tf.shape(tensor)[axis] if n is None else n for axis, n in enumerate(static.as_list())]
