"""Large results bypass the caches, which nobody may notice."""

import numpy as np
import pytest

import tf_roi_ops as ops


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "rows, columns", [(30, 150_001), (150_001, 30), (4100, 1025), (1_500_000, 3)]
)
def test_a_large_iou_matrix_equals_its_parts(rows, columns, dtype):
    rng = np.random.default_rng(0)
    first, second = (
        (rng.random((count, 4)) + np.array([0, 0, 1, 1])).astype(dtype) for count in (rows, columns)
    )
    parts = [ops.box_iou(part, second) for part in np.array_split(first, 10)]
    np.testing.assert_array_equal(ops.box_iou(first, second), np.concatenate(parts))
