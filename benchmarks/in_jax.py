"""Times attention and assignment under `jax.jit` on a CPU, beside plain JAX and optax.

python -m benchmarks.in_jax
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

import tf_roi_ops
from benchmarks.timing import milliseconds
from benchmarks.workloads import WORKLOADS


def by_gathers(features: list[jax.Array], points: jax.Array, weights: jax.Array) -> jax.Array:
    """One gather of rows for each corner of each point, which a CPU fuses into one loop."""
    images, queries, heads, _, count, _ = points.shape
    image, head = jnp.arange(images)[:, None, None, None], jnp.arange(heads)[:, None]
    total = jnp.zeros(())
    for level, maps in enumerate(features):
        height, width = maps.shape[1:3]
        table, size = maps.reshape(images * height * width * heads, -1), jnp.array([width, height])
        position = points[:, :, :, level] * size - 0.5
        for step in ((0, 0), (0, 1), (1, 0), (1, 1)):
            pixel = jnp.floor(position) + jnp.array(step)
            nearness = (1 - jnp.abs(position - pixel)) * ((pixel >= 0) & (pixel < size))
            share = nearness[..., 0] * nearness[..., 1] * weights[:, :, :, level]
            x, y = (pixel[..., k].astype(int) for k in (0, 1))
            rows = ((image * height + y) * width + x) * heads + head
            for k in range(count):
                total += jnp.take(table, rows[..., k], 0, mode="clip") * share[..., k, None]
    return total.reshape(images, queries, -1)


def compare(name: str, ours: Callable[..., Any], theirs: Callable[..., Any], inputs: Any) -> None:
    inputs = jax.device_put(inputs)

    def time_of(program: Callable[..., Any]) -> float:
        return milliseconds(lambda: jax.block_until_ready(program(inputs)))

    programs = jax.jit(ours), jax.jit(theirs)
    own, other = np.min([list(map(time_of, programs)) for _ in range(3)], 0)
    print(f"| {name} | {own:.2f} | {other:.2f} | {other / own:.1f}x |")


def main() -> None:
    print("| Workload | Ours, ms | Peer, ms | Ratio |\n| --- | ---: | ---: | ---: |")
    ways: list[Any] = [tf_roi_ops.deformable_attention, by_gathers]
    for name in ("attend_encoder", "attend_decoder"):
        ours, theirs = (lambda x, way=way: way(**x) for way in ways)
        inputs = jax.device_put(WORKLOADS[name]().inputs)
        np.testing.assert_allclose(ours(inputs), jax.jit(theirs)(inputs), atol=1e-3)
        compare(f"`{name}`, forward", ours, theirs, inputs)
        ours, theirs = (jax.grad(lambda x, way=way: (way(**x) ** 2).sum()) for way in ways)
        compare(f"`{name}`, train", ours, theirs, inputs)
    costs = np.random.default_rng(0).random((56, 300, 50), np.float32)
    hungarian = jax.vmap(optax.assignment.hungarian_algorithm)
    compare("56 assignments of 300 x 50", tf_roi_ops.linear_assignment, hungarian, costs)


if __name__ == "__main__":
    main()
