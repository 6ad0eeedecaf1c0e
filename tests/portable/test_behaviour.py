"""Tests of the compiled ops that the stock ops pass too."""

import pytest
import tensorflow as tf

import tf_roi_ops
from tests import test_control_flow, test_gradients, test_long_sums, test_shapes


@pytest.fixture(autouse=True)
def _stock_ops():
    with tf_roi_ops.portable():
        yield


class StockTest(tf.test.TestCase):
    check = test_gradients.GradientTest.check
    test_second_order = test_gradients.GradientTest.test_gradient_of_the_gradient
    test_third_order = test_gradients.GradientTest.test_third_order
    test_penalty = test_gradients.GradientTest.test_gradient_penalty_through_a_function
    test_refusal = test_gradients.GradientTest.test_second_derivative_by_boxes_is_refused
    test_forward_mode = test_gradients.GradientTest.test_forward_mode_in_the_boxes
    test_diverged = test_gradients.GradientTest.test_a_diverged_box_has_no_second_derivative_either
    test_region_shapes = test_shapes.ShapeTest.test_regions


def test_a_number_of_boxes_that_depends_on_the_data():
    test_control_flow.test_padding_rows_of_a_dynamic_number_of_boxes_change_nothing(3)


test_long_bins = test_long_sums.test_the_mean_of_a_large_bin_does_not_drift
test_many_points = test_long_sums.test_many_points_on_one_pixel
test_many_boxes = test_long_sums.test_many_boxes_on_one_pixel
test_while_loop = test_control_flow.test_while_loop_and_its_gradient
