"""Exported files, run where this package cannot be imported."""

import subprocess
from pathlib import Path

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow.python.saved_model.loader_impl import parse_saved_model

import tf_roi_ops
from examples.runtimes import FILES, load
from tests.export.helpers import in_order, node_types, symbolic_inputs
from tests.integration import test_docs
from tests.ops.assignment.cases import random_costs
from tests.ops.masks import model as masks
from tests.ops.matching import model as matching
from tests.ops.sampling import model as sampling
from tests.ops.sampling.cases import READ_RULES
from tests.support.models import rotated_layers, sample_inputs
from tests.support.rotated import CW
from tf_roi_ops import layers

STORED = Path(__file__).parents[1] / "stored" / "0.1.0"


def through_the_c_api(folder, inputs, output, tmp_path):
    program, libraries = tmp_path / "serve", tf.sysconfig.get_lib()
    link = [*tf.sysconfig.get_link_flags(), "-l:libtensorflow_cc.so.2", f"-Wl,-rpath,{libraries}"]
    link.append("-Wl,--allow-shlib-undefined")  # Or the linker spends a minute on TensorFlow's own.
    source, headers = Path(__file__).with_name("serve.c"), f"-I{tf.sysconfig.get_include()}"
    subprocess.run(["gcc", source, headers, "-o", program, *link], check=True)
    signature = parse_saved_model(str(folder)).meta_graphs[0].signature_def["serve"]
    command = [program, folder, *signature.outputs[output].name.split(":")]
    for name, array in inputs.items():
        command += [signature.inputs[name].name.split(":")[0], array.ndim, *array.shape]
    data = b"".join(array.tobytes() for array in inputs.values())
    return np.frombuffer(subprocess.check_output(list(map(str, command)), input=data), np.float32)


def sampling_model():
    """A file of its own, as the converters' time grows faster than a model does."""
    inputs = symbolic_inputs()
    images, grid = inputs["images"], inputs["boxes"][..., :2] / 4 - 1
    outputs = {
        **sampling.outputs(**inputs),
        **rotated_layers(**inputs),
        "border": layers.GridSample(padding="border")(images, grid),
        "corners": layers.GridSample(align_corners=True)(images, grid),
        "groups": layers.DeformConv2D(3, 1, groups=3, offset_groups=3)(images),
    }
    model, rng = keras.Model(inputs, outputs), np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.4, x.shape) for x in model.weights])
    return model


@pytest.mark.parametrize("format", FILES)
def test_sampling_at_points_and_rotated_boxes(format, check_export):
    batches = [sample_inputs(*sizes) for sizes in [(2, 9, 11, 0), (2, 9, 11, 30), (1, 1, 34, 9)]]
    batches[2]["boxes"][0, :3, 1] = np.nan, 1e11, -300
    batches.append(batches[0])  # An interpreter has its own way to fail once it has held boxes.
    path = check_export(sampling_model(), format, batches)
    assert format != "onnx" or "GridSample" in node_types(onnx.load(path).graph)


@pytest.mark.parametrize(
    "format", ["onnx", "litert", pytest.param("tf_saved_model", marks=pytest.mark.release)]
)
def test_a_stored_model_with_every_layer(format, check_export, tmp_path):
    first = keras.saving.load_model(STORED / "model.keras")
    # A model of its own, or Keras could give one of its ops the name of a stored one.
    boxes = keras.Input((None, 4))
    aligned = keras.Model(boxes, matching.outputs(None, boxes), name="task_aligned")
    taken = layers.Take(fill=-1)(first.input["boxes"], first.output["kept"])
    model = keras.Model(
        first.input,
        {
            **first.output,
            "taken": taken,
            **masks.outputs(**first.input),
            **aligned(first.input["boxes"]),
        },
    )
    every = {getattr(layers, name) for name in layers.__all__} - {layers.LinearAssignment}
    held = model.layers + aligned.layers + sampling_model().layers
    assert set(map(type, held)) >= every
    batches = [
        sample_inputs(*size, boxes) for size in [(2, 9, 11), (1, 40, 34)] for boxes in (0, 3, 300)
    ]
    batches += [in_order(batch) for batch in batches[1:3] + batches[4:]] + batches[:1]
    path = check_export(model, format, batches)

    if format == "onnx":
        assert "RoiAlign" in node_types(onnx.load(path).graph)
    elif format == "litert":
        names = {op["op_name"] for op in Interpreter(str(path))._get_ops_details()}
        assert "GATHER" in names and not any(name.startswith("Flex") for name in names)
    else:
        scores = through_the_c_api(path, batches[5], "scores", tmp_path)
        np.testing.assert_allclose(scores, np.ravel(model(batches[5])["scores"]), 1e-4, 1e-4)


def test_no_images_after_some_in_litert(check_export):
    inputs = {
        name: keras.Input((None, *x.shape[2:]), name=name) for name, x in sample_inputs().items()
    }
    images, grid = inputs["images"], inputs["boxes"][..., :2] / 9
    points = keras.ops.expand_dims(grid, (2, 3, 4))
    outputs = {
        "warped": layers.GridSample()(images, grid),
        "attended": layers.DeformableAttention()([images], points, points[..., 0]),
        "deformed": layers.DeformConv2D(3, 1)(images),  # XNNPACK fails on any wider convolution.
        "kept": layers.NMS(3)(inputs["boxes"], grid[..., 0]).indices,
    }
    check_export(keras.Model(inputs, outputs), "litert", [sample_inputs(n) for n in (2, 0)])


def test_fixed_shapes_leave_no_dynamic_tensor_in_litert(tmp_path):
    shapes = {"images": (1, 20, 30, 8), "boxes": (1, 40, 4), "points": (1, 40, 2, 2, 4, 2)}
    images, boxes, points = inputs = [keras.Input(batch_shape=x, name=k) for k, x in shapes.items()]
    outputs = [
        layers.RoIAlign(7, sampling_ratio=2)(images, boxes),
        layers.RoIAlign(7, sampling_ratio=3)(images, boxes),
        layers.MultiLevelRoIAlign(7, strides=[1, 2], sampling_ratio=2)(
            [images, images[:, ::2, ::2]], boxes
        ),
        layers.DeformableAttention()([images, images], points, points[..., 0]),
    ]
    signature = [[tf.TensorSpec(x, name=k) for k, x in shapes.items()]]
    tf_roi_ops.export(
        keras.Model(inputs, outputs), tmp_path / "m.tflite", input_signature=signature
    )
    file = Interpreter(str(tmp_path / "m.tflite"))
    tensors = [x for k in range(file.num_subgraphs()) for x in file.get_tensor_details(k)]
    assert tensors and not [x["name"] for x in tensors if -1 in x["shape_signature"]]


@pytest.mark.parametrize("ops", ["exact", "native"])
def test_linear_assignment_goes_to_onnx_and_not_to_litert(ops, tmp_path):
    costs = keras.Input((None, None), name="costs")
    limited = layers.LinearAssignment(max_cost=0.3)(costs)
    outputs = {"indices": layers.LinearAssignment()(costs).indices}
    model = keras.Model(costs, outputs | {"near": limited.indices, "of_targets": limited.queries})
    with pytest.raises(ValueError, match="linear_assignment needs float64, which LiteRT lacks"):
        tf_roi_ops.export(model, tmp_path / "m.tflite")
    tf_roi_ops.export(model, tmp_path / "m.onnx", ops=ops)
    library = tf_roi_ops.onnxruntime_library() if ops == "native" else None
    run, rng = load(tmp_path / "m.onnx", "onnx", library=library), np.random.default_rng(0)
    for kind, shape in enumerate([(2, 0, 3), (2, 9, 4), (2, 4, 9), (0, 2, 2), (9, 7, 7)]):
        given = random_costs(rng, shape, kind).astype(np.float32)
        found = run({"costs": given})
        for name, expected in model(given).items():
            np.testing.assert_array_equal(found[name], expected, name)


@pytest.mark.parametrize("format", ["onnx", "litert"])
def test_every_mode_of_grid_sample_and_other_ported_options(format, check_export):
    class Corners(keras.layers.Layer):
        def call(self, boxes):
            corners = tf_roi_ops.rotated_to_corners(tf.concat([boxes, boxes[..., :1] * 9], 2), **CW)
            return corners, tf_roi_ops.corners_to_rotated(corners, **CW)

    images, boxes = (inputs := symbolic_inputs()).values()
    grid, labels = boxes[..., :2] / 2 - 2, keras.ops.cast(images * 2.0**25, "int32")
    outputs = {
        **{
            "_".join(map(str, x.values())): layers.GridSample(**x)(images, grid) for x in READ_RULES
        },
        **dict(
            zip(
                ("corners", "rectangles"),
                Corners()(keras.ops.clip(boxes[:, 3:], 1, 9) * np.float32([1, 1, 2, 0.1])),
                strict=True,
            )
        ),
        "labels": layers.GridSample(mode="nearest")(labels, grid),
        "agnostic": layers.MultiClassNMS(5, class_agnostic=True)(boxes, boxes).classes,
        "paired": layers.BoxIoU(paired=True)(
            boxes, keras.ops.mean(images, (1, 2))[:, None, :1] + np.float32([0, 1, 5, 6])
        ),
    }
    batches = [sample_inputs(*sizes) for sizes in [(2, 9, 11, 30), (1, 1, 2, 9), (2, 9, 11, 0)]]
    batches[0]["boxes"][0, :3, 1] = np.nan, 1e11, np.inf
    check_export(keras.Model(inputs, outputs), format, batches)


def other_options():
    """What the model with every layer leaves out."""
    images = keras.Input((None, None, 4), name="images")
    boxes, indices = keras.Input((4,), name="boxes"), keras.Input((), dtype="int64", name="indices")
    first = {"data_format": "channels_first"}
    planes, named = keras.ops.transpose(images, [0, 3, 1, 2]), {"batch_indices": indices}
    values, mask = layers.MaxPoolWithMask(5, 2, padding=2, ceil_mode=True, **first)(planes)
    outputs = {
        "legacy": layers.RoIAlign((2, 3), aligned=False, sampling_ratio=3)(images, boxes, **named),
        "max": layers.RoIAlign(2, mode="max", box_format="yxyx", **first)(planes, boxes, **named),
        "pooled": layers.RoIPool(7, spatial_scale=0.75)(images, boxes, **named),
        "groups": layers.PSRoIPool(2, convention="chainercv_0.9_cpu")(images, boxes, **named),
        "ciou": layers.BoxIoU(mode="ciou", offset=1)(boxes, boxes),
        "kept": layers.NMS(9, iou_threshold=0.1)(boxes, boxes[:, 1], classes=indices).indices,
        "valid": layers.NMS(9)(boxes, keras.ops.floor(boxes[:, 1] / 4), valid=indices >= 0).indices,
        "relative": layers.RoIAlign(1, box_format="rel_xyxy", sampling_ratio=1)(
            images, boxes / 32, valid=indices != 1, **named
        ),
        "mask": mask,
        "classes": layers.MultiClassNMS(9, box_format="xywh")(boxes, boxes).classes,
        "linear": layers.MultiClassNMS(9, method="linear")(boxes, boxes[:, :1]).scores,
        "unpooled": layers.MaxUnpool(**first)(values, mask, like=planes),
    }
    return keras.Model({"images": images, "boxes": boxes, "indices": indices}, outputs)


@pytest.mark.parametrize("format", ["onnx", "litert"])
def test_other_options_on_hostile_input(format, check_export):
    rng = np.random.default_rng(0)
    images = rng.standard_normal((2, 30, 27, 4)).astype(np.float32)
    boxes = in_order(sample_inputs(1, 30, 27, 40))["boxes"][0]
    tame = {"images": images, "boxes": boxes, "indices": rng.integers(-1, 2, 40)}
    wild = boxes.copy()
    wild[:5] = [
        (np.nan, 0, 4, 4),
        (0, 0, np.inf, 2),
        (9, 9, 2, 2),
        (0, 0, 1e7, 1e7),
        (-90, -90, -80, -80),
    ]
    spotted = images.copy()
    spotted[0, 0, 0], spotted[1, 9, 9] = np.inf, np.nan
    batches = [tame, tame | {"boxes": wild}, tame | {"images": spotted}]
    path = check_export(other_options(), format, batches)
    if format == "onnx":
        assert node_types(onnx.load(path).graph) >= {"RoiAlign", "MaxRoiPool"}


class TracedBefore(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        spec = tf.TensorSpec([None, 4])
        self.compare = tf.function(lambda x: tf_roi_ops.box_iou(x, x)).get_concrete_function(spec)

    def call(self, boxes):
        return self.compare(boxes)


@pytest.mark.parametrize("format", FILES)
def test_a_compiled_op_that_is_left_fails_and_the_old_file_stays(format, tmp_path):
    boxes, path = keras.Input((4,)), tmp_path / FILES[format]
    tf_roi_ops.export(keras.Model(boxes, boxes + 1), path, format)

    def contents():
        return {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")}

    before = contents()
    with pytest.raises(ValueError, match="still holds native ops"):
        tf_roi_ops.export(keras.Model(boxes, TracedBefore()(boxes)), path, format)
    assert contents() == before
    tf_roi_ops.export(keras.Model(boxes, boxes * 2), path, format)
    assert contents().keys() == before.keys() and contents() != before


def test_the_oldest_opset_by_the_suffix_alone_leaves_tf2onnx_as_it_was(tmp_path):
    import tf2onnx.onnx_opset  # noqa: F401
    from tf2onnx.handler import tf_op

    images, boxes = (keras.Input(x, name=k) for k, x in [("i", (None, None, 3)), ("b", (None, 4))])
    model = keras.Model([images, boxes], {"y": layers.RoIAlign(2, sampling_ratio=1)(images, boxes)})
    before = [handlers.get("PyFunc") for handlers in tf_op.get_opsets()[""]]
    tf_roi_ops.export(model, tmp_path / "model.onnx", opset_version=14)
    assert [handlers.get("PyFunc") for handlers in tf_op.get_opsets()[""]] == before
    for count in (0, 3):
        inputs = list(sample_inputs(boxes=count).values())
        found = load(tmp_path / "model.onnx", "onnx")(dict(zip("ib", inputs, strict=True)))
        np.testing.assert_allclose(found["y"], model(inputs)["y"], atol=1e-5, strict=True)


def test_an_input_with_no_name_is_args_0(tmp_path):
    class Overlaps(keras.Model):
        def call(self, boxes):
            return tf_roi_ops.box_iou(boxes, boxes)

    model, boxes = Overlaps(), np.float32([[[0, 0, 1, 1]]])
    model(boxes)
    for name, format in [("m.onnx", "onnx"), ("m.tflite", "litert")]:
        tf_roi_ops.export(model, tmp_path / name)
        assert list(load(tmp_path / name, format)({"args_0": boxes}).values()) == [1]


def test_bfloat16_is_kept_out_of_onnx(tmp_path):
    images = keras.Input((8, 8, 3))
    model = keras.Model(images, layers.MaxPoolWithMask(2, dtype="mixed_bfloat16")(images).values)
    with pytest.raises(ValueError, match=r"bfloat16.*float32 policy"):
        tf_roi_ops.export(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_the_recipes_in_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test_docs.run_code_of(test_docs.NEEDS_EXTRAS)


def test_keras_own_export_under_portable(tmp_path):
    images, boxes = keras.Input((None, None, 3)), keras.Input((None, 4))
    model = keras.Model([images, boxes], layers.RoIAlign(2)(images, boxes))
    with tf_roi_ops.portable():
        model.export(tmp_path, verbose=False)
    assert b"RoiOps>" not in (tmp_path / "saved_model.pb").read_bytes()
    inputs = list(sample_inputs().values())
    np.testing.assert_allclose(
        tf.saved_model.load(tmp_path).serve(inputs), model(inputs), atol=1e-5
    )
