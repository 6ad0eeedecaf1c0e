"""Throws random shapes, attributes and hostile values at every op.

Each call goes through a sanitized harness and through TensorFlow, which must agree on whether to
refuse it, and in which words. Some also go through the emulated CUDA kernels.
"""

import argparse
import contextlib
import faulthandler
import math
import os
import random
import sys
from collections import Counter
from functools import partial

import numpy as np
import tensorflow as tf

from tests.cases.seeded import CONVENTIONS, DTYPES, IOU_MODES, real_of
from tests.harness.client import Harness, RawCall, RefusedError, Typed, attr_text
from tf_roi_ops import _raw

HOSTILE_REALS = [
    0,
    -0.0,
    -1,
    0.5,
    1e-45,
    1e-30,
    2**24,
    -(2**24),
    2**24 + 2,
    2**31,
    1e19,
    -3e38,
    math.inf,
    -math.inf,
    math.nan,
]
HOSTILE_INTEGERS = [-(2**63), -(2**31), -2, -1, 0, 16384, 16385, 2**31 - 1, 2**31, 2**63 - 1]
MOST_ELEMENTS = 20_000
CUDA_SHARE = 0.05  # The emulation is slow.


class Generator:
    def __init__(self, seed):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.choice = self.random.choice

    def chance(self, probability):
        return self.random.random() < probability

    def length(self):
        return self.choice([0, 17, 33, 70, 300]) if self.chance(0.15) else self.random.randint(1, 7)

    def lengths(self, count):
        """Of a small tensor, or of an empty one with a huge side."""
        while (
            math.prod(max(n, 1) for n in (shape := [self.length() for _ in range(count)]))
            > MOST_ELEMENTS
        ):
            pass
        if count > 1 and self.chance(0.03):
            empty, huge = self.random.sample(range(count), 2)
            shape[empty], shape[huge] = 0, self.choice([2**16, 2**31 - 1, 2**40])
        return shape

    def tensor(self, shape, dtype, low=-3, high=12):
        if math.prod(shape) > 20 * MOST_ELEMENTS:
            raise OverflowError
        if dtype.startswith("int"):
            array, hostile = (
                self.rng.integers(low, max(min(high, 2**31), low + 1), shape),
                [*HOSTILE_INTEGERS, high],
            )
        else:
            array, hostile = self.rng.uniform(low, high, shape), HOSTILE_REALS
            if self.chance(0.3):
                array = array.round() * self.choice([1, 1, 0.5, 1e3, 1e6])
        if array.size and self.chance(0.3):
            places = self.rng.integers(array.size, size=self.choice([1, 3, array.size]))
            array.flat[places] = self.rng.choice(hostile, len(places))
        return Typed(array.astype("float32" if dtype == "bfloat16" else dtype), dtype)

    def size(self):
        size = [self.random.randint(1, 4), self.choice([1, 2, 3, 9, 20])]
        return [1, 16384] if self.chance(0.003) else self.random.sample(size, 2)

    def scale(self):
        return str(self.choice([1.0, 0.5, 0.3, 1 / 16, 4.0, 2.0**-20, 2.0**20]))

    def region(self, run):
        op = self.choice(["RoiAlign", "MultilevelRoiAlign", "PsRoiAlign", "RoiPool", "PsRoiPool"])
        dtype, (images, height, width, channels), count = (
            self.choice(DTYPES),
            self.lengths(4),
            self.length(),
        )
        attrs, sizes = {"output_size": self.size()}, [(height, width)]
        if "Align" in op:
            attrs |= {"sampling_ratio": self.choice([0, 0, 1, 2, 5]), "aligned": self.chance(0.5)}
            if count * channels < 9 and max(attrs["output_size"]) < 5 and self.chance(0.3):
                attrs["sampling_ratio"] = 256
        if op == "MultilevelRoiAlign":
            sizes += [self.lengths(2) for _ in range(self.random.randint(0, 3))]
            attrs |= {
                "strides": attr_text([1.5**k for k in range(len(sizes))]),
                "canonical_size": self.scale(),
                "canonical_stride": self.scale(),
            }
        else:
            attrs["spatial_scale"] = self.scale()
            attrs |= {} if op == "RoiPool" else {"mode": self.choice(["avg", "max"])}
        if op.startswith("Ps"):
            attrs["group_size"] = [self.random.randint(1, 3), self.random.randint(1, 3)]
            channels *= math.prod(attrs["group_size"])
            attrs |= {"convention": self.choice(CONVENTIONS)} if op == "PsRoiPool" else {}
        attrs["levels"] = len(sizes)
        inputs = [self.tensor([images, *size, channels], dtype) for size in sizes]
        inputs += [
            self.tensor([count, 4], real_of(dtype)),
            self.tensor([count], "int64", -1, images),
        ]

        is_max = op == "RoiPool" or attrs.get("mode") == "max"
        pooled, argmax = run(
            op, inputs, attrs | {"return_argmax": is_max and self.chance(0.8)}, [dtype, "int32"]
        )
        upstream = self.tensor(pooled.shape, dtype)
        argmax = (
            self.tensor(argmax.shape, "int32", -1, height * width)
            if self.chance(0.5)
            else Typed(argmax, "int32")
        )
        run(op + "Grad", [*inputs, upstream, argmax], attrs, [dtype] * len(sizes))
        if is_max:
            run(op + "AtArgmax", [*inputs, argmax], attrs, [dtype])
        elif op in ("RoiAlign", "MultilevelRoiAlign"):
            run(op + "BoxGrad", [*inputs, upstream], attrs, [real_of(dtype)])

    def box_images(self, run):
        real, images, attrs = (
            self.choice(["float32", "float64"]),
            self.length(),
            {"function": "roi_align"},
        )
        counts = self.tensor([images], "int64", 0, 4)
        total = int(counts.array.clip(0, 4).sum())
        inputs = [
            self.tensor([images, 1, 1, 1], real),
            self.tensor([total, 4], real),
            counts,
            Typed(np.int64(total), "int64"),
        ]
        run(
            "IndicesFromColumn",
            [Typed(self.tensor([images, 5], real).array.round(), real)],
            attrs,
            ["int64"],
        )
        run(
            "IndicesFromCounts",
            inputs,
            attrs | {"source": self.choice(["boxes_per_image", "rows", "one_image"])},
            ["int64"],
        )

    def box_lists(self, real):
        images, first = self.lengths(2)
        return [
            self.tensor([images] * self.chance(0.5) + [count, 4], real)
            for count in (first, self.length())
        ]

    def iou(self, run):
        real, form = (
            self.choice(["float32", "float64"]),
            self.choice(["matrix", "paired", "ragged"]),
        )
        first, second = self.box_lists(real)
        starts = Typed(np.zeros(0, np.int64), "int64")
        if form == "paired":
            second = self.tensor(first.array.shape, real)
        if form == "ragged":
            first, second = (
                self.tensor([self.length(), 4], real),
                self.tensor([*self.lengths(2), 4], real),
            )
            starts = self.tensor(second.array.shape[:1], "int64", 0, len(first.array))
            starts.array[: len(starts.array) * self.chance(0.8)].sort()
        attrs = {
            "mode": self.choice(IOU_MODES),
            "offset": self.choice([0, 1]),
            "paired": form == "paired",
            "ragged": form == "ragged",
        }
        [overlaps] = run("BoxIou", [first, second, starts], attrs, [real])
        attrs["argument"] = self.choice(["boxes1", "boxes2"])
        run("BoxIouGrad", [first, second, starts, self.tensor(overlaps.shape, real)], attrs, [real])

    def matching(self, run):
        real, (low, high) = (
            self.choice(["float32", "float64"]),
            sorted(self.random.choices([0, 0.3, 0.5, 1], k=2)),
        )
        attrs = {
            "positive_threshold": str(high),
            "negative_threshold": str(low),
            "keep_best": self.chance(0.5),
        }
        run("MatchBoxes", self.box_lists(real), attrs, ["int32", real])

    def nms(self, run):
        boxes, class_aware = (
            self.box_lists(self.choice(["float32", "float64"]))[0],
            self.chance(0.5),
        )
        shape = boxes.array.shape[:-1]
        inputs = [
            boxes,
            self.tensor(shape, self.choice(["float32", "float64"])),
            self.tensor(shape if class_aware else [0], "int64"),
        ]
        attrs = {
            "max_output_size": self.length(),
            "iou_threshold": str(self.choice([0, 0.3, 1])),
            "score_threshold": str(self.choice([-math.inf, -math.inf, 0, 5, 1e300])),
            "class_aware": class_aware,
        }
        run("Nms", inputs, attrs, ["int32", "int32"])

    def max_pool(self, run):
        dtype, shape, window = self.choice(DTYPES), self.lengths(4), self.size()
        attrs = {
            "pool_size": window,
            "strides": self.size(),
            "padding": [self.random.randrange(min(n, 30)) for n in window],
            "same": self.chance(0.3),
            "ceil_mode": self.chance(0.5),
        }
        features = self.tensor(shape, dtype)
        values, _ = run("MaxPoolWithMask", [features], attrs, [dtype, "int32"])
        mask = self.tensor(values.shape, "int32", -1, shape[1] * shape[2])
        run(
            "MaxPoolWithMaskGrad",
            [features, self.tensor(values.shape, dtype), mask],
            attrs,
            [dtype],
        )
        run("MaxPoolWithMaskAtArgmax", [features, mask], attrs, [dtype])

    def unpool(self, run):
        dtype, shape, size = self.choice(DTYPES), self.lengths(4), self.lengths(2)
        mask = self.tensor(shape, "int32", -1, math.prod(size))
        run(
            "MaxUnpool",
            [self.tensor(shape, dtype), mask, self.tensor([*size, 0], "float32")],
            {},
            [dtype],
        )
        run("MaxUnpoolGrad", [self.tensor([shape[0], *size, shape[3]], dtype), mask], {}, [dtype])

    def spoil(self, call):
        """Changes one shape or one attribute of a good call."""
        inputs, attrs = list(call.inputs), dict(call.attrs)
        name = self.choice(sorted(attrs.keys() - {"levels", "function"}) or [None])
        if name is None or self.chance(0.6):
            k = self.random.randrange(len(inputs))
            shape = list(inputs[k].array.shape)
            at = self.random.randint(0, len(shape))
            shape[at : at + self.chance(0.7)] = [self.length()] * self.chance(0.8)
            inputs[k] = self.tensor(shape, inputs[k].dtype)
        elif isinstance(attrs[name], bool):
            attrs[name] = not attrs[name]
        elif isinstance(attrs[name], str):
            attrs[name] = str(self.choice([*HOSTILE_REALS, "", "max", "1,,2", "1e999"]))
        elif isinstance(attrs[name], int):
            attrs[name] = self.choice(HOSTILE_INTEGERS)
        else:
            attrs[name] = [self.choice([*HOSTILE_INTEGERS, 1, 2]), 1, 1][
                : self.choice([0, 1, 2, 2, 3])
            ]
        return call._replace(inputs=inputs, attrs=attrs)


def through_tensorflow(call):
    attrs = dict(call.attrs)
    inputs = [
        tf.constant(array.astype(tf.as_dtype(dtype).as_numpy_dtype)) for array, dtype in call.inputs
    ]
    if levels := attrs.pop("levels", 0):
        inputs[:levels] = [inputs[:levels]]
    return tf.nest.flatten(_raw.call(call.op, *inputs, **attrs))


class Runner:
    def __init__(self, harnesses):
        self.harnesses, self.accepted, self.refused, self.on_cuda = harnesses, Counter(), 0, 0

    @property
    def count(self):
        return self.accepted.total() + self.refused

    def run(self, generator, *fields):
        call = RawCall(*fields)
        if generator.chance(0.2):
            with contextlib.suppress(RefusedError):
                self.check(generator, generator.spoil(call))
        return self.check(generator, call)

    def check(self, generator, call):
        faulthandler.dump_traceback_later(120, exit=True)  # That would be a hang.
        harness = generator.choice(self.harnesses)
        harness.threads, harness.misalign = generator.choice([1, 3]), generator.chance(0.2)
        if generator.chance(CUDA_SHARE) and all(np.size(array) < 3000 for array, _ in call.inputs):
            harness.device, harness.most_blocks = "cuda", generator.choice([1, 2, 1 << 20])
            self.on_cuda += 1
            with contextlib.suppress(RefusedError):
                harness(call)
        harness.device = "cpu"
        try:
            outputs = harness(call)
        except RefusedError as refusal:
            self.refused += 1
            if "no room for an output" not in str(refusal):
                expect_refusal(call, str(refusal))
            raise
        self.accepted[call.op] += 1
        assert [x.shape for x in outputs] == [tuple(x.shape) for x in through_tensorflow(call)]
        return outputs


def expect_refusal(call, message):
    try:
        through_tensorflow(call)
    except (ValueError, tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError) as error:
        assert message in str(error), (message, str(error))
    else:
        raise AssertionError(f"TensorFlow accepted what the harness refused: {message}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    np.seterr(all="ignore")
    tf.config.set_visible_devices([], "GPU")
    # Larger outputs are skipped. Larger working memory is a fault, for inputs this small.
    settings = {
        **os.environ,
        "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=32",
    }
    with contextlib.ExitStack() as stack:
        runner = Runner(
            [
                stack.enter_context(
                    Harness([args.harness], environment=settings | {"TF_ROI_OPS_MAX_ISA": isa})
                )
                for isa in ("baseline", "avx2", "avx512")
            ]
        )
        round_number = 0
        while runner.count < args.cases:
            g = Generator(args.seed << 32 | round_number)
            family = g.choice(
                [
                    *[g.region] * 6,
                    g.box_images,
                    g.iou,
                    g.iou,
                    g.matching,
                    g.nms,
                    g.max_pool,
                    g.unpool,
                ]
            )
            try:
                with contextlib.suppress(RefusedError, OverflowError):
                    family(partial(runner.run, g))
            except BaseException:
                print(f"Failed in round {round_number} of seed {args.seed}", file=sys.stderr)
                raise
            round_number += 1
            if round_number % 2000 == 0:
                print(f"{runner.count} of {args.cases} cases", file=sys.stderr)
    faulthandler.cancel_dump_traceback_later()
    print(
        f"{runner.count} cases without a fault. {runner.refused} were refused, {runner.on_cuda} also ran on emulated CUDA, "
        f"and each of {len(runner.accepted)} ops accepted at least {min(runner.accepted.values())}."
    )


if __name__ == "__main__":
    main()
