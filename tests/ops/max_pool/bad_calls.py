"""A good call of each function, and changes that spoil it."""

import numpy as np

from tests.support.family import WrongValueError
from tests.support.inputs import MAP, ones

GOOD_CALLS = {
    "max_pool_with_mask": {"features": MAP, "pool_size": 2},
    "max_unpool": {"values": MAP, "mask": ones(1, 4, 5, 6, dtype=np.int32), "output_size": 3},
}
BAD_CALLS = {
    "max_pool_with_mask": [
        ({"pool_size": 5}, ValueError, "got a height of 5 for a padded height of 4"),
        ({"pool_size": 6, "strides": 2, "ceil_mode": True}, ValueError, "must fit the padded map"),
        ({"padding": 2}, ValueError, "padding must be less than pool_size"),
        ({"padding": "full"}, ValueError, "padding must be one of 'valid', 'same'"),
        ({"strides": 0}, ValueError, "strides must be a height and a width from 1"),
    ],
    "max_unpool": [
        (
            {"output_size": 1},
            WrongValueError,
            "mask[0, 0, 0, 0] must be -1 or one of the 1 cells of the output, got 1",
        ),
        (
            {"mask": np.full(MAP.shape, 2**32)},
            WrongValueError,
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
