"""Eager calls with ever new options, which go through one kernel for all."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops as ops
from tests.ops import CASES
from tests.support.case import assert_same_bits
from tests.support.cover import cover, graph_traits
from tests.support.inputs import BOXES, MAP
from tests.support.through_tensorflow import run_case
from tf_roi_ops._core import eager_calls
from tf_roi_ops._runtime.loader import library


def test_the_shared_kernel_gives_the_same_bits_and_errors(monkeypatch):
    def run(case, most_kernels):
        monkeypatch.setattr(eager_calls, "MOST_KERNELS", most_kernels)
        monkeypatch.setattr(eager_calls, "_have_kernels", set())
        return run_case(case)

    for case in cover(CASES, graph_traits):
        assert_same_bits(run(case, 99), run(case, 0), case)
    with pytest.raises(ValueError, match=r"^nms: scores must have shape \[N\] with N = 2"):
        ops.nms(BOXES, [1.0], 2)


def test_the_shared_kernel_trusts_no_node():
    graph = tf.function(lambda: ops.roi_pool(MAP, BOXES, 2)).get_concrete_function().graph
    [node] = [op.node_def for op in graph.get_operations() if op.type == "RoiOps>RoiPool"]
    inputs, types, good = (
        [MAP, BOXES, np.int64([0, 0])],
        [tf.float32, tf.int32],
        node.SerializeToString(),
    )
    assert library.ops.roi_ops_eager_call(inputs, good, types)[0].shape == (2, 2, 2, 6)
    for arguments in [
        (inputs, b"\xff", types),
        (inputs, [good, good], types),
        (inputs, tf.compat.v1.NodeDef(op="NoOp").SerializeToString(), types),
        ([*inputs[:2], np.int8([0, 0])], good, types),
        (inputs, good, [tf.float16, tf.int32]),
        (inputs, good, types[:1]),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="node must be the NodeDef"):
            library.ops.roi_ops_eager_call(*arguments)


@pytest.mark.slow
def test_new_options_take_no_memory_for_good(run_python):
    script = """if True:
        import numpy as np, tf_roi_ops as ops

        def megabytes():
            return int(open("/proc/self/statm").read().split()[1]) / 256

        maps, boxes, scores = (np.ones(x, "f") for x in [(1, 4, 4, 1), (3, 4), (3, 1)])
        calls = [
            lambda k: ops.nms(boxes, scores[:, 0], k),
            lambda k: ops.roi_align(maps, boxes, 1, spatial_scale=1 / k),
            lambda k: ops.roi_pool(maps, boxes, (k % 70 + 1, k // 70 + 1)),
            lambda k: ops.multiclass_nms(boxes, scores, 2, method="gaussian", sigma=1 / k),
            lambda k: ops.match_boxes(boxes, boxes, positive_threshold=1 / k),
        ]
        for call in calls:
            call(1)
        before = megabytes()
        for k in range(2, 5002):
            calls[k % 5](k)
        print(megabytes() - before)
    """
    assert float(run_python("-c", script).stdout) < 20
