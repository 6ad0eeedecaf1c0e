"""A good call of each function, and changes that spoil it."""

import numpy as np

from tests.support.inputs import BOXES, ints, ones

GOOD_CALLS = {
    "multiclass_nms": {"boxes": BOXES, "scores": ones(2, 3), "max_output_size": 3},
    "nms": {"boxes": BOXES, "scores": ones(2), "max_output_size": 3},
}
BAD_CALLS = {
    "multiclass_nms": [
        (
            {"class_agnostic": True, "max_per_class": 2},
            ValueError,
            "left out with class_agnostic, got 2",
        ),
        (
            {"scores": ones(3, 3)},
            ValueError,
            "scores must have shape [N, C] with N = 2, got [3, 3]",
        ),
        ({"scores": ones(2)}, ValueError, "scores must have shape [N, C] with N = 2, got [2]"),
        ({"boxes": ones(2, 5, 4)}, ValueError, "scores must have shape [N, C] with N = 2, C = 5"),
        ({"scores": ones(1, 2, 3)}, ValueError, "boxes must have shape [B, N, 4], got [2, 4]"),
        ({"method": "soft"}, ValueError, "method must be one of 'hard', 'linear', 'gaussian'"),
        ({"sigma": 0}, ValueError, "sigma must be a number from 9.536743164e-07 to 1048576, got 0"),
        ({"max_output_size": -1}, ValueError, "max_output_size must be a whole number from 0"),
        ({"max_per_class": -1}, ValueError, "max_per_class must be a whole number from 0"),
        ({"valid": np.ones(3, bool)}, ValueError, "valid must have shape [N] with N = 2, got [3]"),
    ],
    "nms": [
        ({"scores": ones(3)}, ValueError, "scores must have shape [N] with N = 2, got [3]"),
        ({"classes": ints([1])}, ValueError, "classes must have shape [N] with N = 2, got [1]"),
        ({"max_output_size": -1}, ValueError, "max_output_size must be a whole number from 0"),
        ({"iou_threshold": 50}, ValueError, "iou_threshold must be a number from 0 to 1, got 50"),
        ({"valid": ints([1, 1])}, TypeError, "valid must hold bools, got int32"),
        (
            {"valid": np.ones(2, bool), "scores": ones(1)},
            ValueError,
            "scores must have shape [N] with N = 2, got [1]",
        ),
    ],
}
