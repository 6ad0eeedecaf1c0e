"""Every op and gradient on the second GPU, in each way that TensorFlow has of running it."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops
from tests.gpu.fake_driver.probe import ALL_OPS, watching
from tests.ops import CASES, REFERENCES, run_as_raw_ops
from tests.support import through_raw_ops, through_tensorflow
from tests.support.inputs import random_boxes

SECOND = "/GPU:1"
MODES = ("eager", "function", "xla")


def one_of_each_kind(cases):
    def kind(case):
        boxes = case.inputs.get("boxes", np.zeros(0))
        is_bytes = getattr(case.inputs.get("features"), "dtype", None) == np.uint8
        is_bool = case.options.get("threshold", 0.5) is not None
        form = (
            case.options.get("method"),
            case.options.get("data_format"),
            is_bool,
            boxes.ndim,
            boxes.shape[-1],
            is_bytes,
            *case.inputs,
        )
        return case.function, case.options.get("mode") == "max", case.wrt, form

    return list({kind(case): case for case in reversed(cases)}.values())


def one_of_each_type(cases):
    return list({(case.function, case.dtype): case for case in reversed(cases)}.values())


@pytest.mark.parametrize("mode", MODES)
def test_values_of_every_op(mode):
    """Raw ops, as the fake driver skips the casts and sums that TensorFlow would add."""
    with watching() as seen, tf.device(SECOND):
        for case in [*one_of_each_kind(CASES), *one_of_each_type(CASES)]:
            case.check(run_as_raw_ops(case, lambda call: through_raw_ops.run_op(call, mode)))
    assert seen.ops == ALL_OPS
    assert seen.devices == {1}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("case", one_of_each_kind(CASES), ids=str)
def test_public_functions_and_their_gradients_stay_on_the_device(case, mode):
    step = through_tensorflow.step_of(case, mode)
    with tf.device(SECOND):
        arguments = through_tensorflow.arguments_of(case)
        step(*arguments)  # Compiling may read constants back.
        with watching() as seen:
            outputs, _ = step(*arguments)
    assert seen.devices == {1}
    assert any(op.endswith("Grad") for op in seen.ops) == bool(case.wrt)
    # A tf.function hands its int32 results over on the host, whichever op made them.
    returned = [x for x in outputs if x.dtype == tf.int32 and mode == "function"]
    assert seen.bytes_to_host == sum(4 * x.shape.num_elements() for x in returned)


def test_an_op_of_one_result_compiles_when_its_input_is_a_slice():
    # XLA fuses a slice into the call only if it starts at a multiple of 256 bytes.
    boxes = random_boxes(np.random.default_rng(0), (2, 16), 9)
    with tf.device(SECOND):
        overlaps = tf.function(lambda x: tf_roi_ops.box_iou(x[0], x[1]), jit_compile=True)(boxes)
    np.testing.assert_allclose(overlaps, REFERENCES["box_iou"](*boxes)[0][0], atol=1e-6)
