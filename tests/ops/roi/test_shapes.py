"""Shape inference keeps every static length that it can, and checks ranks."""

from functools import partial

import tensorflow as tf

import tf_roi_ops as ops
from tests.support.shapes import N, infer, int_spec


class ShapeTest(tf.test.TestCase):
    def test_regions(self):
        ragged = tf.RaggedTensorSpec([2, N, 4], tf.float32, ragged_rank=1)
        for function, depth in [
            (ops.roi_align, 12),
            (ops.roi_pool, 12),
            (ops.ps_roi_pool, 2),
            (ops.ps_roi_align, 2),
        ]:
            with self.subTest(function.__name__):
                pool = partial(function, output_size=(2, 3))
                self.assertEqual(infer(pool, [1, N, N, 12], [5, 4]), [5, 2, 3, depth])
                self.assertEqual(infer(pool, [N, N, N, 12], [N, 5]), [N, 2, 3, depth])
                self.assertEqual(infer(pool, [N, N, N, 12], [N, 9, 4]), [N, 9, 2, 3, depth])
                self.assertEqual(infer(pool, [2, N, N, 12], [N, N, 4]), [2, N, 2, 3, depth])
                self.assertEqual(infer(pool, [N, N, N, 12], ragged), [2, N, 2, 3, depth])
                self.assertEqual(infer(pool, None, [2, 9, N]), [2, 9, 2, 3, N])
                first = partial(pool, data_format="channels_first")
                self.assertEqual(infer(first, [N, 12, N, N], [2, 9, 4]), [2, 9, depth, 2, 3])

    def test_one_input_tells_what_another_leaves_open(self):
        def pool(fine, coarse, boxes, indices):
            return ops.multilevel_roi_align(
                [fine, coarse], boxes, 7, strides=[4, 8], batch_indices=indices
            )

        self.assertEqual(infer(pool, [N] * 4, [N, N, N, 8], None, int_spec(5)), [5, 7, 7, 8])

    def test_gradient_has_the_shape_of_the_features(self):
        def gradient(features, boxes):
            return tf.gradients(ops.roi_pool(features, boxes, 2), features)

        self.assertEqual(infer(gradient, [N, 8, N, 3], [N, 5]), [N, 8, N, 3])

    def test_unknown_rank_of_boxes_is_refused_as_their_form_depends_on_it(self):
        with self.assertRaisesRegex(ValueError, "boxes must have shape .* got an unknown rank"):
            infer(partial(ops.roi_align, output_size=2), [1, 4, 4, 1], None)
