"""What a user is told about GPUs that work, and about those that cannot."""

from pathlib import Path

import pytest
import tensorflow as tf

import tf_roi_ops
from tests.gpu.fake_driver import probe
from tf_roi_ops._runtime import nvcc

UNUSABLE = {
    "old driver": ({"FAKE_GPU_DRIVER": "12040"}, "the driver supports CUDA 12.4"),
    "old chip": (
        {"FAKE_GPU_CAPABILITY": "70"},
        "the kernels were not built for this GPU, an sm_70",
    ),
}
# Keras turns XLA on by itself, as it sees a GPU and cannot know what the user's layer calls.
FIT = """if True:
    import keras, tensorflow as tf, tf_roi_ops

    class Head(keras.layers.Layer):
        def call(self, features):
            return tf_roi_ops.roi_align(features, [[0, 0, 3, 3]], 2, sampling_ratio=2)

    model = keras.Sequential([keras.Input((4, 4, 2), batch_size=1), keras.layers.PReLU(), Head()])
    model.compile("sgd", "mse")
    # Endless, as the fake driver cannot decide when a loop ends.
    batches = tf.data.Dataset.from_tensors((tf.ones([1, 4, 4, 2]), tf.ones([1, 2, 2, 2]))).repeat()
    model.fit(batches, steps_per_epoch=1, shuffle=False, verbose=0)
    print("cuda", tf_roi_ops.build_info()["cuda"], "xla", model.jit_compile)
"""


def test_build_info_has_tried_each_gpu():
    info, fine = tf_roi_ops.build_info(), {"launches": True, "problem": None}
    assert info["gpus"] == {"GPU:0": fine, "GPU:1": fine}
    assert info["cuda"] and info["xla"]


def test_self_check_runs_on_each_gpu(run_python):
    output = run_python("-m", "tf_roi_ops", check=False).stdout
    for gpu in ("GPU:0", "GPU:1"):
        assert f"{gpu}       the kernels launch" in output
        assert f"self-check on {gpu}: passed" in output


@pytest.mark.parametrize(("GPU", "cause"), UNUSABLE.values(), ids=UNUSABLE)
def test_self_check_gives_the_cause_and_the_command(run_python, GPU, cause):
    result = run_python("-m", "tf_roi_ops", check=False, **GPU)
    assert result.returncode == 1
    assert f"GPU:1       {cause}" in result.stdout
    assert f"{nvcc.GET_NVCC_12} and run {nvcc.REINSTALL}" in result.stdout
    assert "xla         False" in result.stdout
    assert "self-check on CPU with XLA: passed" in result.stdout


@pytest.mark.parametrize(("GPU", "cause"), UNUSABLE.values(), ids=UNUSABLE)
def test_ops_give_the_same_message(monkeypatch, GPU, cause):
    tf_roi_ops.build_info()  # Its verdict is kept, and other tests need that of the good GPUs.
    for name, value in GPU.items():
        monkeypatch.setenv(name, value)
    boxes = tf.constant([[0.0, 0, 1, 1]])
    for xla in (False, True):
        with pytest.raises(tf.errors.InternalError, match=f"box_iou: {cause}"):
            tf.function(tf_roi_ops.box_iou, jit_compile=xla)(boxes, boxes).numpy()


def test_xla_on_an_unusable_gpu_gets_portable_ops(run_python):
    GPU, cause = UNUSABLE["old driver"]
    result = run_python("-c", FIT, **GPU)
    assert result.stderr.count(f"slower, because XLA cannot run its own on this GPU: {cause}") == 1
    assert result.stdout == "cuda True xla True\n"


def test_a_build_for_the_cpu_gets_through_fit(run_python):
    result = run_python("-c", FIT, PYTHONPATH=str(Path(__file__).parents[3]))
    if result.stdout.startswith("cuda True"):
        pytest.skip("the checkout was built with CUDA")
    assert (
        result.stderr.count("is using portable ops") == 1 and "built without CUDA" in result.stderr
    )
    assert result.stdout == "cuda False xla True\n"


def test_the_build_reads_the_driver_and_the_chip(run_python):
    script = f"import runpy; print(runpy.run_path({nvcc.__file__!r})['find_gpus']())"
    output = run_python("-c", script, FAKE_GPU_DRIVER="12040", FAKE_GPU_CAPABILITY="61").stdout
    assert output == "Gpus(driver=12, capability=61)\n"


def test_the_tests_do_not_reserve_whole_gpus():
    assert 0 < probe.counter("bytes_reserved") < 2**30
