"""Random calls of the op, and how to check their results."""

from contextlib import nullcontext

import numpy as np

import tf_roi_ops as ops
from tf_roi_ops._ops.layout.api import from_channels_last, to_channels_last

BACK_ENDS = nullcontext, ops.portable


def fuzz_layout(g, run):
    dtype = g.feature_type()
    run("MoveChannels", [g.tensor(g.lengths(4), dtype)], {"to_front": g.chance(0.5)}, [dtype])


ROUNDS = {fuzz_layout: 1}


def on_back_end(call):
    def move(backend, maps):
        with backend():
            return (from_channels_last if call.attrs["to_front"] else to_channels_last)(maps, True)

    return move


def expected(call, inputs):
    return [np.moveaxis(inputs[0], *((3, 1) if call.attrs["to_front"] else (1, 3)))]
