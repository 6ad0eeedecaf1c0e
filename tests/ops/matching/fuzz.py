"""Random calls of the ops, and how to check their results."""

import contextlib
import dataclasses

import numpy as np

import tf_roi_ops
from tests.fuzz.oracles import is_tame, options_of
from tests.ops.matching.reference import match_boxes
from tests.ops.matching.task_aligned import assert_sound
from tf_roi_ops._ops.matching import native, portable

BACK_ENDS = native, portable


def fuzz(g, run):
    real = g.box_type()
    low, high = sorted(g.pick("0", "0.3", "0.5", "1") for _ in range(2))
    attrs = {"positive_threshold": high, "negative_threshold": low, "keep_best": g.chance(0.5)}
    attrs["box_format"], numbers = g.box_format()
    run("MatchBoxes", g.box_lists(real, numbers), attrs, ["int32", real])


def fuzz_task_aligned(g, run):
    """It has no kernel of its own, so this calls the function, on either back end."""
    real, (box_format, numbers) = g.box_type(), g.box_format()
    images, anchors, count, kinds = g.pick(0, 1, 2), g.length(), g.length(), g.pick(1, 3)
    shapes = [images, anchors, numbers], [anchors, 2], [images, count, numbers]
    boxes, points, targets = (g.tensor(shape, real).array for shape in shapes)
    scores = g.rng.choice([0, 1e-30, 0.2, 0.7, 1, np.nan], [images, anchors, kinds]).astype(real)
    classes = g.rng.integers(-1, kinds, [images, count])
    options = {"top_k": g.pick(1, 10, 1024), "min_size": g.pick(0, 8), "box_format": box_format}
    options |= {"alpha": g.pick(0, 0.5, 64), "beta": g.pick(0, 6, 64)}
    with tf_roi_ops.portable() if g.chance(0.2) else contextlib.nullcontext():
        found = tf_roi_ops.match_task_aligned(boxes, scores, points, targets, classes, **options)
    assert_sound(found, classes)


ROUNDS = {fuzz: 2, fuzz_task_aligned: 0.3}


def on_back_end(call):
    return lambda backend, *xs: backend.match_boxes(*xs, options_of(call))


def expected(call, inputs):
    options = options_of(call)
    # The last bit of a rotated IoU may turn a decision, so only the other back end checks those.
    if not options.is_rotated and all(map(is_tame, inputs)):
        return match_boxes(*inputs, **dataclasses.asdict(options))[0]
