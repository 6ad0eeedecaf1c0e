"""Throws random shapes, attributes and hostile values at every op.

Each call goes through a sanitized harness and through TensorFlow, which must agree on whether to
refuse it, and in which words. All but the largest also go through the emulated CUDA kernels. Some
forward ops go through the portable back end, whose values and gradients must be those of the native
one. Results are also held against the float64 references, wherever those can answer.
"""

import argparse
import contextlib
import faulthandler
import itertools
import os
import sys
from collections import Counter
from functools import partial

import numpy as np
import tensorflow as tf

from tests.fuzz import layers, portable, reference
from tests.fuzz.generator import Generator, TooLargeError
from tests.harness.client import Harness, RawCall, RefusedError
from tests.ops import modules_named
from tests.support.through_raw_ops import run_op

# Each round, with the fuzz.py that checks its calls, and how often it is drawn.
ROUNDS = {
    (play, family): weight
    for family in modules_named("fuzz")
    for play, weight in family.ROUNDS.items()
}
ROUNDS[layers.fuzz_long_sums, None] = 0.2
HANG_SECONDS = 120
# Larger outputs are skipped. Larger working memory is a fault, for inputs this small.
ASAN_OPTIONS = "allocator_may_return_null=1:max_allocation_size_mb=32"


def expect_refusal(call, message):
    try:
        run_op(call)
    except (ValueError, tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError) as error:
        assert message in str(error), (message, str(error))
    else:
        raise AssertionError(f"TensorFlow accepted what the harness refused: {message}")


class Fuzzer:
    def __init__(self, harnesses, portable_share):
        self.portable_share = portable_share
        self.harnesses, self.accepted, self.refused, self.on_cuda = harnesses, Counter(), 0, 0
        self.on_portable_ops = self.by_reference = 0

    @property
    def count(self):
        return self.accepted.total() + self.refused

    def play_round(self, g):
        [(play, family)] = g.random.choices(list(ROUNDS), ROUNDS.values())
        with contextlib.suppress(RefusedError, TooLargeError):
            play(g, partial(self.run, g, family))

    def run(self, g, family, *fields):
        call = RawCall(*fields)
        if g.chance(0.2):
            with contextlib.suppress(RefusedError):
                self.check(g, family, g.spoil(call))
        return self.check(g, family, call)

    def check(self, g, family, call):
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        harness = g.pick(*self.harnesses)
        harness.threads, harness.misalign = g.pick(1, 3), g.chance(0.2)
        on_cuda = []
        if all(array.size < 3000 for array, _ in call.inputs):
            harness.device, harness.most_blocks = "cuda", g.pick(1, 2, 1 << 20)
            self.on_cuda += 1
            with contextlib.suppress(RefusedError):
                on_cuda.append(harness(call))
        harness.device = "cpu"
        try:
            outputs = harness(call)
        except RefusedError as refusal:
            self.refused += 1
            if "no room for an output" not in str(refusal):
                expect_refusal(call, str(refusal))
            raise
        self.accepted[call.op] += 1
        assert [x.shape for x in outputs] == [x.shape for x in run_op(call)]
        if g.chance(self.portable_share):
            self.on_portable_ops += portable.compare(family, call)
        self.by_reference += reference.compare(family, call, [outputs, *on_cuda])
        return outputs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--portable-share", type=float, default=0.1, help="portable ops are slow")
    parser.add_argument("--first-round", type=int, default=0, help="to go straight to a failure")
    args = parser.parse_args()
    np.seterr(all="ignore")
    tf.config.set_visible_devices([], "GPU")
    with contextlib.ExitStack() as stack:
        fuzzer = Fuzzer([], args.portable_share)
        for isa in ("baseline", "avx2", "avx512"):
            environment = {**os.environ, "ASAN_OPTIONS": ASAN_OPTIONS, "TF_ROI_OPS_MAX_ISA": isa}
            harness = Harness([args.harness], environment=environment)
            fuzzer.harnesses.append(stack.enter_context(harness))
        for number in itertools.count(args.first_round):
            try:
                fuzzer.play_round(Generator(args.seed << 32 | number))
            except BaseException:
                print(f"Failed in round {number} of seed {args.seed}", file=sys.stderr)
                raise
            if fuzzer.count >= args.cases:
                break
            if number % 2000 == 0:
                print(f"{fuzzer.count} of {args.cases} cases", file=sys.stderr)
    faulthandler.cancel_dump_traceback_later()
    least = min(fuzzer.accepted.values(), default=0)
    print(
        f"{fuzzer.count} cases without a fault. {fuzzer.refused} were refused, "
        f"{fuzzer.on_cuda} also ran on emulated CUDA, and {fuzzer.on_portable_ops} on portable "
        f"ops. {fuzzer.by_reference} were checked against a reference. Each of "
        f"{len(fuzzer.accepted)} ops accepted at least {least}."
    )


if __name__ == "__main__":
    main()
