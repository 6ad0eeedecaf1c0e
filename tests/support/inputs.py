"""Arrays that cases are made of."""

import numpy as np

from tests.support.case import rounded

NAN, INF = np.nan, np.inf
DTYPES = ("float32", "float16", "float64", "bfloat16")
ROTATED_FORMATS = [
    f"rotated_{unit}_{way}" for unit in ("radians", "degrees") for way in ("cw", "ccw")
]
# Each leaves another tail of a CPU vector, or does or does not fill a GPU thread's 16 bytes.
CHANNELS = (1, 3, 8, 10, 24, 79, 136)
# In rising order. Every device takes these numbers for 0.
SUBNORMALS = {
    "float32": np.float32([-1e-40, 0, 1e-40, 2e-40]),
    "float64": np.float64([-1e-310, 0, 1e-310, 2e-310]),
}


def flushed(array):
    """With 0 for each subnormal number, as the kernels read it."""
    if array.dtype.kind != "f" or array.dtype == np.float16:
        return array
    return np.where(np.abs(array) < np.finfo(array.dtype).tiny, 0, array)


def floats(values, shape=None):
    return np.array(values, np.float32).reshape(shape or np.shape(values))


def ints(values, shape=None):
    return floats(values, shape).astype(np.int32)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


MAP, BOXES = ones(1, 4, 5, 6), ones(2, 4)


def real_of(dtype):
    return "float64" if dtype == "float64" else "float32"


def random_boxes(rng, shape, extent, dtype="float32"):
    """Mostly within `extent`. Some hang over its edges, some are tiny, and some are inverted."""
    near = rng.uniform(-0.15, 0.95, (*shape, 2)) * extent
    size = (
        rng.uniform(0, 1, (*shape, 2))
        * rng.choice([0.03, 0.4, 0.7, 1.1, -0.2], (*shape, 1))
        * extent
    )
    return np.concatenate([near, near + size], -1).astype(real_of(dtype))


def rotated_boxes(rng, shape, extent, box_format, dtype="float32"):
    near, far = np.split(random_boxes(rng, shape, extent, "float64"), 2, -1)
    angle = rng.uniform(-1, 1, (*shape, 1)) * (400 if "degrees" in box_format else 7)
    return np.concatenate([(near + far) / 2, far - near, angle], -1).astype(real_of(dtype))


def random_map(rng, shape, dtype, ties=False):
    return rounded(rng.integers(-3, 3, shape) if ties else rng.standard_normal(shape), dtype)
