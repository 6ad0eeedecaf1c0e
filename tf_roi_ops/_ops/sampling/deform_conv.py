"""The Keras layer of deformable convolution, which has weights and stands in for a `Conv2D`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import Arguments
from tf_roi_ops._core.context import UNQUANTISED
from tf_roi_ops._core.keras_glue import check_keras, register
from tf_roi_ops._core.layer import Shape
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._core.rules import flag
from tf_roi_ops._ops.layout.api import from_channels_last, to_channels_last
from tf_roi_ops._ops.sampling.api import deform_conv2d


class _Predictor(keras.layers.Conv2D):
    """The convolution that predicts the offsets and the mask."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if (
            not tf.is_tensor(inputs)
            or inputs.shape[0]
            or context.in_xla()
            or context.target().is_exported
        ):
            return super().call(inputs)
        # With oneDNN, the convolution of no images has the wrong shape, so those get one of zeros.
        images = tf.shape(inputs)[0]
        padded = tf.pad(inputs, [[0, 1 - tf.minimum(images, 1)], [0, 0], [0, 0], [0, 0]])
        return super().call(padded)[:images]

    def load_own_variables(self, store: Any) -> None:
        """A `Conv2D`'s weights file has no predictor, which then keeps its own weights."""
        if store.keys():
            super().load_own_variables(store)


@register
class DeformConv2D(keras.layers.Conv2D):
    """A `Conv2D` whose taps move by offsets, which it learns or is given.

    Called on features alone, it predicts its offsets and its mask with a convolution of its own,
    and starts out equal to a `Conv2D` with the same kernel and bias.

    Args:
        *args: For `keras.layers.Conv2D`: `filters`, `kernel_size` and so on.
        offset_groups: The number of equal runs of channels that each have their own offsets.
        modulated: Whether it also predicts a mask, a factor from 0 to 2 for each tap.
        **kwargs: For `keras.layers.Conv2D`, all of whose arguments it takes.

    Call arguments:
        features: `[N, H, W, C]`, the feature maps of N images, of float16, bfloat16, float32 or
            float64.
        offsets: `[N, Ho, Wo, G * kh * kw * 2]` in pixels, for G offset groups that divide C. They
            are ordered `(group, row, column, (dy, dx))`. By default the layer predicts them.
        mask: `[N, Ho, Wo, G * kh * kw]`, a factor for each tap (Deformable ConvNets v2).

    Call returns:
        `[N, Ho, Wo, filters]`, after the bias and the activation.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.

    References:
        Dai et al., "Deformable Convolutional Networks", 2017. https://arxiv.org/abs/1703.06211
        Zhu et al., "Deformable ConvNets v2", 2019. https://arxiv.org/abs/1811.11168

    Examples:
        >>> DeformConv2D(16, 3, padding="same")(tf.ones([2, 8, 8, 4])).shape
        TensorShape([2, 8, 8, 16])
    """

    def __init__(
        self, *args: Any, offset_groups: int = 1, modulated: bool = True, **kwargs: Any
    ) -> None:
        check_keras(type(self).__name__)
        check = Arguments("DeformConv2D")
        # Keras would cast offsets to the compute type too.
        super().__init__(*args, **{**kwargs, "autocast": False})
        self.offset_groups = check.number("offset_groups", offset_groups, whole=True)
        if self.offset_groups < 1:
            raise check.error(ValueError, "offset_groups", "be at least 1", offset_groups)
        self.modulated = flag(check, "modulated", modulated)
        self.predictor: keras.layers.Conv2D | None = None

    @classmethod
    def from_conv(cls, conv: keras.layers.Conv2D, **kwargs: Any) -> DeformConv2D:
        """Makes a layer with the name, the options and a copy of the weights of a `Conv2D`.

        Args:
            conv: The layer to copy, built or not.
            **kwargs: Arguments to add or change, such as `offset_groups`.

        Returns:
            A layer that gives the results of `conv` until its offsets are trained.

        Raises:
            TypeError: If `conv` is no `Conv2D`, or is of a subclass that computes otherwise.

        Examples:
            >>> conv, x = keras.layers.Conv2D(4, 3), tf.random.normal([1, 5, 5, 2])
            >>> before = conv(x)
            >>> bool(tf.norm(DeformConv2D.from_conv(conv)(x) - before) < 0.05)  # TF32 rounds.
            True
        """
        _require_plain(conv)
        layer = cls.from_config(conv.get_config() | kwargs)
        if conv.built:
            shape = [None, None, None]
            channels = conv.kernel.shape[2] * conv.groups
            shape.insert(1 if conv.data_format == "channels_first" else 3, channels)
            layer.build(tuple(shape))
            layer.set_weights(conv.get_weights())
        return layer

    def build(self, features_shape: Shape, offsets_shape: Shape | None = None) -> None:
        channels = features_shape[1 if self.data_format == "channels_first" else -1]
        if channels is not None and channels % self.offset_groups:
            rule = f"divide the {channels} channels"
            raise Arguments(self.name).error(ValueError, "offset_groups", rule, self.offset_groups)
        if offsets_shape is None:
            self.predictor = _Predictor(
                self._taps() * (2 + self.modulated),
                self.kernel_size,
                self.strides,
                self.padding,
                "channels_last",
                self.dilation_rate,
                kernel_initializer="zeros",
                trainable=self.trainable,
                dtype="float64" if self.compute_dtype == "float64" else "float32",
                name="predictor",
            )
            self.predictor.build((None, None, None, channels))
        super().build(features_shape)

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Also takes the weights of a plain `Conv2D`, and then leaves the predictor's alone."""
        if self.predictor and len(weights) == len(self.weights) - len(self.predictor.weights):
            weights = [*weights, *self.predictor.get_weights()]
        super().set_weights(weights)

    def load_own_variables(self, store: Any) -> None:
        # A guess at which `Conv2D` is ours would leave the later ones with each other's weights.
        if self.built and not store.keys():
            raise ValueError(
                f"{self.name}: the file has no weights for it. Keras files the layers of a "
                "functional model under their class, so load those of a Conv2D model into that "
                "model, and then convert it with DeformConv2D.from_conv."
            )
        super().load_own_variables(store)

    def call(
        self,
        features: TensorLike,
        offsets: TensorLike | None = None,
        mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        if (
            mask is not None
            and keras.backend.standardize_dtype(mask.dtype) == "bool"
            and len(mask.shape) == 3
        ):
            mask = None  # Keras fills an argument of that name with its own kind of mask.
        channels_first = self.data_format == "channels_first"
        features, offsets, mask = (
            None if x is None else to_channels_last(x, channels_first)
            for x in (features, offsets, mask)
        )
        if offsets is None:
            offsets, predicted_mask = self._predict(features)
            mask = predicted_mask if mask is None else mask
        result = deform_conv2d(
            keras.ops.cast(features, self.compute_dtype),
            offsets,
            keras.ops.convert_to_tensor(self.kernel),
            mask=mask,
            strides=self.strides,
            padding=self.padding,
            dilation_rate=self.dilation_rate,
        )
        if self.use_bias:
            # Or the bias's gradient would be summed in half precision.
            real = "float64" if self.compute_dtype == "float64" else "float32"
            bias = keras.ops.cast(self.bias, result.dtype)  # Keras rounds it only in some models.
            result = keras.ops.cast(
                keras.ops.cast(result, real) + keras.ops.cast(bias, real), result.dtype
            )
        return self.activation(from_channels_last(result, channels_first))

    def _taps(self) -> int:
        return self.offset_groups * math.prod(self.kernel_size)

    def _predict(self, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
        if self.predictor is None:
            raise ValueError(
                f"{self.name}: it was built for given offsets, so each call needs them."
            )
        with tf.name_scope(UNQUANTISED):
            predicted = self.predictor(keras.ops.cast(features, self.predictor.compute_dtype))
        if not self.modulated:
            return predicted, None
        offsets, logits = keras.ops.split(predicted, [2 * self._taps()], 3)
        return offsets, 2 * keras.ops.sigmoid(logits)

    def compute_output_shape(self, features_shape: Shape) -> Any:
        return super().compute_output_shape(features_shape)

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> None:
        """Without this, Keras takes `mask=` for its own kind, and warns that it is lost."""

    def get_config(self) -> dict[str, Any]:
        own = {"offset_groups": self.offset_groups, "modulated": self.modulated}
        return {**super().get_config(), **own}


def _require_plain(conv: Any) -> None:
    """Refuses a subclass with code of its own, as the copy would have only its weights."""
    check, kind = Arguments("DeformConv2D.from_conv"), type(conv)
    if not isinstance(conv, keras.layers.Conv2D):
        raise check.error(TypeError, "conv", "be a Conv2D", kind.__name__)
    for name in ("__call__", "call", "convolution_op", "kernel"):
        if getattr(kind, name) not in (
            getattr(x, name) for x in (keras.layers.Conv2D, DeformConv2D)
        ):
            got = f"{kind.__name__}, which has its own {name}. Subclass DeformConv2D likewise"
            raise check.error(TypeError, "conv", "compute as a plain Conv2D does", got)
