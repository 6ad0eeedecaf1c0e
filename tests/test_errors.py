"""Bad input gives the same message in eager mode, in a graph, under XLA and from stock ops."""

import re
from functools import partial
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops as ops
from tf_roi_ops._native import raw
from tf_roi_ops._options import Checks

Invalid = tf.errors.InvalidArgumentError


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def ints(*values):
    return np.array(values, np.int32)


MAP, PAIR, BOXES = ones(1, 4, 5, 6), ones(2, 4, 5, 6), ones(2, 4)
REGION = {"features": MAP, "boxes": BOXES, "output_size": 2}
GOOD_CALLS = {
    "roi_align": REGION,
    "roi_pool": REGION,
    "ps_roi_pool": REGION | {"output_size": (2, 3)},
    "ps_roi_align": REGION | {"output_size": (2, 3)},
    "multilevel_roi_align": REGION | {"features": [MAP, MAP], "strides": [4, 8]},
    "box_iou": {"boxes1": BOXES, "boxes2": BOXES},
    "match_boxes": {"boxes": BOXES, "targets": BOXES},
    "nms": {"boxes": BOXES, "scores": ones(2), "max_output_size": 3},
    "max_pool_with_mask": {"features": MAP, "pool_size": 2},
    "max_unpool": {"values": MAP, "mask": ones(1, 4, 5, 6, dtype=np.int32), "output_size": 3},
}

# For each function: what to change in its good call, the error, and part of the message.
BAD_CALLS = {
    "roi_align": [
        ({"features": ones(4, 5, 6)}, ValueError, "features must have shape [N, H, W, C]"),
        ({"features": MAP.astype(np.int32)}, TypeError, "float64, got int32"),
        ({"boxes": ones(12, 3)}, ValueError, "got [12, 3]"),
        ({"boxes": BOXES > 0}, TypeError, "boxes must hold floats or integers, got bool"),
        (
            {"output_size": 0},
            ValueError,
            "output_size must be a height and a width from 1 to 16384, got [0,0]",
        ),
        ({"output_size": 16385}, ValueError, "from 1 to 16384"),
        ({"output_size": 2**70}, ValueError, "output_size must fit 64 bits"),
        ({"output_size": (1, 2, 3)}, ValueError, "output_size must be an int or (height, width)"),
        ({"output_size": 2.5}, TypeError, "output_size must be a whole number, got 2.5"),
        ({"spatial_scale": 0}, ValueError, "spatial_scale must be a number from"),
        ({"spatial_scale": np.nan}, ValueError, "got nan"),
        ({"spatial_scale": "1"}, TypeError, "spatial_scale must be a number"),
        (
            {"sampling_ratio": -1},
            ValueError,
            "sampling_ratio must be a whole number from 0 to 256, got -1",
        ),
        ({"sampling_ratio": 257}, ValueError, "got 257"),
        ({"aligned": "yes"}, TypeError, "aligned must be True or False"),
        ({"mode": 'a "b'}, ValueError, "mode must be one of 'avg', 'max', got 'a \"b'"),
        ({"box_format": "xy"}, ValueError, "box_format must be one of"),
        ({"data_format": "NHWC"}, ValueError, "data_format must be one of"),
        ({"features": PAIR}, ValueError, "need batch_indices or boxes_per_image"),
        (
            {"features": PAIR, "boxes": ones(3, 2, 4)},
            ValueError,
            "each of the 2 images in features, got 3",
        ),
        (
            {"batch_indices": ints(0, 1)},
            Invalid,
            "batch_indices[1] must be -1 or one of the 1 images, counted from 0, got 1",
        ),
        ({"batch_indices": np.array([2**32, 0])}, Invalid, "got 4294967296"),
        ({"batch_indices": ints(0, -2)}, Invalid, "got -2"),
        ({"batch_indices": ones(2)}, TypeError, "batch_indices must hold integers"),
        (
            {"boxes": ones(0, 4), "batch_indices": ints(0, 1)},
            ValueError,
            "batch_indices must have shape [R] with R = 0, got [2]",
        ),
        (
            {"boxes": ones(1, 2, 4), "batch_indices": ints(0, 0)},
            ValueError,
            "[R, 4] beside batch_indices",
        ),
        ({"batch_indices": ints(0, 0), "boxes_per_image": ints(2)}, ValueError, "not both"),
        ({"boxes_per_image": ints(3)}, Invalid, "must sum to the number of boxes, 2, got 3"),
        (
            {"boxes_per_image": ints(1, 1)},
            ValueError,
            "boxes_per_image must have shape [N] with N = 1",
        ),
        (
            {"features": PAIR, "boxes_per_image": ints(3, -1)},
            Invalid,
            "boxes_per_image[1] must not be negative",
        ),
        ({"boxes": ones(2, 5) / 2}, Invalid, "boxes[0, 0] must be a batch index, got 0.5"),
        ({"features": ones(1, 2**16, 2**16, 0)}, ValueError, "height times the width of features"),
    ],
    "roi_pool": [
        ({"boxes": ones(2, 5)}, Invalid, "batch_indices[0] must be -1 or one of the 1 images")
    ],
    "ps_roi_pool": [
        ({"output_size": 2}, ValueError, "multiple of group_size, 2 x 2, got 6"),
        ({"convention": "caffe"}, ValueError, "convention must be one of 'chainercv', "),
    ],
    "ps_roi_align": [({"group_size": 0}, ValueError, "group_size must be a height and a width")],
    "multilevel_roi_align": [
        ({"strides": [8, 8]}, ValueError, "strides must rise, got [8,8]"),
        ({"strides": [4]}, ValueError, "one entry for each of the 2 maps, got [4]"),
        ({"strides": 4}, TypeError, "strides must be a list"),
        ({"features": MAP}, TypeError, "features must be a list of maps"),
        ({"features": []}, ValueError, "at least one map"),
        ({"features": [MAP] * 17, "strides": range(1, 18)}, ValueError, "from 1 to 16, got 17"),
        (
            {"features": [MAP, PAIR]},
            ValueError,
            "features[1] must have shape [N, H1, W1, C] with N = 1, C = 6",
        ),
        ({"features": [MAP, MAP[..., :3]]}, ValueError, "C = 6, got [1, 4, 5, 3]"),
        ({"features": [MAP, MAP.astype(np.float16)]}, TypeError, "features must all have one type"),
    ],
    "box_iou": [
        ({"boxes2": ones(2, 5)}, ValueError, "boxes2 must have shape [M, 4], got [2, 5]"),
        (
            {"boxes2": ones(2, 3), "box_format": "xywh"},
            ValueError,
            "boxes2 must have shape [..., 4]",
        ),
        (
            {"boxes1": ones(2, 1, 4), "boxes2": ones(3, 1, 4)},
            ValueError,
            "with B = 2, got [3, 1, 4]",
        ),
        ({"boxes2": ones(3, 4), "paired": True}, ValueError, "with N = 2, got [3, 4]"),
        ({"mode": "eiou"}, ValueError, "mode must be one of"),
        ({"offset": 2}, ValueError, "offset must be a whole number from 0 to 1, got 2"),
    ],
    "match_boxes": [
        (
            {"negative_threshold": 0.7},
            ValueError,
            "must not be above positive_threshold, got 0.7 and 0.5",
        )
    ],
    "nms": [
        ({"scores": ones(3)}, ValueError, "scores must have shape [N] with N = 2, got [3]"),
        ({"classes": ints(1)}, ValueError, "classes must have shape [N] with N = 2, got [1]"),
        ({"max_output_size": -1}, ValueError, "max_output_size must be a whole number from 0"),
        ({"iou_threshold": 50}, ValueError, "iou_threshold must be a number from 0 to 1, got 50"),
    ],
    "max_pool_with_mask": [
        ({"pool_size": 5}, ValueError, "got a height of 5 for a padded height of 4"),
        ({"padding": 2}, ValueError, "padding must be less than pool_size"),
        ({"padding": "full"}, ValueError, "padding must be one of 'valid', 'same'"),
        ({"strides": 0}, ValueError, "strides must be a height and a width from 1"),
    ],
    "max_unpool": [
        (
            {"output_size": 1},
            Invalid,
            "mask[0, 0, 0, 0] must be -1 or one of the 1 cells of the output, got 1",
        ),
        (
            {"mask": np.full(MAP.shape, 2**32)},
            Invalid,
            "mask[0, 0, 0, 0] must be -1 or one of the 9 cells",
        ),
        (
            {"mask": ones(1, 4, 4, 6, dtype=np.int32)},
            ValueError,
            "mask must have shape [N, h, w, C] with",
        ),
        ({"output_size": -1}, ValueError, "output_size must be from 0"),
        ({"output_size": 2**16}, ValueError, "height times the width of output_size"),
    ],
}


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


@pytest.mark.parametrize("function", GOOD_CALLS)
def test_bad_calls(function, mode):
    run(getattr(ops, function), GOOD_CALLS[function], mode)
    for change, error, words in BAD_CALLS[function]:
        with pytest.raises(error, match=f"{function}: .*{re.escape(words)}"):
            run(getattr(ops, function), GOOD_CALLS[function] | change, mode)


@pytest.mark.parametrize("function", GOOD_CALLS)
def test_python_the_compiled_ops_and_the_stock_ops_use_the_same_words(function):
    def message(arguments, error):
        with pytest.raises(error) as raised:
            getattr(ops, function)(**arguments)
        return str(raised.value)

    for change, error, _ in BAD_CALLS[function]:
        arguments = GOOD_CALLS[function] | change
        if error is Invalid:  # Stock ops take a wrong value for padding.
            with ops.portable():
                getattr(ops, function)(**arguments)
            continue
        expected = message(arguments, error)
        with ops.portable():
            assert message(arguments, error) == expected
        with mock.patch.object(Checks, "past_limit"):  # As for a graph from elsewhere.
            assert message(arguments, error) == expected


def region_gradient(upstream, argmax, batch_indices):
    return raw.call(
        "RoiPoolGrad",
        [MAP],
        BOXES,
        tf.cast(batch_indices, tf.int64),
        upstream,
        argmax,
        output_size=[2, 2],
    )


def window_gradient(upstream, mask):
    return raw.call("MaxPoolWithMaskGrad", MAP, upstream, mask, pool_size=[2, 2], strides=[2, 2])


def unpool_gradient(upstream, mask):
    return raw.call("MaxUnpoolGrad", upstream, mask)


def test_gradient_ops_do_not_trust_their_input(mode):
    upstream, zeros = ones(2, 2, 2, 6), np.zeros((2, 2, 2, 6), np.int32)
    region = {"upstream": upstream, "argmax": zeros, "batch_indices": ints(0, 0)}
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
        (region_gradient, region | {"batch_indices": ints(0, 1)}, Invalid, r"batch_indices\[1\]"),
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


@pytest.mark.parametrize(
    "boxes", [2**8, 2**16], ids=["for the allocator", "for any size arithmetic"]
)
def test_result_too_large(boxes):
    with pytest.raises(tf.errors.ResourceExhaustedError):
        ops.roi_align(ones(1, 1, 1, 2**11), ones(boxes, 4), 16384)
