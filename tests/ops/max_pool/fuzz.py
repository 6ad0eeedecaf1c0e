"""Random calls of the ops, and how to check their results."""

import dataclasses
import math

from tests.fuzz.oracles import has_small_maps, options_of
from tests.ops.max_pool.reference import max_pool_with_mask, max_unpool
from tf_roi_ops._ops.max_pool import native, portable

BACK_ENDS = native, portable


def fuzz_pool(g, run):
    dtype, shape, window = g.feature_type(), g.lengths(4), g.size()
    attrs = {
        "pool_size": window,
        "strides": g.size(),
        "padding": [g.random.randrange(min(n, 30)) for n in window],
        "same": g.chance(0.3),
        "ceil_mode": g.chance(0.5),
    }
    features = g.tensor(shape, dtype)
    values, _ = run("MaxPoolWithMask", [features], attrs, [dtype, "int32"])
    mask = g.tensor(values.shape, "int32", -1, shape[1] * shape[2])
    run("MaxPoolWithMaskGrad", [features, g.tensor(values.shape, dtype), mask], attrs, [dtype])
    run("MaxPoolWithMaskAtArgmax", [features, mask], attrs, [dtype])


def fuzz_unpool(g, run):
    dtype, shape, size = g.feature_type(), g.lengths(4), g.lengths(2)
    mask = g.tensor(shape, "int32", -1, math.prod(size))
    run("MaxUnpool", [g.tensor(shape, dtype), mask, g.tensor([*size, 0], "float32")], {}, [dtype])
    run("MaxUnpoolGrad", [g.tensor([shape[0], *size, shape[3]], dtype), mask], {}, [dtype])


ROUNDS = {fuzz_pool: 2, fuzz_unpool: 2}


def on_back_end(call):
    if call.op == "MaxUnpool" and has_small_maps(call):
        return lambda backend, *xs: backend.max_unpool(*xs[:2], xs[2].shape[:2])
    if call.op == "MaxPoolWithMask" and has_small_maps(call):
        return lambda backend, features: backend.max_pool_with_mask(features, options_of(call))


def expected(call, inputs):
    if call.op == "MaxUnpool":
        return max_unpool(*inputs[:2], inputs[2].shape[:2])[0]
    if call.op == "MaxPoolWithMask" and inputs[0].size:
        given = dataclasses.asdict(options_of(call))
        given["padding"] = "same" if given.pop("same") else given["padding"]
        return max_pool_with_mask(*inputs, **given)[0]
