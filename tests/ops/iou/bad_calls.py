"""A good call of each function, and changes that spoil it."""

from tests.support.inputs import BOXES, ones

GOOD_CALLS = {
    "box_iou": {"boxes1": BOXES, "boxes2": BOXES},
}
ROTATED = {"boxes1": ones(2, 5), "boxes2": ones(2, 5), "box_format": "rotated_radians_cw"}
BAD_CALLS = {
    "box_iou": [
        ({"boxes2": ones(2, 6)}, ValueError, "boxes2 must have shape [M, 4], got [2, 6]"),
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
        ({"offset": 1, "box_format": "rel_xyxy"}, ValueError, "offset must be 0 with a relative"),
        (ROTATED | {"mode": "ciou"}, ValueError, "'iof' or 'diou' with a rotated box_format"),
        (ROTATED | {"offset": 1}, ValueError, "offset must be 0 with a rotated box_format, got 1"),
        (ROTATED | {"boxes1": ones(2, 6)}, ValueError, "boxes1 must have shape [N, 5], got [2, 6]"),
    ],
}
