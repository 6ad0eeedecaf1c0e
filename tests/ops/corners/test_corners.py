"""The way from rotated boxes to corners and back."""

import itertools
from functools import partial

import numpy as np
import pytest
import shapely
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_roi_ops as ops
from tests.support.gradients import GradientTestCase
from tests.support.inputs import INF, NAN, ROTATED_FORMATS, floats, ones
from tests.support.rotated import CW
from tests.support.through_tensorflow import in_mode

formats = pytest.mark.parametrize("box_format", ROTATED_FORMATS)


@formats
def test_there_and_back_keeps_each_box(box_format):
    rng, named = np.random.default_rng(0), {"box_format": box_format}
    quarter = np.float32(90 if "degrees" in box_format else np.pi / 2)
    angles = rng.uniform(-4, 4, (100_000, 1))
    angles[::10] = angles[::10].round()
    sizes = np.exp(rng.uniform(1, 6, (100_000, 2)))
    boxes = np.hstack([rng.uniform(0, 2000, (100_000, 2)), sizes, angles * quarter], dtype="f")
    corners = ops.rotated_to_corners(boxes, **named)
    back = ops.corners_to_rotated(
        rng.permuted(np.asarray(corners).view("f8"), axis=1).view("f"), **named
    ).numpy()
    assert np.min(ops.box_iou(boxes, back, paired=True, **named)) > 0.999
    assert np.all((back[:, 2] >= back[:, 3]) & (-quarter <= back[:, 4]) & (back[:, 4] < quarter))


def test_the_area_is_that_of_shapelys_least_rectangle():
    points = np.random.default_rng(0).uniform(0, 500, (20_000, 4, 2)).astype(np.float32)
    boxes = ops.corners_to_rotated(points.reshape(-1, 8), **CW).numpy()
    theirs = shapely.area(shapely.oriented_envelope(shapely.multipoints(points)))
    assert_allclose(boxes[:, 2] * boxes[:, 3], theirs, 1e-4)
    rectangles = shapely.polygons(ops.rotated_to_corners(boxes, **CW).numpy())
    assert shapely.distance(rectangles[:, None], shapely.points(points)).max() < 1e-3


@pytest.mark.parametrize("mode", ["eager", "xla"])
def test_odd_corners_spoil_only_their_own_box(mode):
    corners = floats(
        [
            [0] * 8,
            [3, 4] * 4,
            [0, 0, 3, 4, 6, 8, 3, 4],
            [NAN, *range(7)],
            [*range(7), INF],
            [0, 0, 4, 0, 4, 2, 4, 2],
        ]
    )
    boxes = in_mode(partial(ops.corners_to_rotated, **CW), mode)(corners).numpy()
    assert_allclose(boxes[:3], [[0] * 5, [3, 4, 0, 0, 0], [3, 4, 10, 0, 53.1301]], 1e-6)
    assert np.isnan(boxes[3:5, :2]).all()
    assert_allclose(boxes[5, 2] * boxes[5, 3], 8, 1e-6)


@pytest.mark.parametrize(
    "points",
    [
        [(0, 2), (4, 0), (8, 2), (4, 4)],
        [(0, 1), (1, 0), (2, 1), (1, 2)],
        [(0, 0), (7, 1), (3, 6), (3, 2)],
    ],
    ids=["rhombus", "square", "triangle"],
)
def test_the_order_of_the_corners_decides_no_tie(points):
    orders = floats(list(itertools.permutations(points))) * 1.1
    boxes = ops.corners_to_rotated(orders, **CW).numpy()
    assert (boxes == boxes[0]).all()
    assert_allclose(in_mode(partial(ops.corners_to_rotated, **CW), "xla")(orders), boxes, 1e-5)


def test_in_a_dataset_with_no_boxes_and_some():
    rows = tf.data.Dataset.range(3).map(lambda n: tf.ones([n, 5]))
    there_and_back = rows.map(
        lambda x: ops.corners_to_rotated(ops.rotated_to_corners(x, **CW), **CW)
    )
    assert [x.shape for x in there_and_back] == [(0, 5), (1, 5), (2, 5)]


class GradientTest(GradientTestCase):
    def test_rotated_to_corners(self):
        boxes = np.array([[3, 4, 5, 2, 0.3], [1, 2, 3, 4, 0], [1, 2, 3, 4, -100]])
        for box_format in ROTATED_FORMATS:
            self.check(partial(ops.rotated_to_corners, box_format=box_format), boxes)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (partial(ops.rotated_to_corners, ones(2, 4), **CW), r"boxes must have shape \[..., 5\]"),
        (
            partial(ops.corners_to_rotated, ones(3, 2), **CW),
            r"\[..., 4, 2\] or \[..., 8\], got \[3, 2\]",
        ),
        (
            partial(ops.corners_to_rotated, ones(8), box_format="xyxy"),
            "one of 'rotated_radians_cw'",
        ),
    ],
)
def test_bad_calls(call, words):
    with pytest.raises(ValueError, match=words):
        call()
