"""The table of contexts under XLA on a GPU, which has compiler passes that a CPU lacks.

The fake driver skips XLA's own kernels, so it cannot decide a branch or end a loop. Those programs
are compiled and not run. A layer calls its function, so `make release-check` has those functions.
"""

import pytest
import tensorflow as tf

from tests.contexts.calls import CALLS
from tests.contexts.contexts import CONTEXTS, slices, with_gradients
from tests.gpu.fake_driver.probe import watching
from tests.support.through_tensorflow import in_mode

WITHOUT_KERNELS = {"take", "sample_matches", "rotated_to_corners", "corners_to_rotated"}


@pytest.mark.parametrize("context", CONTEXTS)
@pytest.mark.parametrize(
    "call", [pytest.param(x, id=x.name, marks=[pytest.mark.release] * x.has_layer) for x in CALLS]
)
def test_it_compiles(call, context):
    function = call.make()
    with tf.device("/CPU:0"):
        program, arguments = context(call, function)
    with tf.device("/GPU:0"):
        step = in_mode(with_gradients(program, function), "xla")
        compiled = step.experimental_get_compiler_ir(*arguments)("optimized_hlo", "/GPU:0")
        has_our_ops = call.name.lower() not in WITHOUT_KERNELS
        assert ('custom_call_target="tf_roi_ops"' in compiled) == has_our_ops
        # The fake driver skips XLA's own kernels, so a loop that they count would never end.
        has_loop = call.name.replace("_", "").lower() == "matchtaskaligned"
        if context is slices and has_our_ops and not has_loop:
            with watching() as seen:
                step(*arguments)
            assert seen.devices == {0}
