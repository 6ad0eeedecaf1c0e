"""Random calls of the op, and how to check their results."""

from tests.ops.assignment.reference import linear_assignment
from tf_roi_ops._ops.assignment import native, portable

BACK_ENDS = native, portable


def fuzz(g, run):
    shape = g.lengths(g.pick(2, 3, 3, 4))
    # An empty list of costs can still ask for a huge result.
    g.tensor(shape[:-1], "bool")
    inputs = [g.tensor(shape, g.box_type()), g.tensor([*shape[:-2], shape[-1]], "bool")]
    run("LinearAssignment", inputs, {}, ["int32"] * 2)


ROUNDS = {fuzz: 2}


def on_back_end(call):
    is_quick = min(call.inputs[0].array.shape[-2:]) <= 17
    return is_quick and (lambda backend, *xs: backend.linear_assignment(*xs))


def expected(call, inputs):
    return linear_assignment(*inputs)[0]


def largest_term(call):
    return 1  # The results are integers.
