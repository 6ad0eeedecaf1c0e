"""What happens at import, and in processes with other settings."""

import os
import shutil
import signal
import time
from pathlib import Path
from unittest import mock

import pytest
import tensorflow as tf

import tf_roi_ops
from tf_roi_ops._runtime import gpus, rebuild
from tf_roi_ops._runtime.loader import library

PACKAGE = Path(tf_roi_ops.__file__).parent


def test_self_check(run_python):
    output = run_python("-m", "tf_roi_ops", TF_ROI_OPS_MAX_ISA="baseline").stdout
    assert "cpu_isa     baseline" in output
    assert "self-check on CPU with XLA: passed" in output


@pytest.mark.slow
def test_unknown_instruction_set(run_python):
    errors = run_python("-c", "import tf_roi_ops", check=False, TF_ROI_OPS_MAX_ISA="sse9").stderr
    assert "ImportError: tf_roi_ops: TF_ROI_OPS_MAX_ISA must be one of 'baseline', " in errors


@pytest.mark.slow
def test_xla_works_after_a_late_import_and_any_thread_count_gives_the_same_bits(run_python):
    script = """if True:
        import hashlib, sys
        import numpy as np, tensorflow as tf
        tf.config.threading.set_intra_op_parallelism_threads(int(sys.argv[1]))
        tf.function(lambda x: x + 1, jit_compile=True)(tf.ones(1))

        from tests.ops.roi.cases import region_case
        from tests.support.through_tensorflow import run_case
        case = region_case("large", "roi_align", "float32", (2, 37, 45, 72), 300, output_size=3)
        case.given_upstream = np.ones((300, 3, 3, 72), np.float32)
        for mode in ("eager", "xla"):
            arrays = run_case(case, mode).arrays().values()
            print(hashlib.sha256(b"".join(map(bytes, arrays))).hexdigest())
    """
    digests = [line for n in (1, 2, 5) for line in run_python("-c", script, n).stdout.split()]
    assert len(digests) == 6
    assert len(set(digests)) == 1


@pytest.mark.slow
def test_match_boxes_stores_no_matrix(run_python):
    script = """if True:
        import resource
        import tensorflow as tf, tf_roi_ops
        corner = tf.random.uniform([1_000_000, 2], 0, 1000)
        boxes = tf.concat([corner, corner + 50], 1)
        tf_roi_ops.match_boxes(boxes[:9], boxes[:9])
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        assert tf_roi_ops.match_boxes(boxes, boxes[:2000], keep_best=True).iou[1999] == 1
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(run_python("-c", script).stdout) < 100_000  # Kilobytes.


def test_build_without_cuda_warns_once_beside_a_gpu():
    gpus.warn_once_if_unused.cache_clear()
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    with (
        mock.patch.object(library.kernels, "roi_ops_has_cuda", return_value=False),
        mock.patch.object(tf.config, "get_visible_devices", return_value=[gpu]),
        pytest.warns(UserWarning, match="without CUDA.*TF_ROI_OPS_CUDA=1") as warned,
    ):
        for _ in range(2):
            tf_roi_ops.box_iou([[0, 0, 1, 1]], [[0, 0, 1, 1]])
        assert not tf_roi_ops.build_info()["xla"]
        assert "without CUDA" in tf_roi_ops.build_info()["gpus"]["GPU:0"]["problem"]
    assert len(warned) == 1


@pytest.fixture
def after_an_upgrade(tmp_path):
    """A copy of the package, built for another TensorFlow, and the environment that imports it."""
    copy = tmp_path / "my packages" / "tf_roi_ops"
    shutil.copytree(PACKAGE, copy)
    if not (copy / "cc").exists():
        shutil.copytree(PACKAGE.parent / "cc", copy / "cc")
    [adapter] = copy.glob("roi_ops-tf*.so")
    adapter.rename(copy / "roi_ops-tf2.1.0.so")
    return {"PYTHONPATH": str(copy.parent), "TF_ROI_OPS_CACHE": str(tmp_path / "my cache")}


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", [{"CXX": "no-such-compiler"}, {"TF_ROI_OPS_CACHE": "/dev/null/cache"}], ids=str
)
def test_failed_rebuild_names_both_versions_and_the_remedy(run_python, after_an_upgrade, fault):
    errors = run_python("-c", "import tf_roi_ops", check=False, **after_an_upgrade | fault).stderr
    assert "ImportError: tf_roi_ops was built for TensorFlow 2.1.0" in errors
    assert f"installed TensorFlow {tf.__version__}. Install g++ and make" in errors
    assert "TF_ROI_OPS_NATIVE=0" in errors


@pytest.mark.slow
@pytest.mark.release
def test_rebuild_survives_an_interruption_and_happens_once(run_python, after_an_upgrade):
    cache = Path(after_an_upgrade["TF_ROI_OPS_CACHE"])
    with run_python.start(
        "-c", "import os; os.setsid(); import tf_roi_ops", **after_an_upgrade
    ) as interrupted:
        while interrupted.poll() is None and not list(cache.glob("*.work*/out/cc")):
            time.sleep(0.1)
        os.killpg(interrupted.pid, signal.SIGKILL)
    assert list(cache.glob("*.work*")) and not list(cache.glob("*.so"))

    importers = [run_python.start("-m", "tf_roi_ops", **after_an_upgrade) for _ in range(2)]
    errors = "".join(importer.communicate()[1] for importer in importers)
    assert [importer.returncode for importer in importers] == [0, 0], errors
    assert errors.count("tf_roi_ops: rebuilding") == 1
    assert sorted(path.suffix for path in cache.iterdir()) == [".lock", ".sha256", ".so"]


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_adapter_in_the_cache_is_built_again(share, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_ROI_OPS_CACHE", str(tmp_path))
    whole = library.adapter_path.read_bytes()

    def copy(work, *_, **__):
        return Path(shutil.copy(library.adapter_path, work))

    with mock.patch("tf_roi_ops._runtime.build.build_adapter", side_effect=copy) as building:
        os.truncate(rebuild.cached_adapter(PACKAGE), int(len(whole) * share))
        for _ in range(2):
            assert rebuild.cached_adapter(PACKAGE).read_bytes() == whole
    assert building.call_count == 2


@pytest.mark.slow
def test_functions_work_where_keras_cannot_start(run_python):
    script = """if True:
        import sys
        sys.modules["torch"] = None  # As if it were not installed.
        import tf_roi_ops
        print(tf_roi_ops.box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1]]).numpy())
        from tf_roi_ops import layers
    """
    result = run_python("-c", script, check=False, KERAS_BACKEND="torch")
    assert result.stdout == "[[0.5]]\n"
    assert (
        "ImportError: tf_roi_ops.layers needs Keras's TensorFlow or JAX back end" in result.stderr
    )


def test_layers_and_losses_refuse_another_keras_back_end():
    for kind in (tf_roi_ops.layers.BoxIoU, tf_roi_ops.losses.IoULoss):
        with (
            mock.patch("keras.config.backend", return_value="torch"),
            pytest.raises(RuntimeError, match=r"needs Keras's TensorFlow or JAX back end.*torch"),
        ):
            kind()


def test_legacy_keras_is_warned_of_once(monkeypatch):
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", "1")
    with pytest.warns(UserWarning, match="legacy Keras.*call the functions") as warned:
        tf_roi_ops.layers.BoxIoU()
        tf_roi_ops.layers.RoIAlign(2)
    assert len(warned) == 1
