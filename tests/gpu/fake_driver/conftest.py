import os

import pytest
import tensorflow as tf

from tests.gpu.fake_driver import probe

# The fake driver cannot time a kernel, or record a CUDA graph.
os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_enable_command_buffer="


@pytest.fixture(autouse=True, scope="session")
def _start_both_gpus():
    assert len(tf.config.list_logical_devices("GPU")) == 2
    assert probe.compute_stream(0) != probe.compute_stream(1)
