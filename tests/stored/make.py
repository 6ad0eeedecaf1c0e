"""Writes a new folder of stored models. Run it when a release adds an op or an attribute.

python -m tests.stored.make tests/stored/NAME

Never write over a folder: each stands for what users have saved with a release.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tf_roi_ops as ops
from tests.support.models import every_layer, sample_inputs


def sampling_ops(x, boxes):
    rotated, named = tf.concat([boxes, boxes[..., :1]], -1), {"box_format": "rotated_radians_cw"}
    points = tf.reshape(boxes / 6, [2, 3, 1, 1, 2, 2])
    with tf.GradientTape() as tape:
        tape.watch([x, points, rotated])
        results = [
            ops.grid_sample(x, points, padding="border", align_corners=True),
            ops.roi_align(x, boxes, 2, data_format="channels_first"),
            ops.grid_sample(x, points, data_format="channels_first"),
            ops.deformable_attention([x], points, points[..., 0]),
            ops.deform_conv2d(x, x[..., :2], tf.ones([1, 1, 6, 2]), mask=x[..., :1]),
            ops.roi_align(x, rotated, 2, **named),
            ops.multilevel_roi_align([x], rotated, 2, strides=[1], **named),
            ops.box_iou(rotated, rotated[0] + 0.3, mode="diou", **named),
        ]
        loss = tf.add_n([tf.reduce_mean(result**2) for result in results])
    names = "sampled_by_features", "sampled_by_points", "sampled_by_rotated"
    return {
        **dict(zip(names, tape.gradient(loss, [x, points, rotated]), strict=True)),
        "rotated_bytes": ops.roi_align(tf.cast(x > 0, tf.uint8), rotated, 2, **named),
    }


def remaining_ops(inputs):
    """The ops that only gradients, and other forms of input, put into a graph."""
    x, boxes = tf.tile(inputs["images"], [1, 1, 1, 4]), inputs["boxes"]
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch([x, boxes])
            results = [
                ops.roi_align(x, tf.pad(boxes[0], [[0, 0], [1, 0]]), 2),
                ops.multilevel_roi_align([x], boxes, 2, strides=[1]),
                ops.roi_pool(x, boxes, 2),
                *(
                    pool(x, boxes, 2, mode="max")
                    for pool in (ops.roi_align, ops.ps_roi_pool, ops.ps_roi_align)
                ),
                ops.max_unpool(*ops.max_pool_with_mask(x, 2), tf.shape(x)[1:3]),
                ops.box_iou(boxes, boxes[0] + 0.3),
            ]
            loss = tf.add_n([tf.reduce_mean(result**2) for result in results])
        by_features, by_boxes = inner.gradient(loss, [x, boxes])
    return {
        **sampling_ops(x, boxes),
        "by_boxes": by_boxes,
        "labels": ops.grid_sample(tf.cast(x * 9, tf.int32), boxes[..., :2] / 9, mode="nearest"),
        "second_order": outer.gradient(by_features, x),
        "of_bytes": ops.roi_align(tf.cast(x > 0, tf.uint8), boxes, 2),
        "detected": ops.multiclass_nms(boxes, boxes, 2, score_threshold=tf.constant(0.1)).scores,
        "values": ops.paste_masks(x[..., 0], boxes[:, 0], 4, threshold=None),
        "at_run_time": ops.nms(boxes, boxes[..., 0], 2, iou_threshold=tf.constant(0.1)).indices,
    }


def main(folder):
    folder.mkdir()
    keras.utils.set_random_seed(0)
    model, inputs = every_layer(), sample_inputs(2, 5, 6, 3)
    model.save(folder / "model.keras")
    archive = keras.export.ExportArchive()
    archive.track(model)
    signature = [{name: tf.TensorSpec(x.shape) for name, x in inputs.items()}]
    archive.add_endpoint("serve", model.call, signature)
    archive.add_endpoint("derivatives", remaining_ops, signature)
    archive.write_out(str(folder / "saved_model"), verbose=False)
    tensors = tf.nest.map_structure(tf.constant, inputs)
    np.savez(folder / "arrays.npz", **inputs, **model(inputs), **remaining_ops(tensors))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
