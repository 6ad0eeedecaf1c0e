"""A good call of each function, and changes that spoil it."""

import numpy as np

from tests.support.family import WrongValueError
from tests.support.inputs import BOXES, MAP, ints, ones

PAIR = ones(2, 4, 5, 6)
REGION = {"features": MAP, "boxes": BOXES, "output_size": 2}
GOOD_CALLS = {
    "roi_align": REGION,
    "roi_pool": REGION,
    "ps_roi_pool": REGION | {"output_size": (2, 3)},
    "ps_roi_align": REGION | {"output_size": (2, 3)},
    "multilevel_roi_align": REGION | {"features": [MAP, MAP], "strides": [4, 8]},
}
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
            {"batch_indices": ints([0, 1])},
            WrongValueError,
            "batch_indices[1] must be -1 or one of the 1 images, counted from 0, got 1",
        ),
        ({"batch_indices": np.array([2**32, 0])}, WrongValueError, "got 4294967296"),
        ({"batch_indices": ints([0, -2])}, WrongValueError, "got -2"),
        ({"batch_indices": ones(2) > 0}, TypeError, "batch_indices must hold floats or integers"),
        ({"valid": ones(2)}, TypeError, "valid must hold bools, got float32"),
        ({"valid": ones(1) > 0}, ValueError, "valid must have shape [N] with N = 2, got [1]"),
        ({"boxes": BOXES[None], "valid": ones(2) > 0}, ValueError, "valid must have shape [B, N]"),
        ({"flatten": "yes"}, TypeError, "flatten must be True or False"),
        (
            {"box_format": "rel_xyxy", "spatial_scale": 0.5},
            ValueError,
            "spatial_scale must be left at 1 with a relative box_format, got 0.5",
        ),
        ({"boxes": [ones(2, 4), ones(1, 4)]}, ValueError, "tf.ragged.stack"),
        (
            {"boxes": ones(0, 4), "batch_indices": ints([0, 1])},
            ValueError,
            "batch_indices must have shape [R] with R = 0, got [2]",
        ),
        (
            {"boxes": ones(1, 2, 4), "batch_indices": ints([0, 0])},
            ValueError,
            "[R, 4] beside batch_indices",
        ),
        ({"batch_indices": ints([0, 0]), "boxes_per_image": ints([2])}, ValueError, "not both"),
        (
            {"boxes_per_image": ints([3])},
            WrongValueError,
            "must sum to the number of boxes, 2, got 3",
        ),
        (
            {"boxes_per_image": ints([1, 1])},
            ValueError,
            "boxes_per_image must have shape [N] with N = 1",
        ),
        (
            {"features": PAIR, "boxes_per_image": ints([3, -1])},
            WrongValueError,
            "boxes_per_image[1] must not be negative",
        ),
        ({"boxes": ones(2, 5) / 2}, WrongValueError, "boxes[0, 0] must be a batch index, got 0.5"),
        ({"features": ones(1, 2**16, 2**16, 0)}, ValueError, "height times the width of features"),
    ],
    "roi_pool": [
        ({"features": MAP.astype(np.uint8)}, TypeError, "float64, got uint8"),
        (
            {"boxes": ones(2, 5)},
            WrongValueError,
            "batch_indices[0] must be -1 or one of the 1 images",
        ),
    ],
    "ps_roi_pool": [
        ({"output_size": 2}, ValueError, "multiple of group_size, 2 x 2, got 6"),
        ({"convention": "caffe"}, ValueError, "convention must be one of 'chainercv', "),
    ],
    "ps_roi_align": [({"group_size": 0}, ValueError, "group_size must be a height and a width")],
    "multilevel_roi_align": [
        ({"strides": [8, 8]}, ValueError, "strides must rise, got [8,8]"),
        ({"strides": [4]}, ValueError, "one entry for each of the 2 maps, got [4]"),
        (
            {"strides": [1, 9], "features": [ones(1, 99, 5, 6), MAP]},
            ValueError,
            "got heights of 99 at stride 1 and 4 at stride 9.",
        ),
        ({"strides": 4}, TypeError, "strides must be a list"),
        ({"features": MAP}, TypeError, "features must be a list or a dict of maps"),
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
}
