"""Bad input gives the same message in eager mode, in a graph, under XLA and from portable ops."""

import re
from functools import partial
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops as ops
from tests.ops import FAMILY_OF
from tests.support.family import WrongValueError
from tests.support.inputs import BOXES, MAP, ints, ones
from tf_roi_ops._core import raw_ops
from tf_roi_ops._core.checks import Checks

Invalid = tf.errors.InvalidArgumentError


def calls_of(function):
    family = FAMILY_OF[function]
    good = family.good_calls[function]
    return good, [
        (good | change, Invalid if error is WrongValueError else error, words)
        for change, error, words in family.bad_calls[function]
    ]


def run(function, arguments, mode):
    """Arrays go in as arguments, so that XLA cannot work the result out while it compiles."""
    arrays = {k: v for k, v in arguments.items() if isinstance(v, np.ndarray)}
    call = partial(function, **{k: v for k, v in arguments.items() if k not in arrays})
    if mode == "eager":
        return call(**arrays)
    return tf.function(lambda arrays: call(**arrays), autograph=False, jit_compile=mode == "xla")(
        arrays
    )


@pytest.fixture(params=["eager", "function", "xla"])
def mode(request):
    with tf.device("/CPU:0"):  # A GPU skips bad values.
        yield request.param


@pytest.mark.parametrize("function", FAMILY_OF)
def test_bad_calls(function, mode):
    good, bad = calls_of(function)
    run(getattr(ops, function), good, mode)
    for arguments, error, words in bad:
        with pytest.raises(error, match=f"{function}: .*{re.escape(words)}"):
            run(getattr(ops, function), arguments, mode)


@pytest.mark.parametrize("function", FAMILY_OF)
def test_python_the_compiled_ops_and_the_portable_ops_use_the_same_words(function):
    def message(arguments, error, mode="eager"):
        with pytest.raises(error) as raised:
            run(getattr(ops, function), arguments, mode)
        return str(raised.value)

    for arguments, error, _ in calls_of(function)[1]:
        if error is Invalid:  # Portable ops give the argument and the value, but not its place.
            with (
                ops.portable(),
                tf.device("/CPU:0"),
                pytest.raises(error, match=f"{function}: .*got"),
            ):
                getattr(ops, function)(**arguments)
            continue
        expected = message(arguments, error)
        with ops.portable():
            assert message(arguments, error) == expected
        with mock.patch.object(Checks, "past_limit"):  # As for a graph from elsewhere.
            assert message(arguments, error) == expected


def region_gradient(upstream, argmax, batch_indices):
    return raw_ops.call(
        "RoiPoolGrad",
        [MAP],
        BOXES,
        tf.cast(batch_indices, tf.int64),
        upstream,
        argmax,
        output_size=(2, 2),
    )


def window_gradient(upstream, mask):
    return raw_ops.call(
        "MaxPoolWithMaskGrad", MAP, upstream, mask, pool_size=(2, 2), strides=(2, 2)
    )


def unpool_gradient(upstream, mask):
    return raw_ops.call("MaxUnpoolGrad", upstream, mask)


def test_gradient_ops_do_not_trust_their_input(mode):
    upstream, zeros = ones(2, 2, 2, 6), np.zeros((2, 2, 2, 6), np.int32)
    region = {"upstream": upstream, "argmax": zeros, "batch_indices": ints([0, 0])}
    window = {"upstream": upstream[:1], "mask": zeros[:1]}
    for function, arguments, error, words in [
        (region_gradient, region | {"argmax": zeros[:1]}, ValueError, "argmax must have shape"),
        (
            region_gradient,
            region | {"upstream": upstream[:, :1]},
            ValueError,
            "upstream must have shape",
        ),
        (region_gradient, region | {"argmax": zeros + 20}, Invalid, "20 cells of the map, got 20"),
        (region_gradient, region | {"batch_indices": ints([0, 1])}, Invalid, r"batch_indices\[1\]"),
        (window_gradient, window | {"mask": zeros[:1, :1]}, ValueError, "mask must have shape"),
        (
            window_gradient,
            window | {"mask": zeros[:1] + 20},
            Invalid,
            "20 cells of the map, got 20",
        ),
        (unpool_gradient, window | {"mask": zeros}, ValueError, "mask must have shape"),
        (
            unpool_gradient,
            window | {"mask": zeros[:1] + 4},
            Invalid,
            "4 cells of the output, got 4",
        ),
    ]:
        with pytest.raises(error, match=words):
            run(function, arguments, mode)
