"""Every call of the table of contexts in JAX's transformations, with its gradients."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import tf_roi_ops as ops
from tests.contexts.calls import CALLS, KERNEL, OF_BOXES, OF_IMAGES
from tests.contexts.contexts import assert_close, results_of, with_gradients
from tests.jax_adapter.test_cases import to_jax

each = jax.tree.map


def deform_conv2d(features, offsets, mask):
    kernel = KERNEL * (1 + mask.sum() / 999)  # All images share it, so its gradient is a sum.
    return ops.deform_conv2d(features, offsets, kernel, mask=mask, padding="same")


def task_aligned(match):
    def call(boxes, scores, targets, indices):
        along = np.cumsum(np.full(boxes.shape[1], 0.2, "f"))
        return match(boxes, scores, np.stack([along, along], 1), targets, jnp.minimum(indices, 2))

    return call


# The table's few calls that compute in TensorFlow around the op, written for JAX.
IN_JAX = {
    "deform_conv2d": lambda: deform_conv2d,
    "match_task_aligned": lambda: task_aligned(ops.match_task_aligned),
    "MatchTaskAligned": lambda: task_aligned(ops.layers.MatchTaskAligned(top_k=3)),
}
TABLE = {call.name: call for call in CALLS}
# A layer calls its function, so CI leaves the functions that have one to `make release-check`.
SOME = [pytest.param(x, marks=[pytest.mark.release] * x.has_layer, id=x.name) for x in CALLS]


def made(call):
    return IN_JAX.get(call.name, call.make)()


def step_of(program):
    """As `with_gradients`: the results, and the gradients of the sum of their sines."""

    def step(inputs):
        leaves, tree = jax.tree.flatten(inputs)
        floats = {k: x for k, x in enumerate(leaves) if x.dtype == "float32"}

        def loss(floats):
            results = jax.tree.leaves(
                program(*tree.unflatten(floats.get(k, x) for k, x in enumerate(leaves)))
            )
            return sum((jnp.sin(x).sum() for x in results if x.dtype == "float32"), 0.0), results

        gradients, results = jax.grad(loss, has_aux=True)(floats)
        return results, list(gradients.values())

    return jax.jit(step)


@pytest.mark.parametrize("call", [x for x in CALLS if x.name.islower()], ids=str)
def test_a_function_gives_tensorflows_results(call):
    function = call.make()
    expected = with_gradients(lambda inputs: results_of(function, inputs), function)(call.inputs())
    assert_close(step_of(made(call))(to_jax(call.inputs())), expected)


@pytest.mark.parametrize("call", SOME)
def test_vmap_scan_cond_and_checkpoint(call):
    function, inputs = made(call), to_jax(call.inputs())

    def nested(*stacks):
        """Each input has two more axes, of one element each."""
        inner = jax.vmap(jax.checkpoint(function))

        def body(flag, own):
            return flag, jax.lax.cond(flag, inner, lambda *x: each(jnp.zeros_like, inner(*x)), *own)

        return jax.lax.scan(body, True, stacks)[1]

    found = step_of(nested)(each(lambda x: x[None, None], inputs))
    assert_close(each(lambda x: x[0, 0], found), step_of(function)(inputs))


@pytest.mark.parametrize("call", SOME)
def test_no_images(call):
    function, inputs = made(call), to_jax(call.inputs())
    shapes = [
        (0, *x.shape[1:]) if x.ndim else ()
        for x in jax.tree.leaves(jax.eval_shape(step_of(function), inputs))
    ]
    found = jax.tree.leaves(step_of(function)(each(lambda x: x[:0], inputs)))
    assert [x.shape for x in found] == shapes and all(np.isfinite(x).all() for x in found)


def split(inputs, kind):
    mesh = jax.make_mesh((2,), ("batch",), (kind,))
    return mesh, jax.device_put(inputs, NamedSharding(mesh, PartitionSpec("batch")))


def assert_stays_split(step, inputs, expected):
    compiled = step.lower(inputs).compile()
    assert "all-gather" not in compiled.as_text()
    assert_close(compiled(inputs), expected)


@pytest.mark.parametrize("call", SOME)
def test_a_batch_stays_split_over_devices(call):
    step, inputs = step_of(made(call)), to_jax(call.inputs())
    if call.name == "sample_matches":  # Its draws depend on the whole batch.
        assert_close(step(split(inputs, AxisType.Auto)[1]), step(inputs))
    else:
        assert_stays_split(step, split(inputs, AxisType.Auto)[1], step(inputs))


@pytest.mark.parametrize("name", ["roi_align", "deform_conv2d", "multiclass_nms", "IoULoss"])
def test_explicit_axes(name):
    step, inputs = step_of(made(TABLE[name])), to_jax(TABLE[name].inputs())
    (mesh, placed), expected = split(inputs, AxisType.Explicit), step(inputs)
    with jax.set_mesh(mesh):
        assert_stays_split(step, placed, expected)


def test_shard_map_with_an_argument_that_is_shared():
    inputs = to_jax([OF_BOXES["boxes"], OF_BOXES["targets"][0]])
    mesh, batch = split([], AxisType.Auto)[0], PartitionSpec("batch")
    by_hand = jax.shard_map(
        ops.box_iou, mesh=mesh, in_specs=(batch, PartitionSpec()), out_specs=batch
    )
    assert_close(step_of(by_hand)(inputs), step_of(ops.box_iou)(inputs))


TWO = OF_BOXES["boxes"][0, :2]
AS_LONG_AS_THE_BATCH = {
    "flat boxes": (
        lambda x, b: ops.roi_align(x, b, 2, batch_indices=np.int32([1, 0])),
        [OF_IMAGES["features"], TWO],
    ),
    "shared boxes": (ops.box_iou, [OF_BOXES["boxes"], TWO]),
    "one list of pairs": (
        lambda a, b: ops.box_iou(a, b, paired=True),
        [OF_BOXES["boxes"][:, :2], TWO],
    ),
    "a list in Python": (
        lambda x: ops.roi_align(x, TWO[:, None].tolist(), 2),
        [OF_IMAGES["features"]],
    ),
    "one list of rows": (lambda x: ops.take(x, np.int32([[1, 0], [0, 0]]), batch_dims=0), [TWO]),
    "one image's boxes": (lambda b: ops.nms(b, b[:, 0], 2, iou_threshold=0), [TWO]),
    "valid targets": (
        lambda x: ops.linear_assignment(x, valid=np.array([False, True])),
        [OF_BOXES["table"][..., :2]],
    ),
    "flattened": (
        lambda x, b: ops.roi_align(x, b, 2, flatten=True),
        [OF_IMAGES["features"], OF_BOXES["boxes"]],
    ),
}


@pytest.mark.parametrize("name", AS_LONG_AS_THE_BATCH)
def test_an_axis_that_is_only_as_long_as_the_batch_is_not_taken_for_it(name):
    function, inputs = AS_LONG_AS_THE_BATCH[name]
    step = step_of(function)
    assert_close(step(split(inputs, AxisType.Auto)[1]), step(inputs))
