"""AutoGraph converts a user's function, and none of ours."""

from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.autograph.impl import api

import tf_roi_ops
from tests.ops import FAMILY_OF
from tests.support.models import every_layer, sample_inputs

BOXES = np.float32([[[0, 0, 2, 2], [1, 0, 3, 2]]])


def converted_modules(function):
    with mock.patch.object(api, "_convert_actual", wraps=api._convert_actual) as convert:
        tf.function(function).get_concrete_function()
    return {call.args[0].__module__ for call in convert.call_args_list}


@pytest.mark.parametrize("name", FAMILY_OF)
def test_functions(name):
    function, arguments = getattr(tf_roi_ops, name), FAMILY_OF[name].good_calls[name]
    assert converted_modules(lambda: function(**arguments)) == {__name__}


def test_helpers_on_portable_ops():
    def step():
        with tf_roi_ops.portable():
            indices = tf_roi_ops.match_boxes(BOXES, BOXES).indices
            return tf_roi_ops.take(BOXES, tf_roi_ops.sample_matches(indices, 2, seed=[0, 1]))

    assert converted_modules(step) == {__name__}


def test_layers_and_losses():
    model, layer = every_layer(), tf_roi_ops.layers.BoxIoU()
    inputs, loss = sample_inputs(), tf_roi_ops.losses.IoULoss()

    def step():
        return model(inputs), layer(BOXES, BOXES), loss(BOXES, BOXES)

    assert converted_modules(step) == {__name__}
