"""Large results are safe in the blocks that the ops reuse where oneDNN is off."""

import pytest


@pytest.mark.slow
def test_blocks_are_reused_but_never_shared_and_are_given_back(run_python):
    script = """if True:
        import tensorflow as tf, tf_roi_ops

        def megabytes():
            return int(open("/proc/self/statm").read().split()[1]) / 256

        def pool(value, boxes):
            features = tf.fill([1, 1, 1, 1024], float(value))
            return tf_roi_ops.roi_pool(features, tf.zeros([boxes, 4]), 1)

        pool(0, 1)
        before = megabytes()
        pool(1, 9000)  # Its 36 MB are kept, and the next result needs no more.
        kept = megabytes()
        again = pool(2, 9000)
        assert kept - before > 30 and megabytes() - kept < 5
        del again
        for _ in range(3):
            held = [pool(k, 9000 + 100 * k) for k in range(20)]  # 800 MB.
            assert all(tf.reduce_min(x) == k == tf.reduce_max(x) for k, x in enumerate(held))
            del held
        print(megabytes() - before)
    """
    assert float(run_python("-c", script, TF_ENABLE_ONEDNN_OPTS="0").stdout) < 128 + 50


@pytest.mark.slow
def test_a_scoped_allocator_gets_a_reused_block_after_it_is_written(run_python):
    """It joins the inputs of collective reductions in one buffer, to which TensorFlow copies."""
    script = """if True:
        import numpy as np, tensorflow.compat.v1 as tf, tf_roi_ops
        from tensorflow.python.ops.collective_ops import all_reduce

        config = tf.ConfigProto(device_count={"CPU": 2})
        rewrites = config.graph_options.rewrite_options
        rewrites.scoped_allocator_optimization = rewrites.ON
        rewrites.scoped_allocator_opts.enable_op.append("CollectiveReduce")
        with tf.Session(config=config) as session:
            value, sums = tf.placeholder(tf.float32, []), []
            for device in (0, 1):
                with tf.device(f"CPU:{device}"):
                    for key in (1, 2):
                        features = tf.fill([1, 1, 1, 1024], value * key)
                        pooled = tf_roi_ops.roi_pool(features, tf.zeros([1100, 4]), 1)
                        sums.append(tf.identity(all_reduce(pooled, 2, 1, key, "Add", "Id")))
            for x in (1, 5):
                print(*(np.unique(total) for total in session.run(sums, {value: x})))
    """
    printed = run_python("-c", script, TF_ENABLE_ONEDNN_OPTS="0").stdout
    assert printed == "[2.] [4.] [2.] [4.]\n[10.] [20.] [10.] [20.]\n"


@pytest.mark.slow
def test_no_exception_has_to_cross_from_the_adapters_allocator(run_python):
    """It could not where each library has its own unwinder. These words come from the kernels'."""
    printed = run_python("-m", "tests.install.out_of_memory").stdout
    assert "roi_align: could not allocate" in printed
