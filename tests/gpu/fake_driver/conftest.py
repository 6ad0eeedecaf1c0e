import os

import pytest
import tensorflow as tf

from tests.gpu.fake_driver import probe

os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"  # The fake driver cannot time a kernel.


@pytest.fixture(autouse=True, scope="session")
def _start_both_gpus():
    assert len(tf.config.list_logical_devices("GPU")) == 2
    assert probe.compute_stream(0) != probe.compute_stream(1)
