"""What the table of cases does not show of max pooling: gradients, shapes and large results."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops as ops
from tests.harness.fixtures import with_upstream
from tests.ops import run_as_raw_ops
from tests.support.case import Case, assert_same_bits
from tests.support.gradients import GradientTestCase, random
from tests.support.inputs import random_map
from tests.support.shapes import N, infer, int_spec


def unpool_after_pool(x):
    values, mask = ops.max_pool_with_mask(x, 2, 1, padding="same")
    return ops.max_unpool(values, mask, x.shape[1:3])


OF_FEATURES = {
    "max_pool_with_mask": lambda x: ops.max_pool_with_mask(x, 3, 2, padding=1).values,
    "max_unpool": unpool_after_pool,
}


class GradientTest(GradientTestCase):
    def test_features(self):
        self.check_each(OF_FEATURES, random(2, 4, 5, 4))

    def test_second_order(self):
        self.check_second_order(OF_FEATURES, random(2, 4, 5, 4))

    def test_third_order(self):
        self.check_third_order(unpool_after_pool, random(2, 3, 4, 1))


class ShapeTest(tf.test.TestCase):
    def test_max_pool_and_unpool(self):
        pool = partial(ops.max_pool_with_mask, pool_size=2, ceil_mode=True)
        self.assertEqual(infer(pool, [N, 7, N, 3]), [[N, 4, N, 3]] * 2)
        self.assertEqual(
            infer(partial(pool, data_format="channels_first"), [N, 3, 7, N]), [[N, 3, 4, N]] * 2
        )
        unpool = partial(ops.max_unpool, output_size=(7, 9))
        self.assertEqual(infer(unpool, [N, N, N, 3], int_spec(2, N, N, N)), [2, 7, 9, 3])
        self.assertEqual(
            infer(ops.max_unpool, [2, 3, 3, 5], int_spec(2, 3, 3, 5), int_spec(2)), [2, N, N, 5]
        )


def test_max_pool_that_writes_past_the_cache(harness):
    features = random_map(np.random.default_rng(0), (1, 260, 260, 64), "float32")
    case = Case(
        "large",
        "max_pool_with_mask",
        {"features": features},
        {"pool_size": 2, "strides": 1},
        ("features",),
    )
    with_upstream(case, harness)
    non_temporal = run_as_raw_ops(case, harness)
    harness.misalign = True  # Only aligned tensors get non-temporal stores.
    assert_same_bits(non_temporal, run_as_raw_ops(case, harness), case)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_value_survives_a_round_trip(harness, dtype):
    bits = np.arange(1 << 16, dtype=np.uint32)
    values = (
        bits.astype(np.uint16).view(np.float16)
        if dtype == "float16"
        else (bits << 16).view(np.float32)
    )
    sizes = np.abs(values.astype(np.float32))  # What is subnormal in float32 may count as 0.
    features = values[(sizes == 0) | (sizes >= np.finfo(np.float32).tiny)].reshape(1, 1, 1, -1)
    case = Case("all", "max_pool_with_mask", {"features": features}, {"pool_size": 1}, dtype=dtype)
    assert run_as_raw_ops(case, harness).outputs[0].tobytes() == features.tobytes()
