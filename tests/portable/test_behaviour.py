"""Tests of the compiled ops that the portable ops pass too."""

import pytest

import tf_roi_ops
from tests.integration import test_control_flow
from tests.ops.iou import test_gradients as iou
from tests.ops.max_pool import test_max_pool as max_pool
from tests.ops.roi import test_gradients as roi
from tests.ops.roi import test_large, test_shapes
from tests.ops.sampling import test_sampling
from tests.support.gradients import GradientTestCase


@pytest.fixture(autouse=True)
def _portable_ops():
    with tf_roi_ops.portable():
        yield


class PortableTest(GradientTestCase):
    test_second_order = roi.GradientTest.test_second_order
    test_third_order = roi.GradientTest.test_third_order
    test_penalty = roi.GradientTest.test_gradient_penalty_through_a_function
    test_forward_mode = roi.GradientTest.test_forward_mode_in_the_boxes
    test_diverged = roi.GradientTest.test_a_diverged_box_has_no_second_derivative_either
    test_roi_shapes = test_shapes.ShapeTest.test_regions
    test_second_order_of_max_pool = max_pool.GradientTest.test_second_order
    test_third_order_of_max_pool = max_pool.GradientTest.test_third_order
    test_second_order_in_boxes = roi.GradientTest.test_second_derivative_by_boxes
    test_second_order_of_iou = iou.GradientTest.test_second_derivative_by_boxes
    test_forward_mode_of_iou = iou.GradientTest.test_forward_mode


def test_a_number_of_boxes_that_depends_on_the_data():
    test_control_flow.test_padding_rows_of_a_dynamic_number_of_boxes_change_nothing(3)


test_long_bins = test_large.test_the_mean_of_a_large_bin_does_not_drift
test_many_boxes = test_large.test_many_boxes_on_one_pixel
test_many_points = test_sampling.test_many_points_on_one_pixel
test_while_loop = test_control_flow.test_while_loop_and_its_gradient
