"""What a family's fuzz.py has, and helpers for writing one.

ROUNDS                  How often each round is drawn. A round takes a Generator and
                        `run(op, inputs, attrs, output_types)`, and calls an op and its derivatives.
BACK_ENDS               The native back end and the portable one.
on_back_end(call)       A function of a back end and the call's inputs. It is false for an op that
                        is no forward op, or a call that would take too long on portable ops.
expected(call, inputs)  The outputs by the reference, or None where it cannot answer.
largest_term(call)      Optional: the largest term of the sums that make the results, to which
                        errors are relative. By default it is the largest value of a map.
"""

import numpy as np

from tf_roi_ops._core.raw_ops import from_attributes

MOST_STEPS = 1000  # Of an eager loop.

LONGEST_SIDE = 400  # Of an input, or of a box in samples. The references are slow.
MOST_BINS = 2000


def options_of(call):
    return from_attributes(call.op, call.attrs)


def has_small_maps(call, first_axis=1):
    """Whether the portable ops can loop over the pixels. `first_axis` is that of a map's height."""
    maps = [x.shape for x, _ in call.inputs if x.ndim == 4 and x.size]
    return all(shape[first_axis] * shape[first_axis + 1] <= MOST_STEPS for shape in maps)


def largest_finite(array):
    return float(np.abs(array[np.isfinite(array)], dtype=float).max(initial=0))


def is_finite(array):
    return np.isfinite(array.astype(np.float32)).all()


def is_tame(boxes):
    """The references do not clamp coordinates."""
    sizes = np.abs(boxes[~np.isnan(boxes)])
    return np.all((sizes == 0) | ((sizes > 1e-6) & (sizes < 1e9)))


def scale_of(call, family):
    if hasattr(family, "largest_term"):
        return family.largest_term(call)
    maps = [x for x, _ in call.inputs if x.ndim == 4 and x.dtype.kind != "i"]
    return max([*map(largest_finite, maps), 1])
