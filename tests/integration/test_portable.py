"""When portable ops are chosen, and what `export` refuses. tests/portable/ has the slow tests."""

import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops as ops
from tests.ops import CASES
from tests.support.through_tensorflow import run_case
from tf_roi_ops._core import backend

BOXES = tf.constant([[0.0, 0, 2, 2], [1, 0, 2, 2]])


def uses_compiled_ops(xla=False):
    traced = tf.function(lambda x: ops.box_iou(x, x), jit_compile=xla).get_concrete_function(BOXES)
    return any(op.type.startswith("RoiOps>") for op in traced.graph.get_operations())


@pytest.mark.parametrize("case", CASES[::11], ids=str)
def test_some_cases(case):
    with ops.portable():
        case.check(run_case(case))


def test_portable_holds_within_its_block_and_its_thread():
    with pytest.raises(KeyError), ops.portable(), ThreadPoolExecutor(1) as other:
        with ops.portable():
            assert not uses_compiled_ops()
        assert not uses_compiled_ops()
        assert other.submit(uses_compiled_ops).result()
        raise KeyError
    assert uses_compiled_ops()


def test_xla_on_a_tpu_gets_portable_ops_with_one_warning():
    backend.warn_once.cache_clear()
    with (
        mock.patch.object(tf.config, "list_logical_devices", lambda kind: [kind] * (kind == "TPU")),
        pytest.warns(UserWarning, match="portable ops.*TPU") as warned,
    ):
        assert not uses_compiled_ops(xla=True) and not uses_compiled_ops(xla=True)
        assert uses_compiled_ops()
    assert len(warned) == 1


@pytest.mark.slow
def test_the_variable_leaves_the_libraries_unloaded_without_a_warning(run_python):
    script = """if True:
        import tf_roi_ops
        print(tf_roi_ops.box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1]]).numpy())
        print(tf_roi_ops.build_info()["native"], "libroi_kernels" in open("/proc/self/maps").read())
    """
    result = run_python("-c", script, TF_ROI_OPS_NATIVE="0")
    assert result.stdout == "[[0.5]]\nFalse False\n"
    assert "portable ops" not in result.stderr


def test_shapes_that_a_graph_learns_as_it_runs_are_checked():
    with ops.portable():
        specs = tf.TensorSpec([None, 4]), tf.TensorSpec([None])
        nms = tf.function(lambda *xs: ops.nms(*xs, 2)).get_concrete_function(*specs)
    np.testing.assert_array_equal(nms(BOXES, tf.constant([1.0, 2])).indices, [1, 0])
    message = r"nms: scores must have shape \[N\]"
    for _ in range(300):  # The check must not race the ops that use the scores.
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            nms(BOXES, tf.constant([1.0]))


def test_a_long_eager_loop_goes_on_as_a_graph():
    boxes = np.float32([[k, 0, k + 1, 1] for k in range(1000)])
    with ops.portable(), mock.patch.object(tf, "argmax", wraps=tf.argmax) as one_in_each_step:
        kept = ops.nms(boxes, -boxes[:, 0], 900).indices
    np.testing.assert_array_equal(kept, range(900))
    assert one_in_each_step.call_count < 100


def test_too_many_elements_are_refused_at_once():
    with ops.portable(), pytest.raises(ValueError, match="with portable ops, the result may hold"):
        ops.roi_align(tf.ones([1, 1, 1, 8]), BOXES, 16384)


@pytest.mark.parametrize(
    ("path", "format", "words"),
    [
        (
            "model",
            "tflite",
            "format must be one of 'tf_saved_model', 'onnx', 'litert', got 'tflite'",
        ),
        ("model.bin", "litert", "path must end in .tflite"),
        (".", "onnx", "path must be a file"),
        ("gs://bucket/model", "tf_saved_model", "path must be local"),
    ],
)
def test_export_refuses_before_it_writes(path, format, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=f"export: {words}"):
        ops.export(keras.Sequential(), path, format)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("path", "settings", "words"),
    [
        ("m.onnx", {"opset_version": 13}, "opset_version must be at least 14"),
        ("m.onnx", {"ops": "fast"}, "ops must be one of 'exact', 'standard', 'native', got 'fast'"),
        ("m.onnx", {"ops": "standard", "opset_version": 15}, "opset_version must be at least 16"),
        ("m.tflite", {"ops": "native"}, "ops must be 'exact' for litert, as only ONNX has"),
        ("m.tflite", {"inference_input_type": tf.int8}, "inference_input_type must be left at"),
        ("m.tflite", {"target_spec": {"supported_types": [tf.int16]}}, "supported_types must be"),
        (
            "m.tflite",
            {"target_spec": {"supported_ops": [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]}},
            "supported_ops must be left out",
        ),
    ],
)
def test_export_refuses_settings_that_cannot_be_made_right(path, settings, words, tmp_path):
    with mock.patch("keras.__version__", "3.13.0"), pytest.raises(ValueError, match=words):
        ops.export(keras.Sequential(), tmp_path / path, **settings)


def test_export_names_the_keras_that_it_needs(tmp_path):
    with mock.patch("keras.__version__", "3.12.1"), pytest.raises(ImportError, match=r"3\.13"):
        ops.export(keras.Sequential(), tmp_path / "m.tflite")
    with pytest.raises(TypeError, match="model must be a Keras 3 model"):
        ops.export(tf.Module(), tmp_path / "m")


def test_a_missing_extra_is_named_with_its_command(tmp_path):
    with (
        mock.patch.dict(sys.modules, {"tf2onnx": None}),
        mock.patch("keras.__version__", "3.13.0"),
        pytest.raises(ImportError, match="pip install 'tf2onnx"),
    ):
        ops.export(keras.Sequential(), tmp_path / "model.onnx", "onnx")


@pytest.mark.parametrize(
    ("file", "text", "command"),
    [
        ("cc/build.mk", "", "make -C .* onnxruntime`"),
        (
            "tf_roi_ops-1.dist-info/direct_url.json",
            '{"url": "file:///a b"}',
            "=1 .* pip install .* 'file:///a b'`",
        ),
        (
            "tf_roi_ops-1.dist-info/direct_url.json",
            '{"url": "https://example.org/a", "vcs_info": {"vcs": "git", "commit_id": "12"}}',
            r"TF_ROI_OPS_ONNXRUNTIME=1 .* git\+https://example.org/a@12`",
        ),
    ],
)
def test_a_missing_library_for_onnx_runtime_is_named_with_its_command(
    file, text, command, tmp_path
):
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text(text)
    with (
        mock.patch("tf_roi_ops._export.native_onnx._LIBRARY", tmp_path / "tf_roi_ops/library.so"),
        pytest.raises(FileNotFoundError, match=command),
    ):
        ops.onnxruntime_library()
