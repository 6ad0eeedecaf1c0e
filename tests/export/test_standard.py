"""ONNX files of `ops="standard"`, in ONNX Runtime and OpenVINO."""

import keras
import onnx
import pytest

import tf_roi_ops
from tests.export.helpers import in_order, node_types, symbolic_inputs
from tests.ops.sampling import model as sampling
from tests.support.models import sample_inputs
from tf_roi_ops import layers


def test_all_that_it_covers(check_export):
    inputs = symbolic_inputs()
    images, boxes = inputs.values()
    labels = keras.ops.cast(boxes[..., 1] > 4, "int32")
    pyramid = layers.MultiLevelRoIAlign(2, strides=[1, 2], canonical_size=40, sampling_ratio=2)
    found = layers.MultiClassNMS(9, max_per_class=3, score_threshold=2)(boxes, boxes)
    crops = layers.CropMasks(3)(keras.ops.transpose(images, [0, 3, 1, 2]), boxes, labels * 2 - 1)
    outputs = {
        **sampling.outputs(images, boxes),
        **{f"found_{name}": x for name, x in found._asdict().items()},
        "aligned": layers.RoIAlign(2)(images, boxes, valid=labels > 0),
        "legacy": layers.RoIAlign(2, aligned=False, spatial_scale=0.5)(images, boxes),
        "pyramid": pyramid([images, images[:, ::2, ::2]], boxes, valid=labels > 0),
        "pooled": layers.RoIPool(2)(images, boxes),
        "kept": layers.NMS(40)(boxes, boxes[..., 0], valid=labels > 0).indices,
        "by_label": layers.NMS(5, iou_threshold=0.1)(boxes, boxes[..., 0], classes=labels).indices,
        "of_each": layers.MultiClassNMS(5)(
            keras.ops.stack([boxes, boxes + 1], 2), boxes[..., :2]
        ).classes,
        "pasted": layers.PasteMasks(threshold=None)(crops, boxes, like=images),
    }
    batches = [in_order(sample_inputs(n, 9, 11, k)) for n, k in [(2, 30), (2, 0), (0, 3), (1, 3)]]
    batches[0]["boxes"][0, :4, 2] = batches[0]["boxes"][0, :4, 0]  # No width.
    path = check_export(keras.Model(inputs, outputs), "onnx", batches, "standard")
    types = node_types(onnx.load(path).graph)
    assert types >= {"RoiAlign", "GridSample", "NonMaxSuppression"} and not types & {"If", "Loop"}


@pytest.mark.parametrize("kind", [layers.RoIAlign, layers.NMS])
def test_one_layer_is_small(kind, tmp_path):
    images, boxes = (inputs := symbolic_inputs()).values()
    output = kind(7)(*((images, boxes) if kind is layers.RoIAlign else (boxes, boxes[..., 0])))
    tf_roi_ops.export(keras.Model(inputs, output), tmp_path / "m.onnx", ops="standard")
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert len(graph.node) < 60 and not node_types(graph) & {"If", "Loop"}


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("ps_roi_pool", lambda images, boxes: layers.PSRoIPool(1)(images, boxes)),
        ("match_boxes", lambda _, boxes: layers.MatchBoxes()(boxes, boxes)),
        ("multiclass_nms", lambda _, boxes: layers.MultiClassNMS(3, method="linear")(boxes, boxes)),
    ],
)
def test_an_op_that_needs_a_loop_is_refused_by_name(name, make, tmp_path):
    inputs = symbolic_inputs()
    with pytest.raises(ValueError, match=f'export: {name}, .* Use ops="exact"'):
        tf_roi_ops.export(
            keras.Model(inputs, make(*inputs.values())), tmp_path / "m.onnx", ops="standard"
        )
    assert not list(tmp_path.iterdir())
