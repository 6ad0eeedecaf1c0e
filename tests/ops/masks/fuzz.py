"""Random calls of the ops, and how to check their results."""

import numpy as np

from tests.fuzz.oracles import (
    LONGEST_SIDE,
    MOST_BINS,
    has_small_maps,
    is_finite,
    largest_finite,
    options_of,
)
from tests.ops.masks.cases import MASK_TYPES
from tests.ops.masks.raw_ops import paste_call
from tests.ops.masks.reference import crop_masks, paste_masks
from tests.support.inputs import real_of
from tf_roi_ops._core.raw_ops import from_attributes
from tf_roi_ops._ops.masks import native, portable

BACK_ENDS = native, portable


def fuzz_crop(g, run):
    shape, dtype = g.lengths(4), g.pick(*MASK_TYPES)
    rows = [shape[0], g.length()]
    inputs = [
        g.tensor(shape, dtype),
        g.tensor([*rows, 4], "float32", high=g.pick(12, 300)),
        g.tensor(rows, "int64", -2, shape[1]),
    ]
    run("CropMasks", inputs, {"output_size": g.size()}, ["float32"])


def fuzz_paste(g, run):
    shape, dtype = g.lengths(g.pick(2, 3, 4)), g.feature_type()
    boxes = g.tensor([*shape[:-2], 4], real_of(dtype), high=g.pick(12, 70))
    run(*paste_call(g.tensor(shape, dtype), boxes, g.lengths(2), g.pick(None, None, 0, 0.5, 4)))


ROUNDS = {fuzz_crop: 2, fuzz_paste: 2}


def on_back_end(call):
    if call.op == "CropMasks":
        is_quick = has_small_maps(call, first_axis=2)
        return is_quick and (lambda backend, *xs: backend.crop_masks(*xs, options_of(call)))
    options = from_attributes("PasteMasks", {"threshold": None} | call.attrs)
    return has_small_maps(call) and (
        lambda backend, *xs: backend.paste_masks(*xs[:2], xs[2].shape[:2], options)
    )


def expected(call, inputs):
    masks, boxes, last = inputs
    if call.op == "PasteMasks" or not is_finite(masks):  # Rounding decides pixels at a threshold.
        return None
    if call.op == "PasteMaskValues":
        return paste_masks(masks, boxes, last.shape[:2], threshold=None)[0]
    size = options_of(call).output_size
    if last.size * np.prod(size) <= MOST_BINS and largest_finite(boxes) < LONGEST_SIDE:
        return crop_masks(*inputs, size)[0]


def largest_term(call):
    return max(largest_finite(call.inputs[0].array), 1)
