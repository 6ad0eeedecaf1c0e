"""Where an exported file could differ from the model: padding, ties, names and bad input."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import onnx
import onnxruntime
import openvino
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops
from examples.runtimes import load
from tests.export.helpers import in_order, node_types, symbolic_inputs
from tests.ops.matching import model as matching
from tests.support.inputs import floats, ones
from tests.support.models import sample_inputs
from tf_roi_ops import layers
from tf_roi_ops._export.onnx_repairs import graphs_in

KINDS = [("m.onnx", "exact"), ("m.onnx", "standard"), ("m.tflite", None)]


def runs_of(model, path, ops=None, **settings):
    """Exports the model, and loads the file in each runtime that takes it."""
    tf_roi_ops.export(model, path, ops=ops, **settings)
    return [load(path, x) for x in (["onnx", "openvino"] if path.suffix == ".onnx" else ["litert"])]


def detector(*args, **options):
    inputs = {
        "b": keras.Input((None, 4), name="b"),
        "scores": keras.Input((None, 2), name="scores"),
    }
    return inputs, layers.MultiClassNMS(*args, **options)(*inputs.values())


@pytest.mark.parametrize(("name", "ops"), KINDS)
def test_the_padding_of_detections(name, ops, tmp_path):
    inputs, found = detector(3, score_threshold=0.5)
    model = keras.Model(inputs, {f"y_{key}": x for key, x in found._asdict().items()})
    given = {
        "b": floats([[(1, 2, 3, 4), (5, 6, 7, 8)]]),
        "scores": floats([[(0.1, 0.5), (0.9, 0.1)]]),
    }
    for run in runs_of(model, tmp_path / name, ops):
        assert_array_equal(run(given)["y_boxes"], [[(5, 6, 7, 8), (0,) * 4, (0,) * 4]])
        tf.nest.map_structure(assert_array_equal, run(given), model(given))


def test_an_iou_that_is_exactly_on_the_threshold_in_a_standard_file(tmp_path):
    boxes, limit = keras.Input((None, 4), name="boxes"), keras.Input(batch_shape=(1,), name="limit")
    scores = -boxes[..., 0]
    outputs = {
        **{f"at{k}": layers.NMS(4, iou_threshold=k / 2)(boxes, scores).indices for k in range(3)},
        "given": layers.NMS(4)(boxes, scores, iou_threshold=limit[0]).indices,
    }
    model = keras.Model({"boxes": boxes, "limit": limit}, outputs)
    lists = floats([[(0, 0, 4, 4), (2, 0, 4, 4), (8, 8, 9, 9), (8, 8, 9, 9)]])
    for run in runs_of(model, tmp_path / "m.onnx", "standard"):
        for k, kept in enumerate([[0, 2, -1, -1], [0, 1, 2, -1], [0, 1, 2, 3]]):
            found = run({"boxes": lists, "limit": floats([k / 2])})
            assert_array_equal([found[f"at{k}"][0], found["given"][0]], [kept] * 2)


@pytest.mark.parametrize(("name", "ops"), KINDS)
def test_batches_that_differ_are_the_runtimes_error(name, ops, tmp_path):
    images, boxes = (inputs := symbolic_inputs()).values()
    for k, result in enumerate(
        [
            layers.RoIAlign(2, sampling_ratio=1, flatten=True)(images, boxes),
            layers.NMS(2)(boxes, images[:, 0, :, 0]).indices,
        ]
    ):
        for run in runs_of(keras.Model(inputs, {"y": result}), tmp_path / f"{k}{name}", ops):
            assert len(run(sample_inputs(2, 5, 5, 5))["y"])
            for maps, lists in [(1, 2), (2, 1)]:
                with pytest.raises(Exception, match=r"(?i)shape|batches"):
                    run({"images": ones(maps, 5, 5, 3), "boxes": ones(lists, 5, 4)})


@pytest.mark.parametrize(("name", "ops"), KINDS)
def test_a_wrong_index_gives_nan(name, ops, tmp_path):
    inputs = symbolic_inputs() | {"boxes": keras.Input((5,), name="boxes")}
    model = keras.Model(inputs, {"y": layers.RoIAlign(1)(*inputs.values())})
    given = {
        "images": ones(2, 4, 4, 3),
        "boxes": floats([(k, 0, 0, 2, 2) for k in (2, 1, -1, 0.5)]),
    }
    for run in runs_of(model, tmp_path / name, ops):
        assert_allclose(run(given)["y"][:, 0, 0, 0], [np.nan, 1, 0, np.nan], 1e-6)


def test_only_a_box_that_does_not_suit_the_node_takes_the_slow_way(tmp_path):
    inputs = symbolic_inputs()
    model = keras.Model(inputs, {"y": layers.RoIAlign(1)(*inputs.values())})
    tf_roi_ops.export(model, tmp_path / "m.onnx")
    settings = onnxruntime.SessionOptions()
    settings.enable_profiling, settings.profile_file_prefix = True, str(tmp_path / "profile")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx", settings)
    boxes = floats([[(1, 1, 5, 5)] * 37 + [(0, 0, 39, 2), (5, 5, 1, 1)]])
    given = {"images": sample_inputs(1, 6, 40)["images"], "boxes": boxes}
    assert_allclose(session.run(None, given)[0], model(given)["y"], atol=1e-5)
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if "output_type_shape" in event["args"]]
    shapes = {
        (x["op_name"], *next(iter(x["output_type_shape"][0].values())))
        for x in nodes
        if x["output_type_shape"]
    }
    assert ("RoiAlign", 39, 3, 1, 1) in shapes
    assert ("Gather", 2, 1, 1, 3) in shapes and ("Gather", 39, 1, 1, 3) not in shapes


@pytest.mark.parametrize(("ops", "opset"), [("exact", 14), ("standard", 16), ("standard", 18)])
def test_max_unpool_without_a_scatter_that_reduces(ops, opset, tmp_path):
    images = keras.Input((None, None, 3), name="images")
    values, mask = layers.MaxPoolWithMask(3, 1)(images)  # Up to nine values name one cell.
    restored = layers.MaxUnpool()(values + images[:, 2:, 2:], mask, like=images)
    model = keras.Model(images, {"y": restored})
    for run in runs_of(model, tmp_path / "m.onnx", ops, opset_version=opset):
        given = sample_inputs(2, 90, 110)["images"]
        assert_allclose(run({"images": given})["y"], model(given)["y"], atol=1e-6)
    graph = onnx.load(tmp_path / "m.onnx").graph
    attributes = {
        x.name for inner in graphs_in(graph) for node in inner.node for x in node.attribute
    }
    assert "reduction" not in attributes and ("Loop" in node_types(graph)) == (ops == "exact")


@pytest.mark.parametrize("ops", ["exact", "native"])
@pytest.mark.parametrize("reloaded", [False, True])
def test_outputs_have_the_names_of_their_fields(reloaded, ops, tmp_path):
    model = keras.Model(*detector(2))
    if reloaded:
        model.save(tmp_path / "m.keras")
        model = keras.saving.load_model(tmp_path / "m.keras")
    tf_roi_ops.export(model, tmp_path / "m.onnx", ops=ops)
    given = {"b": floats([[(1, 2, 3, 4)]]), "scores": floats([[(0.1, 0.5)]])}
    found = load(tmp_path / "m.onnx", "onnx", library=tf_roi_ops.onnxruntime_library())(given)
    assert list(found) == [
        "boxes",
        "scores_out",
        "classes",
        "indices",
        "count",
    ]  # One is an input's.
    tf.nest.map_structure(assert_array_equal, list(found.values()), list(model(given)))


def test_openvinos_own_precision_rounds_no_coordinate_before_a_head(tmp_path):
    """On a CPU with bfloat16, only the values are rounded. On others, nothing is."""
    images, boxes = (inputs := symbolic_inputs()).values()
    features = keras.layers.Conv2D(4, 1, kernel_initializer="ones")(images)
    grid = boxes[..., :2] / 300 - 1
    pooled = {
        "aligned": layers.RoIAlign(2, spatial_scale=0.25)(features, boxes),
        "groups": layers.PSRoIAlign(2, spatial_scale=0.25, sampling_ratio=1)(features, boxes),
        "warped": layers.GridSample()(features, grid),
        "deformed": layers.DeformConv2D(2, 1)(features, offsets=images[..., :2] * 0 + 0.25),
    }
    head = {name: keras.layers.Dense(1, kernel_initializer="ones")(x) for name, x in pooled.items()}
    model = keras.Model(inputs, head)
    tf_roi_ops.export(model, tmp_path / "m.onnx")
    compiled = openvino.Core().compile_model(tmp_path / "m.onnx", "CPU")
    given = in_order(sample_inputs(1, 150, 150, 20))
    given["boxes"] *= 4
    for batch in (given, given | {"boxes": given["boxes"][:, :0]}):
        found = compiled(batch)
        for name, wanted in model(batch).items():
            assert_allclose(
                found[name], wanted, atol=0.02 * np.abs(wanted).max(initial=0), err_msg=name
            )


def test_exports_on_two_threads(tmp_path):
    def write(size):
        inputs = symbolic_inputs()
        model = keras.Model(inputs, {"y": layers.RoIAlign(size)(*inputs.values())})
        tf_roi_ops.export(model, tmp_path / f"{size}.onnx", ops="standard")
        return load(tmp_path / f"{size}.onnx", "onnx")(sample_inputs())["y"].shape[2]

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(write, [1, 2, 3, 4])) == [1, 2, 3, 4]


def test_task_aligned_matching_in_an_opset_whose_scatter_has_no_maximum(tmp_path):
    inputs, batch = symbolic_inputs(), in_order(sample_inputs(2, boxes=40))
    model = keras.Model(inputs, matching.outputs(**inputs))
    tf_roi_ops.export(model, tmp_path / "m.onnx", opset_version=16)
    found, expected = load(tmp_path / "m.onnx", "onnx")(batch), model(batch)
    assert np.count_nonzero(expected["alignment"]) > 10
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-5)
