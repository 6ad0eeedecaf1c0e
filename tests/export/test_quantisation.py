"""Quantised LiteRT files, in which our ops stay in float32."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import tf_roi_ops
from examples import runtimes
from tests.ops.matching import model as matching
from tf_roi_ops import layers

OPTIMISED = {"optimizations": [tf.lite.Optimize.DEFAULT]}
STRIDE = 250  # So that a small map stands for an image of 4,000 pixels.


def scene(seed, count=12):
    rng = np.random.default_rng(seed)
    corners = np.sort(rng.uniform(0, rng.choice([400, 4000]), (1, count, 2, 2)), 2)
    return {
        "images": rng.random((1, 16, 16, 3), np.float32),
        "boxes": np.float32(corners.reshape(1, count, 4)),
        "scores": np.float32(rng.permutation(count)[None] / count),
    }


SETTINGS = {
    "int8": OPTIMISED | {"representative_dataset": lambda: map(scene, range(8))},
    "float16": OPTIMISED | {"target_spec": {"supported_types": [tf.float16]}},
    "dynamic range": OPTIMISED,
}


def every_layer():
    """On any features, as a model of its own."""
    shapes = {"features": (16, 16, 4), "boxes": (12, 4), "scores": (12,)}
    inputs = {name: keras.Input(shape, 1, name=name) for name, shape in shapes.items()}
    features, boxes, scores = inputs.values()
    scale, degrees = {"spatial_scale": 1 / STRIDE}, {"box_format": "rotated_degrees_cw"}
    rotated = keras.ops.concatenate([boxes, scores[..., None] * 90], -1)
    coarse, mask = layers.MaxPoolWithMask(2)(features)
    kept = layers.NMS(6, iou_threshold=0.2)(boxes, scores).indices
    points = keras.ops.reshape(boxes / 4000, (1, 12, 1, 2, 1, 2))
    planes = keras.ops.transpose(features, (0, 3, 1, 2))
    crops = layers.CropMasks(4)(planes, boxes / STRIDE, keras.ops.cast(scores * 3.9, "int32"))
    pyramid = layers.MultiLevelRoIAlign(
        2, strides=[STRIDE, 2 * STRIDE], canonical_stride=2 * STRIDE, canonical_size=1000
    )
    outputs = {
        "align": layers.RoIAlign(2, sampling_ratio=2, **scale)(features, boxes),
        "pyramid": pyramid([features, coarse], boxes),
        "pool": layers.RoIPool(2, **scale)(features, boxes),
        "ps_pool": layers.PSRoIPool(2, **scale)(features, boxes),
        "ps_align": layers.PSRoIAlign(2, **scale)(features, boxes),
        "unpooled": layers.MaxUnpool()(coarse, mask, like=features),
        "iou": layers.BoxIoU(mode="ciou")(boxes, boxes),
        "rotated_iou": layers.BoxIoU(**degrees)(rotated, rotated),
        "matches": layers.MatchBoxes(positive_threshold=0.2)(boxes, boxes[:, :3]).indices,
        "aligned_to_tasks": matching.outputs(features, boxes / 100)["alignment"],
        "taken": layers.Take()(boxes, kept),
        "soft": layers.MultiClassNMS(6, method="gaussian")(boxes, scores[..., None]).scores,
        "pasted": layers.PasteMasks((9, 9), threshold=None)(crops, boxes / 400),
        "warped": layers.GridSample()(features, boxes[..., :2] / 2000 - 1),
        "attended": layers.DeformableAttention()([features, coarse], points, points[..., 0]),
        "deformed": layers.DeformConv2D(32, 3)(features),
    }
    model, rng = keras.Model(inputs, outputs), np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.4, x.shape) for x in model.weights])
    return model


@pytest.fixture(scope="module")
def models():
    """Ours, and a whole model in which they follow two convolutions."""
    ours = every_layer()
    left_out = set(layers.__all__) - {type(x).__name__ for x in ours.layers}
    assert left_out == {"LinearAssignment"}  # LiteRT cannot hold it.
    inputs = {name: keras.Input(x.shape[1:], 1, name=name) for name, x in scene(0).items()}
    keras.utils.set_random_seed(0)
    wide = keras.layers.Conv2D(64, 3, padding="same", activation="relu")(inputs["images"])
    features = keras.layers.Conv2D(4, 3, padding="same")(wide)
    results = ours({"features": features, "boxes": inputs["boxes"], "scores": inputs["scores"]})
    return ours, keras.Model(inputs, results | {"features": features})


@pytest.mark.release
@pytest.mark.parametrize("kind", ["int8", "float16", "dynamic range"])
def test_our_ops_give_their_float32_results(kind, models, tmp_path):
    (ours, whole), path = models, tmp_path / "model.tflite"
    tf_roi_ops.export(whole, path, **SETTINGS[kind])
    run = runtimes.load(path, "litert")
    for seed in range(100, 120):
        inputs = scene(seed)
        actual = run(inputs)
        features = actual.pop("features")
        reaching = {"features": features, "boxes": inputs["boxes"], "scores": inputs["scores"]}
        for name, expected in ours(reaching).items():
            np.testing.assert_allclose(actual[name], expected, 1e-4, 1e-4, err_msg=f"{name} {seed}")
    assert 1e-6 < np.abs(features - whole(inputs)["features"]).max() < 0.05
    narrow = np.float16 if kind == "float16" else np.int8
    tensors = Interpreter(str(path)).get_tensor_details()
    assert any(x["dtype"] == narrow and tuple(x["shape"]) == (4, 3, 3, 64) for x in tensors)


def test_samples_may_be_lists_and_have_no_boxes(tmp_path):
    images, boxes = keras.Input((16, 16, 3), name="z"), keras.Input((None, 4), name="a")
    pooled = layers.RoIAlign(2, spatial_scale=1 / STRIDE, sampling_ratio=1)(images, boxes)
    model = keras.Model([images, boxes], {"y": keras.layers.Dense(5)(pooled)})
    samples = [[x["images"], x["boxes"]] for x in (scene(0, 0), scene(1, 200))]
    path = tmp_path / "model.tflite"
    tf_roi_ops.export(model, path, representative_dataset=lambda: samples, **OPTIMISED)
    actual = runtimes.load(path, "litert")(dict(zip("za", samples[1], strict=True)))["y"]
    np.testing.assert_allclose(actual, model(samples[1])["y"], atol=0.02)

    for wrong in ([], [{"z": samples[0][0]}]):
        with pytest.raises(ValueError, match=r"representative_dataset must yield.*\['a', 'z'\]"):
            tf_roi_ops.export(model, path, representative_dataset=wrong.copy, **OPTIMISED)
