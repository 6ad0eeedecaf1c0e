"""Runs cases through the handlers that the package has for JAX, where there is no TensorFlow.

python -m tests.gpu_check.through_jax native|emulated
"""

import ctypes
import os
import subprocess
import sys
from functools import partial

import jax
import numpy as np

from tests.gpu_check import build
from tests.harness.check import check_all
from tests.harness.client import Harness, attr_words
from tests.ops import CASES, run_as_raw_ops

TARGET = "tf_roi_ops"
HANDLERS = "cc/kernels/adapters/jax/handlers.cc"
SHARE = 4  # One case in so many, as XLA compiles for each.


def register(gpu):
    stem = f"{build.OUT}/{gpu}/jax_handler"
    compiler = [build.CXX, *build.flags("COMMON"), "-fPIC", "-isystem", jax.ffi.include_dir()]
    subprocess.run([*compiler, "-c", HANDLERS, "-o", f"{stem}.o"], check=True)
    build.link(gpu, f"{stem}.so", "-shared", f"{stem}.o")
    handlers = ctypes.CDLL(f"{stem}.so")
    if gpu == "emulated":  # A rehearsal has no stream, so it runs the CPU's kernels.
        jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(handlers.roi_ops_on_host), "cpu")
    else:
        jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(handlers.roi_ops_on_stream), "CUDA")


def run_op(call, harness, device):
    """The CPU kernels say what shapes the results have."""
    shapes = [
        jax.ShapeDtypeStruct(x.shape, jax.numpy.dtype(dtype))
        for x, dtype in zip(harness(call), call.output_types, strict=True)
    ]
    inputs = [np.asarray(x).astype(jax.numpy.dtype(dtype)) for x, dtype in call.inputs]
    attrs = " ".join(attr_words(call.attrs))
    op = jax.jit(partial(jax.ffi.ffi_call(TARGET, shapes), op=call.op, attrs=attrs))
    outputs = op(*jax.device_put(inputs, device))
    return [np.asarray(x, np.float32 if x.dtype.name == "bfloat16" else None) for x in outputs]


def main(gpu):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Other checks share the GPU.
    jax.config.update("jax_enable_x64", True)
    device = jax.devices("cpu" if gpu == "emulated" else "cuda")[0]
    register(gpu)

    def check(case, _, harness):
        case.check(run_as_raw_ops(case, partial(run_op, harness=harness, device=device)))

    print(f"JAX {jax.__version__} on {device.device_kind}")
    # JAX itself runs out of memory on an empty array with a huge side.
    cases = [case for case in CASES[::SHARE] if case.name != "long-empty-map"]
    return check_all(cases, check, Harness([build.harness_path(gpu)]))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
