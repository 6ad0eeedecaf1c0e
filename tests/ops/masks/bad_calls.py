"""A good call of each function, and changes that spoil it."""

from tests.support.family import WrongValueError
from tests.support.inputs import NAN, ints, ones

GOOD_CALLS = {
    "crop_masks": {
        "masks": ones(1, 2, 4, 5, dtype=bool),
        "boxes": ones(1, 3, 4),
        "indices": ints([[0, 1, -2]]),
        "output_size": 2,
    },
    "paste_masks": {"masks": ones(2, 3, 3), "boxes": ones(2, 4), "image_size": 5},
}
BAD_CALLS = {
    "crop_masks": [
        ({"masks": ones(2, 4, 5)}, ValueError, "masks must have shape [N, M, H, W], got [2, 4, 5]"),
        ({"masks": ones(1, 2, 4, 5, dtype=int)}, TypeError, "masks must be bool, uint8 or floats"),
        ({"boxes": ones(2, 3, 4)}, ValueError, "boxes must have shape [N, K, 4] with N = 1, got"),
        ({"indices": ints([[0]])}, ValueError, "indices must have shape [N, K] with N = 1, K = 3"),
        ({"output_size": -1}, ValueError, "output_size must be a height and a width from 1"),
        (
            {"indices": ints([[0, 2, 0]])},
            WrongValueError,
            "indices[0, 1] must be negative or one of the 2 masks of an image, got 2",
        ),
    ],
    "paste_masks": [
        (
            {"boxes": ones(3, 4)},
            ValueError,
            "boxes must have shape [N0, 4] with N0 = 2, got [3, 4]",
        ),
        ({"masks": ones(3)}, ValueError, "masks must have shape [h, w], got [3]"),
        ({"image_size": (5, -1)}, ValueError, "image_size must be from 0 to 2147483647"),
        ({"image_size": 50_000}, ValueError, "the height times the width of image_size must be"),
        ({"threshold": NAN}, ValueError, "threshold must be a number from -inf to inf, got nan"),
        (
            {"masks": ones(20, 3, 3), "boxes": ones(20, 4), "image_size": 30_000},
            ValueError,
            "the result may hold at most 17179869184 pixels, got 1.8e+10",
        ),
    ],
}
