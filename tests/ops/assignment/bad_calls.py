"""A good call, and changes that spoil it."""

from tests.support.inputs import ones

GOOD_CALLS = {"linear_assignment": {"costs": ones(2, 3, 4), "valid": ones(1, 4, dtype=bool)}}
BAD_CALLS = {
    "linear_assignment": [
        ({"costs": ones(4)}, ValueError, "costs must have shape [..., Q, T], got [4]"),
        ({"costs": ones(2, 3, 4, dtype=bool)}, TypeError, "costs must hold floats or integers"),
        ({"valid": ones(2, 4)}, TypeError, "valid must hold bools, got float32"),
        (
            {"valid": ones(2, 3, dtype=bool)},
            ValueError,
            "valid must have shape [B0, T] with B0 = 2, T = 4, got [2, 3]",
        ),
        ({"valid": ones(2, 3, 4, dtype=bool)}, ValueError, "valid must have shape [B0, T]"),
        ({"valid": ones(1, dtype=bool)}, ValueError, "valid must have shape [T] with T = 4"),
        (
            {"costs": ones(0, 8193, 8193), "valid": None},
            ValueError,
            "the shorter side of costs must be at most 8192",
        ),
    ]
}
