"""The encoder and the decoder of a Deformable DETR, with the choice of queries of RT-DETR.

Boxes are `xyxy` in pixels throughout. B is the number of images, Q of queries and C of classes.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from examples.detection.detector import decode
from tf_roi_ops import box_iou, deformable_attention, take

POINTS = 4  # Of one head on one level.
PRIOR = keras.initializers.Constant(-4.0)  # At first, every class is improbable.


def pixel_boxes(shapes: Sequence[tuple[int, int]], size: tuple[int, int]) -> np.ndarray:
    """`[S, 4]`: around each pixel of each level, a box of four pixels a side."""
    boxes = []
    for height, width in shapes:
        y, x = np.mgrid[:height, :width].reshape(2, -1) + 0.5
        boxes.append(np.stack([x - 2, y - 2, x + 2, y + 2], 1) * (size[0] / height))
    return np.concatenate(boxes, dtype=np.float32)


def mlp(hidden: int, outputs: int, **last: Any) -> keras.Sequential:
    return keras.Sequential([layers.Dense(hidden, "relu"), layers.Dense(outputs, **last)])


class Attention(layers.Layer):
    """Deformable attention and a feed-forward network. Each query samples around its own box."""

    def __init__(self, width: int, heads: int, levels: int) -> None:
        super().__init__()
        self.width, self.heads, self.levels = width, heads, levels
        # At first, each head's points lie on a ray from the centre of the box to its edge.
        angles = np.arange(heads) * 2 * np.pi / heads
        rays = np.stack([np.cos(angles), np.sin(angles)], 1)[:, None, None]
        start = np.tile(rays * np.linspace(0.2, 1, POINTS)[:, None], (1, levels, 1, 1)).ravel()
        self.offsets = layers.Dense(
            len(start),
            kernel_initializer="zeros",
            bias_initializer=keras.initializers.Constant(start),
        )
        self.logits = layers.Dense(len(start) // 2, kernel_initializer="zeros")
        self.values, self.mix = layers.Dense(width), layers.Dense(width)
        self.feed_forward = mlp(4 * width, width)
        self.norms = [layers.LayerNormalization() for _ in range(2)]

    def call(self, queries: tf.Tensor, boxes: tf.Tensor, maps: list[tf.Tensor]) -> tf.Tensor:
        """Here the boxes are relative, from 0 to 1."""
        count = queries.shape[1]
        shape = [-1, count, self.heads, self.levels, POINTS]
        near, far = tf.split(tf.reshape(boxes, [-1, count, 1, 1, 1, 4]), 2, -1)
        points = (near + far + tf.reshape(self.offsets(queries), [*shape, 2]) * (far - near)) / 2
        logits = tf.reshape(self.logits(queries), [*shape[:3], self.levels * POINTS])
        weights = tf.reshape(tf.nn.softmax(logits), shape)
        read = deformable_attention([self.values(x) for x in maps], points, weights)
        queries = self.norms[0](queries + self.mix(read))
        return self.norms[1](queries + self.feed_forward(queries))


class SelfAttention(layers.Layer):
    """Attention among the queries, by which all but one of those on an object learn to give way.

    Its logits are told how much two boxes overlap and which scores higher, as in Relation DETR.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.project, self.mix = layers.Dense(3 * width), layers.Dense(width)
        self.relate = self.add_weight((2, heads, 1, 1), keras.initializers.Constant(5.0))
        self.norm = layers.LayerNormalization()

    def call(self, queries: tf.Tensor, boxes: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        count, depth = queries.shape[1], self.width // self.heads
        projected = tf.reshape(self.project(queries), [-1, count, 3 * self.heads, depth])
        asks, keys, values = tf.split(tf.transpose(projected, [0, 2, 1, 3]), 3, 1)
        overlap = box_iou(boxes, boxes)  # [B, Q, Q]
        rivalry = overlap * tf.nn.relu(tf.tanh(20 * (scores[:, None] - scores[..., None])))
        bias = overlap[:, None] * self.relate[0] + rivalry[:, None] * self.relate[1]
        weights = tf.nn.softmax(tf.matmul(asks, keys, transpose_b=True) / depth**0.5 + bias)
        heard = tf.reshape(tf.transpose(weights @ values, [0, 2, 1, 3]), [-1, count, self.width])
        worst = tf.reduce_max(rivalry, 2, keepdims=True)
        return self.norm(queries + self.mix(tf.concat([heard, 4 * worst], 2)))


class Head(layers.Layer):
    """From each query and its box, a better box and a logit for each class."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.deltas = mlp(width, 4, kernel_initializer="zeros")
        self.logits = layers.Dense(classes, bias_initializer=PRIOR)

    def call(self, queries: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return decode(boxes, self.deltas(queries)), self.logits(queries)


class Transformer(layers.Layer):
    def __init__(
        self,
        classes: int,
        levels: int,
        width: int,
        heads: int,
        depths: tuple[int, int],
        queries: int,
    ) -> None:
        """`depths` are the numbers of layers of the encoder and of the decoder."""
        super().__init__()
        self.width, self.queries = width, queries
        self.encoder = [Attention(width, heads, levels) for _ in range(depths[0])]
        self.among = [SelfAttention(width, heads) for _ in range(depths[1])]
        self.decoder = [Attention(width, heads, levels) for _ in range(depths[1])]
        self.heads = [Head(width, classes) for _ in range(depths[1] + 1)]

    def call(
        self, maps: list[tf.Tensor], *, size: tuple[int, int]
    ) -> list[tuple[tf.Tensor, tf.Tensor]]:
        """The boxes and logits of the encoder's pixels, and then those of each decoder layer."""
        shapes = [tuple(x.shape[1:3]) for x in maps]
        counts, relative = [h * w for h, w in shapes], 1 / np.array(size[::-1] * 2, np.float32)
        anchors = tf.constant(pixel_boxes(shapes, size)[None])
        pixels = tf.concat(
            [tf.reshape(x, [-1, n, self.width]) for x, n in zip(maps, counts, strict=True)], 1
        )
        for layer in self.encoder:
            pixels = layer(pixels, anchors * relative, maps)
            levels = zip(tf.split(pixels, counts, 1), shapes, strict=True)
            maps = [tf.reshape(x, [-1, *shape, self.width]) for x, shape in levels]

        # The best proposals of the encoder become the queries.
        outputs = [self.heads[0](pixels, anchors)]
        best = tf.math.top_k(
            tf.reduce_max(outputs[0][1], 2), min(self.queries, sum(counts))
        ).indices
        queries, boxes, logits = (take(x, best) for x in (pixels, *outputs[0]))
        for among, layer, head in zip(self.among, self.decoder, self.heads[1:], strict=True):
            boxes, scores = tf.stop_gradient(boxes), tf.stop_gradient(tf.reduce_max(logits, 2))
            queries = layer(among(queries, boxes, scores), boxes * relative, maps)
            boxes, logits = head(queries, boxes)
            outputs.append((boxes, logits))
        return outputs
