"""Gathers and arithmetic that XLA fuses, which is what a TensorFlow user has without this package.

They are written in JAX, which shares the compiler, as a GPU check does not need TensorFlow.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.timing import Passes
from benchmarks.workloads import Workload

CALLS = 4  # In one program, on different buffers, so that Python's share of the time is small.


def read(maps: jax.Array, points: jax.Array, weights: jax.Array | float) -> jax.Array:
    """Sums bilinear reads of `[N, H, W, heads, D]` at `[N, Q, heads, P, 2]`, from 0 to 1."""
    images, height, width, heads, _ = maps.shape
    size = jnp.array([width, height])
    position = points * size - 0.5
    image, head = jnp.arange(images)[:, None, None, None], jnp.arange(heads)[:, None]
    flat = maps.reshape(images, height * width, heads, -1)

    def corner(step: tuple[int, int]) -> jax.Array:
        pixel = jnp.floor(position) + jnp.array(step)
        on_map = ((pixel >= 0) & (pixel < size)).all(-1)
        nearness = 1 - jnp.abs(position - pixel)
        index = jnp.where(on_map, pixel[..., 1] * width + pixel[..., 0], 0).astype(int)
        share = nearness[..., 0] * nearness[..., 1] * on_map * weights
        return (flat[image, index, head] * share[..., None]).sum(3)

    return corner((0, 0)) + corner((0, 1)) + corner((1, 0)) + corner((1, 1))


def deformable_attention(
    features: Sequence[jax.Array], points: jax.Array, weights: jax.Array
) -> jax.Array:
    levels = (
        read(x.reshape(*x.shape[:3], points.shape[2], -1), points[:, :, :, k], weights[:, :, :, k])
        for k, x in enumerate(features)
    )
    return sum(levels, jnp.zeros(())).reshape(*points.shape[:2], -1)


def grid_sample(features: jax.Array, grid: jax.Array) -> jax.Array:
    points = (grid.reshape(len(grid), -1, 1, 1, 2) + 1) / 2
    return read(features[:, :, :, None], points, 1.0).reshape(*grid.shape[:-1], -1)


def box_iou(boxes1: jax.Array, boxes2: jax.Array) -> jax.Array:
    a, b = boxes1.T[:, :, None], boxes2.T[:, None]
    sides = [jnp.minimum(a[k + 2], b[k + 2]) - jnp.maximum(a[k], b[k]) for k in (0, 1)]
    shared = jnp.maximum(sides[0], 0) * jnp.maximum(sides[1], 0)
    areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)]
    return shared / (areas[0] + areas[1] - shared)


FORMS: dict[str, Callable[..., jax.Array]] = {
    form.__name__: form for form in (deformable_attention, grid_sample, box_iou)
}


def has_peer(work: Workload) -> bool:
    return work.function in FORMS and not work.options and work.dtype == "float32"


def milliseconds(function: Callable[..., Any], *arguments: Any) -> float:
    copies = [jax.tree.map(jnp.array, arguments) for _ in range(CALLS)]
    program = jax.jit(lambda copies: [function(*each) for each in copies])

    def measure() -> float:
        start = time.perf_counter()
        jax.block_until_ready([program(copies) for _ in range(5)])
        return (time.perf_counter() - start) * 1e3 / 5 / CALLS

    return min(measure() for _ in range(5))


def passes(work: Workload) -> Passes:
    def forward(inputs: dict[str, Any]) -> jax.Array:
        return FORMS[work.function](**inputs)

    def gradient(inputs: dict[str, Any], upstream: jax.Array) -> Any:
        return jax.vjp(forward, inputs)[1](upstream)

    upstream = jax.jit(forward)(work.inputs)
    times = milliseconds(forward, work.inputs), milliseconds(gradient, work.inputs, upstream)
    return Passes(*times, sum(times))
