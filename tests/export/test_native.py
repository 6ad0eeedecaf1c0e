"""Our own kernels in ONNX Runtime: exported files, and nodes that were written by hand."""

import contextlib
import shutil
from collections import Counter
from functools import partial

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import tf_roi_ops
from tests.fuzz.generator import Generator, TooLargeError
from tests.harness.client import ROOT, TYPES, RawCall, RefusedError, Typed, attr_words
from tests.ops import GOLDEN, modules_named
from tests.support.inputs import BOXES, MAP
from tests.support.models import every_layer, sample_inputs
from tests.support.through_raw_ops import run_op
from tests.support.through_tensorflow import outputs_of, tensors_of

REFUSALS = Fail, InvalidArgument, RuntimeException
OLDEST_RUNTIME = ROOT / "build/oldest-onnxruntime"  # `make portable` installs it.


class AllCases(keras.Model):
    def __init__(self, cases):
        super().__init__(autocast=False)
        self.cases = lambda: cases  # Keras would search a list for weights.

    def call(self, flat):
        inputs = tf.nest.pack_sequence_as([case.inputs for case in self.cases()], list(flat))
        results = map(outputs_of, self.cases(), inputs)
        return {f"y{k}_{i}": x for k, outputs in enumerate(results) for i, x in enumerate(outputs)}


def test_every_golden_case_gives_the_compiled_ops_bits(tmp_path, run_file):
    model, tensors = AllCases(GOLDEN), tf.nest.flatten(list(map(tensors_of, GOLDEN)))
    expected, named = model(tensors), {f"x{k}": x.numpy() for k, x in enumerate(tensors)}
    signature = [[tf.TensorSpec(x.shape, x.dtype, name) for name, x in named.items()]]
    tf_roi_ops.export(model, tmp_path / "m.onnx", ops="native", input_signature=signature)
    library = shutil.copy(tf_roi_ops.onnxruntime_library(), tmp_path)  # It needs no other file.
    assert (OLDEST_RUNTIME / "onnxruntime").is_dir()
    for paths in (f"{ROOT}", f"{OLDEST_RUNTIME}:{ROOT}"):
        [actual] = run_file(tmp_path / "m.onnx", "onnx", [named], library, PYTHONPATH=paths)
        for name, wanted in expected.items():
            case = GOLDEN[int(name[1:].partition("_")[0])]
            error = 1e-5 * (case.function == "deform_conv2d")  # The runtime multiplies matrices.
            np.testing.assert_allclose(
                actual[name], wanted, error, error, err_msg=str(case), strict=True
            )


def test_every_layer_with_no_boxes_and_no_images(check_export):
    batches = [sample_inputs(n, 9, 11, k) for n, k in [(2, 30), (2, 0), (0, 3)]]
    check_export(every_layer(keras.layers.Dense(8)), "onnx", batches, "native")


def test_boxes_with_a_column_of_indices_in_the_oldest_runtime(tmp_path, run_file):
    inputs = {"x": keras.Input(MAP.shape[1:], name="x"), "b": keras.Input((5,), name="b")}
    model = keras.Model(inputs, {"y": tf_roi_ops.layers.RoIAlign(2)(*inputs.values())})
    tf_roi_ops.export(model, tmp_path / "m.onnx", ops="native")
    given, library = (
        {"x": MAP, "b": np.float32([(0, 1, 1, 3, 3)])},
        tf_roi_ops.onnxruntime_library(),
    )
    paths = f"{OLDEST_RUNTIME}:{ROOT}"
    [found] = run_file(tmp_path / "m.onnx", "onnx", [given], library, PYTHONPATH=paths)
    np.testing.assert_array_equal(found["y"], model(given)["y"])


def run_node(call):
    """Runs a RawCall as a file of one node."""
    arrays = {f"x{k}": np.asarray(x, dtype) for k, (x, dtype) in enumerate(call.inputs)}
    results = {f"y{k}": np.dtype(dtype) for k, dtype in enumerate(call.output_types)}

    def declared(types):
        return [
            helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x), None)
            for k, x in types
        ]

    words = " ".join(attr_words(call.attrs))
    node = helper.make_node(call.op, arrays, results, domain="tf_roi_ops", attributes=words)
    inputs = declared((name, x.dtype) for name, x in arrays.items())
    graph = helper.make_graph([node], "one node", inputs, declared(results.items()))
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("tf_roi_ops", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    settings.register_custom_ops_library(tf_roi_ops.onnxruntime_library())
    return onnxruntime.InferenceSession(model.SerializeToString(), settings).run(None, arrays)


GOOD = RawCall(
    "RoiPool",
    [Typed(MAP, "float32"), Typed(BOXES, "float32"), Typed([0, 0], "int64")],
    {"levels": 1, "output_size": [2, 2]},
    ["float32", "int32"],
)


def with_input(k, array, dtype):
    return GOOD._replace(inputs=[*GOOD.inputs[:k], Typed(array, dtype), *GOOD.inputs[k + 1 :]])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (with_input(1, BOXES[:, :3], "float32"), r"roi_pool: boxes must have shape \[R, 4\]"),
        (with_input(2, [0, 7], "int64"), r"roi_pool: batch_indices\[1\] must be"),
        (with_input(2, [0, 0], "int32"), "roi_pool: batch_indices must be int64, got int32"),
        (with_input(0, MAP, "int8"), "features must be float16 or .* got another type"),
        (GOOD._replace(inputs=GOOD.inputs[:2]), "the input batch_indices is missing"),
        (GOOD._replace(output_types=["float32"]), "expected 2 outputs, got 1"),
        (GOOD._replace(output_types=["float16", "int32"]), "output 0 must be float32, got float16"),
        (GOOD._replace(attrs={"levels": 1}), "the attribute output_size is missing"),
        (
            GOOD._replace(attrs=GOOD.attrs | {"spatial_scale": "x"}),
            "spatial_scale must be a number",
        ),
        (GOOD._replace(attrs=GOOD.attrs | {"colour": 1}), "there is no attribute colour"),
    ],
)
def test_a_node_that_was_edited_by_hand(call, words):
    np.testing.assert_array_equal(run_node(GOOD)[0], tf_roi_ops.roi_pool(MAP, BOXES, 2))
    with pytest.raises(REFUSALS, match=words):
        run_node(call)


def test_fuzzed_nodes_are_answered_as_in_tensorflow():
    """The fuzzer's calls, some with a shape, an attribute or a type changed."""
    rounds = [
        play
        for family in modules_named("fuzz")
        for play in family.ROUNDS
        if "long" not in play.__name__
    ]
    verdicts = Counter()

    def run(g, *fields):
        call = g.spoil(RawCall(*fields)) if g.chance(0.2) else RawCall(*fields)
        if "bfloat16" in (x.dtype for x in call.inputs):  # NumPy cannot hand it over.
            raise TooLargeError
        if g.chance(0.3):
            k = g.random.randrange(len(call.inputs))
            call.inputs[k] = call.inputs[k]._replace(dtype=g.pick(*TYPES[2:], "float16"))
        try:
            outputs = run_node(call)
        except REFUSALS:
            verdicts["refused"] += 1
            raise RefusedError from None
        for ours, theirs in zip(outputs, run_op(call), strict=True):
            np.testing.assert_array_equal(ours, theirs, call.op, strict=True)
        verdicts["accepted"] += 1
        return outputs

    for seed in range(400):
        g = Generator(seed)
        with contextlib.suppress(RefusedError, TooLargeError), np.errstate(all="ignore"):
            rounds[seed % len(rounds)](g, partial(run, g))
    assert min(verdicts["accepted"], verdicts["refused"]) > 50, verdicts
