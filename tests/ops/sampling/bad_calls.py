"""A good call of each function, and changes that spoil it."""

from tests.support.inputs import MAP, ones

GOOD_CALLS = {
    "grid_sample": {"features": MAP, "grid": ones(1, 3, 2)},
    "deformable_attention": {
        "features": [MAP, MAP],
        "points": ones(1, 3, 2, 2, 4, 2),
        "weights": ones(1, 3, 2, 2, 4),
    },
    "deform_conv2d": {
        "features": MAP,
        "offsets": ones(1, 2, 3, 36),
        "kernel": ones(3, 3, 3, 4),
        "mask": ones(1, 2, 3, 18),
    },
}


def value_errors(*changes_and_words):
    return [(change, ValueError, words) for change, words in changes_and_words]


MERGED = {"points": ones(1, 3, 2, 5, 2), "weights": ones(1, 3, 2, 5)}
BAD_CALLS = {
    "grid_sample": value_errors(
        ({"grid": ones(1, 3, 3)}, "grid must have shape [N, Q0, 2] with N = 1, got [1, 3, 3]"),
        ({"grid": ones(2)}, "grid must have shape [N, 2] with N = 1, got [2]"),
        ({"features": ones(4, 5, 6)}, "features must have shape [N, H, W, C]"),
        ({"padding": "wrap"}, "padding must be one of 'zeros', 'border', 'reflection', got 'wrap'"),
        ({"mode": "cubic"}, "mode must be one of 'bilinear', 'nearest', 'bicubic', got 'cubic'"),
    ),
    "deformable_attention": [
        ({"features": MAP}, TypeError, "features must be a list or a dict of maps"),
        ({"points_per_level": 4}, TypeError, "points_per_level must be a list of counts"),
        *value_errors(
            (
                {"features": [MAP]},
                "points must have shape [N, Q, heads, L, P, 2] with N = 1, L = 1",
            ),
            ({"features": [MAP, MAP[..., :4]]}, "features[1] must have shape [N, H1, W1, C] with"),
            ({"features": [MAP[..., :5]] * 2}, "a multiple of the 2 heads of points, got 5"),
            (
                {"weights": ones(1, 3, 2, 8)},
                "weights must have shape [N, Q, heads, L, P] with N = 1",
            ),
            (MERGED | {"points_per_level": [2, 2]}, "[N, Q, heads, P, 2] with N = 1, P = 4, got"),
            (MERGED | {"points_per_level": [5]}, "one entry for each of the 2 maps, got [5]"),
            (
                MERGED | {"points_per_level": [6, -1]},
                "must be numbers from 0 to 1048576, got [6,-1]",
            ),
            (
                {"points": ones(1, 0, 2, 2, 2**21, 2), "weights": ones(1, 0, 2, 2, 2**21)},
                "a level may have at most 1048576 points, got 2097152",
            ),
        ),
    ],
    "deform_conv2d": value_errors(
        (
            {"padding": 1},
            "[N, Ho, Wo, G * kh * kw * 2] with N = 1, Ho = 4, Wo = 5, got [1, 2, 3, 36]",
        ),
        ({"offsets": ones(1, 2, 3, 27)}, "channels for G offset groups, a multiple of 18, got 27"),
        ({"mask": ones(1, 2, 3, 9)}, "mask must have shape [N, Ho, Wo, G * kh * kw] with N = 1"),
        ({"offsets": ones(1, 2, 3, 72), "mask": None}, "a multiple of the 4 offset groups, got 6"),
        ({"kernel": ones(3, 3, 4, 4)}, "groups that divide filters and C = 6, got [3, 3, 4, 4]"),
        ({"kernel": ones(3, 3, 2, 4)}, "kernel must have shape [kh, kw, C / groups, filters]"),
        ({"kernel": ones(3, 3, 6)}, "kernel must have a known shape [kh, kw, C / groups, filters]"),
        ({"strides": 0}, "strides must be a height and a width from 1 to 16384, got [0,0]"),
        ({"padding": "causal"}, "padding must be one of 'valid', 'same'"),
    ),
}
