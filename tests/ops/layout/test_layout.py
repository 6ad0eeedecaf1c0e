"""The kernel that moves channels, on shapes that take each of its paths."""

import numpy as np
import pytest

from tests.harness.client import RawCall, Typed


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    "shape", [(2, 5, 9, 21), (3, 7, 7, 70), (650, 7, 7, 256), (2, 259, 257, 67)]
)
def test_channels_move_as_in_numpy(harness, shape, dtype):
    last = np.random.default_rng(0).integers(0, 256, shape, np.uint8).astype(dtype)
    first = last.transpose(0, 3, 1, 2)
    for given, expected in [(last, first), (first, last)]:
        call = RawCall("MoveChannels", [Typed(given, dtype)], {"to_front": given is last}, [dtype])
        assert np.array_equal(harness(call)[0], expected)
