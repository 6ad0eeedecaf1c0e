"""The table of cases and of bad calls, on JAX arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops
from tests.ops import CASES, FAMILIES
from tests.support.case import Result, assert_same_bits
from tests.support.cover import graph_traits, in_tiers
from tests.support.through_tensorflow import arguments_of, outputs_of, run_case

# JAX has no ragged arrays, and runs out of memory on an empty one with a huge side.
DENSE = [x for x in CASES if "row_lengths" not in x.options and x.name != "long-empty-map"]


def to_jax(tree):
    return jax.tree.map(lambda x: jnp.asarray(np.asarray(x)), tree)


def run_in_jax(case):
    @jax.jit
    def step(inputs, upstream):
        def first(sources):
            outputs = outputs_of(case, inputs | sources)
            return outputs[0], outputs

        if not case.wrt:
            return outputs_of(case, inputs), {}
        _, backward, outputs = jax.vjp(first, {k: inputs[k] for k in case.wrt}, has_aux=True)
        return outputs, backward(upstream)[0]

    arguments = arguments_of(case)
    arrays = [np.asarray(x) for x in jax.tree.leaves(arguments)]
    # A map of int64 labels keeps its type, which JAX has only with x64.
    is_wide = case.name == "int64" or any(
        x.dtype == "float64" or (x.dtype == "int64" and np.any(x != np.int32(x))) for x in arrays
    )
    with jax.enable_x64(bool(is_wide)):
        found = step(*to_jax(arguments))
    outputs, gradients = jax.tree.map(
        lambda x: np.asarray(x, "f" if x.dtype == "bfloat16" else None), found
    )
    return Result(outputs, {name: gradients[name] for name in case.wrt})


@pytest.mark.parametrize("case", in_tiers(DENSE, graph_traits))
def test_values_and_gradients_are_tensorflows(case):
    if case.function == "deform_conv2d":  # Each compiler has its own matrix product.
        case.check(run_in_jax(case))
    else:
        assert_same_bits(run_case(case), run_in_jax(case), case)


def is_array(x):
    return isinstance(x, np.ndarray) and x.dtype.kind in "biuf"


def bad_calls():
    for family in FAMILIES:
        for function, changes in family.bad_calls.items():
            for k, (change, _, words) in enumerate(changes):
                arguments = family.good_calls[function] | change
                if not any(
                    is_array(x) and x.size == 0 and max(x.shape) > 9999
                    for x in jax.tree.leaves(change)
                ):
                    yield pytest.param(function, arguments, words, id=f"{function}-{k}")


@pytest.mark.parametrize(("function", "arguments", "words"), list(bad_calls()))
def test_bad_calls_get_the_same_words(function, arguments, words):
    with jax.enable_x64(True):
        arrays = jax.tree.map(lambda x: jnp.asarray(x) if is_array(x) else x, arguments)
        kinds = TypeError, ValueError, jax.errors.JaxRuntimeError, tf.errors.InvalidArgumentError
        with pytest.raises(kinds) as raised:
            jax.block_until_ready(getattr(tf_roi_ops, function)(**arrays))
    assert words in str(raised.value) and f"{function}: " in str(raised.value)
