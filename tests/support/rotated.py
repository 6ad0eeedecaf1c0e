"""Rotated boxes for the cases of several families."""

import numpy as np

from tests.support.inputs import INF, NAN, ROTATED_FORMATS, floats, rotated_boxes

CW, CCW = ({"box_format": f"rotated_degrees_{way}"} for way in ("cw", "ccw"))
RADIANS = {"box_format": "rotated_radians_cw"}
WILD_ROTATED = floats(
    [
        (3.1, 2.9, 4.3, 2.2, 0.4),
        *np.where(np.eye(5), NAN, 3),
        (3, 3, 4, 2, INF),
        (3.3, 3.2, -4, 2, 1),
        (3.4, 3.5, -4, -2, 1),
        (3.2, 3.1, 5.1, 1.7, 5000.5),
        (2.7, 3.3, 4.9, 1.3, -3e38),
    ]
)


def draw_rotated(k):
    box_format, dtype = ROTATED_FORMATS[k % 4], ["float32", "float64"][k // 2 % 2]
    rng = np.random.default_rng(k)

    def boxes(*shape, extent=50, dtype=dtype):
        return rotated_boxes(rng, shape, extent, box_format, dtype)

    return rng, dtype, boxes, {"box_format": box_format}
