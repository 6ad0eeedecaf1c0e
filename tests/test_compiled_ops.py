"""Which compiled ops are registered, and which of them a call runs."""

from functools import partial
from unittest import mock

from tensorflow.python.framework import kernels

import tf_roi_ops as ops
from tests.test_gradients import BOXES, OF_FEATURES, gradient_of_squares, random
from tests.through_raw_ops import OP_NAMES
from tf_roi_ops._core import raw_ops


def test_registry_has_every_op_on_every_device():
    devices = {"CPU", "XLA_CPU_JIT", "XLA_GPU_JIT"} | (
        {"GPU"} if ops.build_info()["cuda"] else set()
    )
    assert len(OP_NAMES) == 49
    for name in OP_NAMES:
        registered = kernels.get_registered_kernels_for_op(raw_ops.PREFIX + name).kernel
        assert {kernel.device_type for kernel in registered} == devices, name


def test_box_gradient_is_not_computed_unless_asked_for():
    with mock.patch.object(raw_ops, "call", wraps=raw_ops.call) as call:
        gradient_of_squares(OF_FEATURES["roi_align"], random(2, 4, 5, 4))
    assert [c.args[0] for c in call.call_args_list] == ["RoiAlign", "RoiAlignGrad"]


def test_a_maximum_finds_its_argmax_only_for_a_tape():
    pool, features = partial(ops.roi_pool, boxes=BOXES, output_size=2), random(1, 5, 6, 2)
    with mock.patch.object(raw_ops, "call", wraps=raw_ops.call) as call:
        pool(features)
        gradient_of_squares(pool, features)
    poolings = [c.kwargs for c in call.call_args_list if c.args[0] == "RoiPool"]
    assert [attrs["return_argmax"] for attrs in poolings] == [False, True]
