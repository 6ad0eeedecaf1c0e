"""Registers the kernels with JAX, and says whether its devices can run them."""

import contextlib
import ctypes
import functools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import jax
import jaxlib
import tensorflow as tf

from tf_roi_ops._core import backend, context
from tf_roi_ops._runtime import build, gpus
from tf_roi_ops._runtime.loader import PACKAGE, library

CUSTOM_CALL = "tf_roi_ops"
SHIPPED = "roi_ops-ffi{}.{}.so"  # By the version of XLA's FFI that it was built for.


@functools.cache
def leave_gpu_memory_to_jax() -> None:
    """TensorFlow only traces here, but would reserve each GPU's whole memory as it starts."""
    with contextlib.suppress(RuntimeError, ValueError):  # It has started, or has been set up.
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)


def target() -> context.Target:
    """What a call is traced for. Our kernels are registered if it has them."""
    leave_gpu_memory_to_jax()
    wanted = context.target()
    has_kernels = wanted.has_our_kernels and library is not None and _can_run_kernels()
    return replace(wanted, has_our_kernels=has_kernels, uses_tensorflow_devices=False)


@functools.cache
def _can_run_kernels() -> bool:
    devices = jax.local_devices()
    platform = devices[0].platform
    if platform == "gpu" and "cuda" in devices[0].client.platform_version.lower():
        problem = next(filter(None, (gpus.problem_on(x.local_hardware_id) for x in devices)), None)
    else:
        problem = None if platform == "cpu" else f"they have no kernels for a {platform.upper()}."
    if problem:
        backend.warn_once(f"JAX cannot run its native ones: {problem}")
        return False
    _register(with_cuda=platform == "gpu")
    return True


def _register(with_cuda: bool) -> None:
    """JAX's back ends must have started. One that meets a handler it refuses does not start."""
    for path in _libraries():
        handlers = ctypes.CDLL(str(path))
        try:
            for platform, name in [("cpu", "host"), ("CUDA", "stream")][: 1 + with_cuda]:
                handler = jax.ffi.pycapsule(getattr(handlers, f"roi_ops_on_{name}"))
                jax.ffi.register_ffi_target(CUSTOM_CALL, handler, platform)
            return
        except jax.errors.JaxRuntimeError as error:  # It is too old for this jaxlib.
            refusal = error
    raise ImportError(f"tf_roi_ops: jaxlib refuses our kernels. {build.WAY_OUT}") from refusal


def _libraries() -> Iterator[Path]:
    """The newest that a wheel has for this jaxlib or an older one, and then one built for it."""
    from tf_roi_ops._runtime import rebuild  # Here, as it imports modules that only Unix has.

    headers, name = jax.ffi.include_dir(), f"jaxlib {jaxlib.__version__}"
    text = Path(headers, "xla/ffi/api/c_api.h").read_text()
    major, minor = map(int, re.findall(r"#define XLA_FFI_API_M(?:AJ|IN)OR (\d+)", text))
    shipped = [PACKAGE / SHIPPED.format(major, older) for older in range(minor, -1, -1)]
    yield from list(filter(Path.exists, shipped))[:1]
    try:
        make = functools.partial(build.build_jax_handlers, headers)
        notice = f"building for {name}", "a few seconds"
        yield rebuild.cached(PACKAGE, name.replace(" ", ""), text, notice, make)
    except rebuild.FAILURES as error:
        problem = f"has nothing that fits {name}, and could not build it"
        raise rebuild.failure(problem, error) from error
