"""Random calls of the ops, and how to check their results."""

import dataclasses

from tests.fuzz.oracles import is_tame, options_of
from tests.ops.matching.reference import match_boxes
from tf_roi_ops._ops.matching import native, portable

BACK_ENDS = native, portable


def fuzz(g, run):
    real = g.box_type()
    low, high = sorted(g.pick("0", "0.3", "0.5", "1") for _ in range(2))
    attrs = {"positive_threshold": high, "negative_threshold": low, "keep_best": g.chance(0.5)}
    attrs["box_format"], numbers = g.box_format()
    run("MatchBoxes", g.box_lists(real, numbers), attrs, ["int32", real])


ROUNDS = {fuzz: 2}


def on_back_end(call):
    return lambda backend, *xs: backend.match_boxes(*xs, options_of(call))


def expected(call, inputs):
    options = options_of(call)
    # The last bit of a rotated IoU may turn a decision, so only the other back end checks those.
    if not options.is_rotated and all(map(is_tame, inputs)):
        return match_boxes(*inputs, **dataclasses.asdict(options))[0]
