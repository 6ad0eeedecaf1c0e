"""Makes a JAX function of a TensorFlow one, with gradients of any order and `vmap`."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import tensorflow as tf
from jax.custom_derivatives import SymbolicZero
from jax.experimental import jax2tf

from tf_roi_ops._core import context
from tf_roi_ops._jax import sharding


@dataclass(frozen=True)
class Program:
    """A function from tensors to a tree of them. Equal programs share their traces."""

    key: Hashable
    target: context.Target
    batch: sharding.Batch | None
    function: Callable[..., Any] = field(compare=False)

    def __call__(self, *tensors: tf.Tensor) -> Any:
        with context.requesting(self.target):
            return self.function(*tensors)

    def gradient(self, count: int, wanted: tuple[int, ...], given: tuple[int, ...]) -> "Program":
        """The program from `count` inputs, and the upstream gradients of the `given` results, to
        the gradients of the `wanted` inputs. XLA removes what it repeats of this one in vain."""

        def function(*tensors: tf.Tensor) -> list[tf.Tensor]:
            sources = [tensors[k] for k in wanted]
            with tf.GradientTape() as tape:
                tape.watch(sources)
                results = jax.tree.leaves(self.function(*tensors[:count]))
            found = tape.gradient([results[k] for k in given], sources, list(tensors[count:]))
            return [
                tf.zeros_like(x) if g is None else tf.reshape(g, x.shape)
                for g, x in zip(found, sources, strict=True)
            ]

        batch = self.batch and self.batch.of_gradient(wanted, given)
        return Program((self.key, wanted, given), self.target, batch, function)


def run(program: Program, arrays: Sequence[jax.Array]) -> Any:
    symbols = [n for x in arrays for n in x.shape if jax.export.is_symbolic_dim(n)]
    if symbols:
        return _with_unknown_lengths(program, arrays, symbols[0])
    return _compiled(program)(*arrays)


@functools.lru_cache(256)
def _compiled(program: Program) -> Callable[..., Any]:
    whole = jax2tf.call_tf(program, has_side_effects=False)
    forward = jax.custom_batching.sequential_vmap(sharding.by_the_compiler(whole, program.batch))

    @jax.custom_vjp
    def call(*arrays: jax.Array) -> Any:
        return sharding.varying_like(forward(*arrays), arrays)

    def forward_rule(*primals: Any) -> tuple[Any, Any]:
        arrays = [x.value for x in primals]
        # Which inputs need a gradient goes into the tree's structure, where it stays static.
        wanted = {k: None for k, x in enumerate(primals) if x.perturbed and _is_float(x.value)}
        return call(*arrays), (arrays, wanted)

    def backward_rule(saved: Any, upstream: Any) -> tuple[jax.Array | None, ...]:
        (arrays, wanted), found = saved, {}
        leaves = enumerate(jax.tree.leaves(upstream))
        given = {k: x for k, x in leaves if not isinstance(x, SymbolicZero) and _is_float(x)}
        if wanted and given:
            gradient = program.gradient(len(arrays), tuple(wanted), tuple(given))
            found = dict(zip(wanted, run(gradient, [*arrays, *given.values()]), strict=True))
        return tuple(map(found.get, range(len(arrays))))

    call.defvjp(forward_rule, backward_rule, symbolic_zeros=True)

    def tf_roi_ops(*arrays: jax.Array) -> Any:  # The name shows in JAX's programs and profiles.
        return sharding.by_their_types(call, program.batch, arrays)

    return jax.jit(tf_roi_ops)


def _is_float(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.floating))


def _with_unknown_lengths(program: Program, arrays: Sequence[jax.Array], symbol: Any) -> Any:
    """Gives Keras the results' shapes as it builds a model, with its symbol for unknown lengths."""
    specs = [
        tf.TensorSpec([n if isinstance(n, int) else None for n in x.shape], x.dtype) for x in arrays
    ]
    results = tf.function(program, autograph=False).get_concrete_function(*specs).structured_outputs

    def described(x: tf.Tensor) -> jax.ShapeDtypeStruct:
        shape = [symbol if n is None else n for n in x.shape]
        return jax.ShapeDtypeStruct(shape, x.dtype.as_numpy_dtype)

    return jax2tf.call_tf(program, output_shape_dtype=jax.tree.map(described, results))(*arrays)
