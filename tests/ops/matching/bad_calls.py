"""A good call of each function, and changes that spoil it."""

import numpy as np

from tests.support.inputs import BOXES

GOOD_CALLS = {
    "match_boxes": {"boxes": BOXES, "targets": BOXES},
}
BAD_CALLS = {
    "match_boxes": [
        (
            {"negative_threshold": 0.7},
            ValueError,
            "must not be above positive_threshold, got 0.7 and 0.5",
        ),
        ({"valid": np.ones(3, bool)}, ValueError, "valid must have shape [N] with N = 2, got [3]"),
    ],
}
