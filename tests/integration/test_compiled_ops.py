"""Every op is registered on every device, and can be found by its name."""

import re

from tensorflow.python.framework import kernels

import tf_roi_ops as ops
from tests.harness.client import ROOT
from tests.support.through_raw_ops import OP_NAMES
from tf_roi_ops._core import raw_ops


def test_registry_has_every_op_on_every_device():
    devices = {"CPU", "XLA_CPU_JIT", "XLA_GPU_JIT"} | (
        {"GPU"} if ops.build_info()["cuda"] else set()
    )
    for name in OP_NAMES:
        registered = kernels.get_registered_kernels_for_op(raw_ops.PREFIX + name).kernel
        assert {kernel.device_type for kernel in registered} == devices, name


def test_each_op_is_registered_by_its_literal_name():
    sources = "".join(path.read_text() for path in (ROOT / "cc/ops").glob("*_ops.cc"))
    assert OP_NAMES and set(re.findall(r'_OP\("(\w+)"\)', sources)) == OP_NAMES
