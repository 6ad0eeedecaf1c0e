"""Keeps a batch that is split over devices split.

XLA cannot see into a custom call, and would gather its inputs onto every device. JAX has three ways
to split arrays: by the compiler's choice, by their types, and by hand in `shard_map`.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import NamedSharding, PartitionSpec

NEVER = math.inf
ROI: dict[str, float] = {"boxes": 3}
# The rank that an argument needs for its call to have a batch. Flat boxes name any image.
HAS_A_BATCH_FROM: dict[str, dict[str, float]] = {
    **dict.fromkeys(["roialign", "multilevelroialign", "roipool", "psroialign", "psroipool"], ROI),
    **dict.fromkeys(["nms", "pastemasks"], ROI),
    "multiclassnms": {"scores": 3},
    "linearassignment": {"costs": 3},
    "take": {"indices": 2},
    "iouloss": {"y_true": 2},
    "samplematches": {"indices": NEVER},  # Its draws depend on an image's place in the whole batch.
    "rotatedtocorners": {"boxes": 2},
    "cornerstorotated": {"corners": 3},
}
# The rank below which all images share an argument. For those not listed it is 1.
IS_SHARED_BELOW: dict[str, dict[str, float]] = {
    "boxiou": {"boxes1": 3, "boxes2": 3},
    "matchboxes": {"boxes": 3, "targets": 3, "valid": 2},
    "matchtaskaligned": {"points": NEVER},
    "deformconv2d": {"kernel": NEVER},
}


class Batch(NamedTuple):
    """Which inputs and results have the batch as their first axis. The other results are sums."""

    inputs: tuple[bool, ...]
    results: tuple[bool, ...] | None = None  # By default, all.

    def has_result(self, k: int) -> bool:
        return self.results is None or self.results[k]

    def of_gradient(self, wanted: Sequence[int], given: Sequence[int]) -> "Batch":
        return Batch(
            (*self.inputs, *map(self.has_result, given)), tuple(self.inputs[k] for k in wanted)
        )


def batch_of(name: str, owners: Sequence[tuple[str, Any]], options: dict[str, Any]) -> Batch | None:
    """`owners` has each array of a call, with the argument that it is, or is a part or a mask of.

    `name` is that of a function or of its layer.
    """
    name = name.replace("_", "").lower()
    ranks = {argument: x.ndim for argument, x in reversed(owners)}  # A mask follows its array.
    least = IS_SHARED_BELOW.get(name, {})
    if name == "boxiou" and options.get("paired"):  # Axes broadcast from the right.
        least = dict.fromkeys(ranks, max(2, *ranks.values()))
    if name == "linearassignment":
        least = {"valid": ranks.get("costs", 0) - 1}
    if name == "iouloss":  # One weight for all would be a result with no batch.
        least = {"weights": 0}
    inputs = tuple(ranks[argument] >= least.get(argument, 1) for argument, _ in owners)
    lengths = {x.shape[:1] for (_, x), has in zip(owners, inputs, strict=True) if has}
    is_known = all(ranks.get(k, 0) >= rank for k, rank in HAS_A_BATCH_FROM.get(name, {}).items())
    # A Python list of boxes is a constant of the whole batch.
    is_known &= not options["has_constants"] and options.get("batch_dims") != 0
    return Batch(inputs) if is_known and len(lengths) == 1 else None


def by_the_compiler(whole: Callable[..., Any], batch: Batch | None) -> Callable[..., Any]:
    """Tells XLA's partitioner that `whole` can run on each part of the batch."""
    if batch is None or jax.device_count() == 1:
        return whole

    def partition(mesh: Any, inputs: Any, results: Any) -> Any:
        axes = _batch_axes(inputs, batch)
        in_specs, out_specs = _specs(axes, batch, results)
        placed = jax.tree.map(lambda spec: NamedSharding(mesh, spec), (out_specs, in_specs))
        return mesh, lambda *arrays: _summed(whole(*arrays), batch, axes), *placed

    def call(*arrays: jax.Array) -> Any:
        if jax.sharding.get_abstract_mesh().manual_axes or not all(x.size for x in arrays):
            return whole(*arrays)
        results, numbers = jax.tree.leaves(jax.eval_shape(whole, *arrays)), itertools.count()
        length = next(itertools.compress(arrays, batch.inputs)).shape[0]

        rows: dict[str, int] = {}  # For each image, of a flattened result.

        def axes_of(x: Any, has_batch: bool) -> str:
            names = [f"a{next(numbers)}" for _ in x.shape]
            if has_batch and x.shape[0] > length:
                rows[names[0]] = x.shape[0] // length
            if has_batch:
                names[0] = f"(n {names[0]})" if names[0] in rows else "n"
            return " ".join(names)

        # As in einsum, such as "n a1 a2 a3, n a5 a6 -> n a8 a9 a10 a11".
        of_inputs = ", ".join(map(axes_of, arrays, batch.inputs))
        of_results = ", ".join(axes_of(x, batch.has_result(k)) for k, x in enumerate(results))
        rule = f"{of_inputs} -> {of_results}"
        split = custom_partitioning(lambda *own: whole(*own))
        split.def_partition(partition=partition, sharding_rule=rule, **rows)
        return split(*arrays)

    return call


def by_their_types(call: Callable[..., Any], batch: Batch | None, arrays: Sequence[Any]) -> Any:
    """Calls `call` on each part of a batch that is split along explicit axes of a mesh."""
    types = list(map(jax.typeof, arrays))
    mesh = next((x.sharding.mesh for x in types if x.sharding.mesh.explicit_axes), None)
    if mesh is None:
        return call(*varying_like(arrays, arrays))
    batch = batch or Batch((False,) * len(arrays))
    axes = _batch_axes(types, batch)
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in arrays]
    in_specs, out_specs = _specs(axes, batch, jax.eval_shape(call, *shapes))
    placed = [jax.reshard(x, NamedSharding(mesh, s)) for x, s in zip(arrays, in_specs, strict=True)]

    def on_a_part(*own: jax.Array) -> Any:
        return _summed(call(*varying_like(own, own)), batch, axes)

    return jax.shard_map(on_a_part, mesh=mesh, in_specs=in_specs, out_specs=out_specs)(*placed)


def varying_like(tree: Any, arrays: Sequence[jax.Array]) -> Any:
    """In `shard_map`, marks a tree's arrays as differing among devices if any of `arrays` does."""

    def axes_of(x: jax.Array) -> frozenset[str]:
        own = jax.typeof(x)
        return own.mat.varying if hasattr(own, "mat") else own.vma  # Before JAX 0.10.

    def marked(x: jax.Array) -> jax.Array:
        missing = frozenset().union(*map(axes_of, arrays)) - axes_of(x)
        return jax.lax.pcast(x, tuple(missing), to="varying") if missing else x

    return jax.tree.map(marked, tree)


def _batch_axes(inputs: Sequence[Any], batch: Batch) -> Any:
    """The axes of the mesh that the batch is split along, or None."""
    specs = [x.sharding.spec for x in itertools.compress(inputs, batch.inputs)]
    return next((spec[0] for spec in specs if spec and spec[0]), None)


def _specs(axes: Any, batch: Batch, results: Any) -> tuple[Any, Any]:
    def spec(has_batch: bool) -> PartitionSpec:
        return PartitionSpec(axes) if has_batch and axes else PartitionSpec()

    tree = jax.tree.structure(results)
    of_results = (spec(batch.has_result(k)) for k in range(tree.num_leaves))
    return tuple(map(spec, batch.inputs)), tree.unflatten(of_results)


def _summed(results: Any, batch: Batch, axes: Any) -> Any:
    """Adds up the devices' gradients of what all images share."""
    if batch.results is None or not axes:
        return results
    return [
        x if has else jax.lax.psum(x, axes) for x, has in zip(results, batch.results, strict=True)
    ]
