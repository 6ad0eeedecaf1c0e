"""Fixtures that export a model and run the file where this package cannot be imported."""

import numpy as np
import pytest

import tf_roi_ops
from examples.runtimes import FILES

RUN_ELSEWHERE = """if True:
    import sys
    path, runtime, batches, library = sys.argv[1:]
    sys.modules["tf_roi_ops"] = None  # Importing it now fails.
    if runtime != "tf_saved_model":
        sys.modules["tensorflow"] = None
    import numpy as np
    from examples import runtimes
    run = runtimes.load(path, runtime, library=library)
    for k in range(int(batches)):
        np.savez(f"out{k}.npz", **run(dict(np.load(f"in{k}.npz"))))
"""


@pytest.fixture(autouse=True)
def strict_tf2onnx(monkeypatch):
    """Fails if an optimiser does. To carry on, tf2onnx would copy the graph before each of them."""
    monkeypatch.setenv("TF2ONNX_CATCH_ERRORS", "false")


@pytest.fixture
def run_file(tmp_path, run_python):
    def run(path, runtime, batches, library="", **environment):
        for k, batch in enumerate(batches):
            np.savez(tmp_path / f"in{k}.npz", **batch)
        run_python("-c", RUN_ELSEWHERE, path, runtime, len(batches), library, **environment)
        return [dict(np.load(tmp_path / f"out{k}.npz")) for k in range(len(batches))]

    return run


@pytest.fixture
def check_export(tmp_path, run_file):
    def check(model, format, batches, ops=None):
        path = tmp_path / "my models" / FILES[format]
        tf_roi_ops.export(model, path, format, ops=ops)
        assert list(path.parent.iterdir()) == [path]
        library = tf_roi_ops.onnxruntime_library() if ops == "native" else ""
        expected = list(map(model, batches))
        for runtime in ("onnx", "openvino") if format == "onnx" and not library else [format]:
            for k, actual in enumerate(run_file(path, runtime, batches, library)):
                for name, wanted in expected[k].items():
                    assert actual[name].dtype == wanted.dtype
                    label = f"{name} of batch {k} in {runtime}"
                    np.testing.assert_allclose(
                        actual[name], wanted, 1e-4, 1e-4, True, label, strict=True
                    )
        return path

    return check
