"""Times a training step of the example detector, and of the same model on crop_and_resize."""

import statistics
import time
from typing import Any

import keras
import tensorflow as tf

from benchmarks.in_tensorflow import crop_and_resize
from benchmarks.timing import THREADS
from examples.faster_rcnn import data
from examples.faster_rcnn.model import FasterRCNN
from examples.faster_rcnn.training import prepare


class CropAndResizePyramid(keras.layers.Layer):
    """What `like`, a MultiLevelRoIAlign, does: sort the boxes by level, crop, restore the order."""

    def __init__(self, like: Any) -> None:
        super().__init__()
        self.like = like.get_config()

    def call(self, maps: list[tf.Tensor], boxes: tf.Tensor, valid: tf.Tensor) -> tf.Tensor:
        strides, size, ratio = (
            self.like[key] for key in ("strides", "output_size", "sampling_ratio")
        )
        flat, each = tf.reshape(boxes, [-1, 4]), boxes.shape[1]
        side = tf.sqrt(tf.reduce_prod(tf.nn.relu(flat[:, 2:] - flat[:, :2]), 1))
        wanted = side * self.like["canonical_stride"] / self.like["canonical_size"]
        levels = tf.searchsorted(tf.constant(strides[1:], tf.float32), wanted, side="right")
        rows = tf.dynamic_partition(tf.range(tf.shape(flat)[0]), levels, len(maps))
        crops = [
            crop_and_resize(x, tf.gather(flat, some), some // each, 1 / stride, size, ratio)
            for x, some, stride in zip(maps, rows, strides, strict=True)
        ]
        return tf.reshape(tf.dynamic_stitch(rows, crops), [-1, each, size, size, maps[0].shape[3]])


def main() -> None:
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    scenes = data.generate(16, (256, 320), seed=0)
    models = {
        name: FasterRCNN(["disc", "square", "triangle"])
        for name in ("tf_roi_ops", "crop_and_resize")
    }
    models["crop_and_resize"].pool = CropAndResizePyramid(models["tf_roi_ops"].pool)
    batches = {
        name: iter(prepare(model, scenes, 1000, xla=False, with_masks=False))
        for name, model in models.items()
    }
    steps = {name: tf.function(model.train_step) for name, model in models.items()}
    times: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(100):
        for name, step in steps.items():  # In turn, so that both meet the same noise.
            batch, start = next(batches[name]), time.perf_counter()
            step(batch)
            times[name].append((time.perf_counter() - start) * 1e3)
    for name, measured in times.items():
        print(f"{name:<18}{statistics.median(measured):6.1f} ms a step, without XLA")


if __name__ == "__main__":
    main()
