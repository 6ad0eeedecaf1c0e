import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

pytest_plugins = ["tests.harness.fixtures"]

# Where AutoGraph cannot convert the manual's code, users get a warning. Here it is an error.
os.environ["AUTOGRAPH_STRICT_CONVERSION"] = "1"
# Or the first of the tests' processes would reserve a whole GPU.
os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"

# A GPU would round the factors of each matrix product to 11 bits.
tf.config.experimental.enable_tensor_float_32_execution(False)
# Two CPU devices, for two replicas.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)


@pytest.fixture
def run_python(tmp_path):
    """Runs code in a new process that imports the same tf_roi_ops as this one."""
    import tf_roi_ops

    paths = [Path(tf_roi_ops.__file__).parents[1], Path(__file__).parents[1]]

    def start(*arguments, **environment):
        return subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths)), **environment},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(*arguments, check=True, **environment):
        with start(*arguments, **environment) as process:
            try:
                out, err = process.communicate(timeout=600)
            finally:
                process.kill()
        assert not check or process.returncode == 0, err[-4000:]
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    run.start = start
    return run


@pytest.fixture(params=["native", "portable"])
def backend(request):
    """Runs a test once on each back end."""
    import tf_roi_ops

    with tf_roi_ops.portable() if request.param == "portable" else contextlib.nullcontext():
        yield
