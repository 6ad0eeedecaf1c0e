"""Checks shapes by named axes, with the rules and the words of cc/kernels/common/shape_rules.cc."""

import math
from collections.abc import Iterable, Sequence

import tensorflow as tf

from tf_roi_ops._core import run_time_checks
from tf_roi_ops._core.arguments import lengths
from tf_roi_ops._core.loops import Length

MAX_INDEX = 2**31 - 1
MAX_ELEMENTS = 2**30  # So that an int32 can number them, and a row of zeros after them.


def _describe(axes: Iterable[object]) -> str:
    return f"[{', '.join('?' if axis is None else str(axis) for axis in axes)}]"


def batch_axis(is_batched: bool) -> list[str]:
    """The leading axes of an input whose batch axis is optional."""
    return ["B"] if is_batched else []


class Shapes:
    """The lengths of one call's axes. An axis is a name such as "R", or a fixed length such as "4".

    A length is an int where it is static, and otherwise a scalar tensor.
    """

    def __init__(self, function: str) -> None:
        self.function = function
        self._lengths: dict[str, Length] = {}
        self._assertions: list[tf.Operation] = []

    def __getitem__(self, axis: str) -> Length:
        return int(axis) if axis.isdigit() else self._lengths[axis]

    def __setitem__(self, axis: str, length: Length) -> None:
        self._lengths[axis] = length

    def static(self, axis: str) -> int | None:
        length = int(axis) if axis.isdigit() else self._lengths.get(axis)
        return length if isinstance(length, int) else None

    def of(self, *axes: str) -> list[Length]:
        return [self[axis] for axis in axes]

    def is_empty(self, *axes: str) -> bool:
        """Whether any of these axes is known to be 0. The others may then be huge, at no cost."""
        return 0 in map(self.static, axes)

    def size(self, *axes: str) -> Length:
        return 0 if self.is_empty(*axes) else math.prod(self.of(*axes))

    def require(self, holds: bool | tf.Tensor, rule: str, got: object) -> None:
        """Raises unless `holds`. If that is a tensor, the rule is enforced at run time."""
        if tf.is_tensor(holds):
            self._assertions += run_time_checks.require(self.function, holds, rule)
        elif not holds:
            raise ValueError(f"{self.function}: {rule}, got {got}.")

    def equal(self, first: Length, second: Length) -> bool | tf.Tensor:
        return (
            tf.equal(first, second)
            if tf.is_tensor(first) or tf.is_tensor(second)
            else first == second
        )

    def rank(self, name: str, tensor: tf.Tensor) -> int:
        self.require(tensor.shape.rank is not None, f"{name} must have a known rank", "none")
        return tensor.shape.rank

    def input(self, name: str, tensor: tf.Tensor, *axes: str) -> tf.Tensor:
        """Matches a tensor with `axes`, and returns it with all lengths that are known.

        All axes of one name must have one length.
        """
        wanted = list(map(self.static, axes))
        known = [
            f"{a} = {n}"
            for a, n in zip(axes, wanted, strict=True)
            if n is not None and not a.isdigit()
        ]
        rule = f"{name} must have shape {_describe(axes)}"
        if known:
            rule += f" with {', '.join(known)}"
        if not tensor.shape.is_compatible_with(wanted):
            self.require(False, rule, _describe(tensor.shape))
        for axis, length in zip(axes, lengths(tensor, len(axes)), strict=True):
            if axis.isdigit() or axis in self._lengths:
                self.require(self.equal(self[axis], length), rule, length)
            if self.static(axis) is None and (isinstance(length, int) or axis not in self._lengths):
                self[axis] = length
        if self._assertions:  # Or another op might fail first, with a message of its own.
            with tf.control_dependencies(self._assertions):
                tensor = tf.identity(tensor)
        return self.shaped(tensor, *axes)

    def shaped(self, tensor: tf.Tensor, *axes: str) -> tf.Tensor:
        """Returns the tensor with the static lengths of `axes`."""
        shape = tf.TensorShape(list(map(self.static, axes)))
        if not tensor.shape.is_subtype_of(shape):
            tensor = tf.identity(tensor)  # LiteRT has no `ensure_shape`.
            tensor.set_shape(shape)
        return tensor

    def map(self, name: str, height: str, width: str) -> None:
        """Checks that an int32 can number the pixels of a map."""
        sides = [self.static(height), self.static(width)]
        rule = f"the height times the width of {name} must be at most {MAX_INDEX}"
        self.require(math.prod(side or 1 for side in sides) <= MAX_INDEX, rule, _describe(sides))

    def maps(self, maps: Sequence[tf.Tensor]) -> tuple[list[tf.Tensor], list[tuple[str, ...]]]:
        """Matches one map or a pyramid, and returns the axes of each."""
        levels = [""] if len(maps) == 1 else range(len(maps))
        axes: list[tuple[str, ...]] = [("N", f"H{level}", f"W{level}", "C") for level in levels]
        shaped = []
        for level, features, own in zip(levels, maps, axes, strict=True):
            name = "features" if len(maps) == 1 else f"features[{level}]"
            shaped.append(self.input(name, features, *own))
            self.map(name, *own[1:3])
        return shaped, axes

    def box_list(self, name: str, axis: str) -> None:
        count = self.static(axis) or 0
        self.require(count <= MAX_INDEX, f"{name} may hold at most {MAX_INDEX} boxes", count)

    def indexed(self, name: str, *shapes: Iterable[str]) -> None:
        """Checks that an int32 can number all elements of these shapes together."""
        static = [[self.static(axis) for axis in axes] for axes in shapes]
        count = sum(math.prod(1 if n is None else n for n in shape) for shape in static)
        rule = f"with portable ops, {name} may hold at most {MAX_ELEMENTS} elements"
        self.require(count <= MAX_ELEMENTS, rule, count)

    def two_box_lists(
        self, numbers: str, **lists: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tuple[str, ...]]:
        """Matches [N, 4] and [M, 4], either of which may have a batch axis, and names that axis."""
        first, second = (
            self.input(name, boxes, *batch_axis(self.rank(name, boxes) >= 3), count, numbers)
            for (name, boxes), count in zip(lists.items(), "NM", strict=True)
        )
        return first, second, ("B",) if "B" in self._lengths else ()
