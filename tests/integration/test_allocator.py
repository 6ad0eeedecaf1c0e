"""Large results are safe in the blocks that the ops reuse where oneDNN is off."""

import pytest


@pytest.mark.slow
def test_reused_blocks_are_never_shared_and_are_given_back(run_python):
    script = """if True:
        import tensorflow as tf, tf_roi_ops

        def megabytes():
            return int(open("/proc/self/statm").read().split()[1]) / 256

        def pool(value, boxes):
            features = tf.fill([1, 1, 1, 1024], float(value))
            return tf_roi_ops.roi_pool(features, tf.zeros([boxes, 4]), 1)

        pool(0, 1)
        before = megabytes()
        for _ in range(3):
            held = [pool(k, 9000 + 100 * k) for k in range(20)]  # 800 MB.
            assert all(tf.reduce_min(x) == k == tf.reduce_max(x) for k, x in enumerate(held))
            del held
        print(megabytes() - before)
    """
    assert float(run_python("-c", script, TF_ENABLE_ONEDNN_OPTS="0").stdout) < 128 + 50
