"""Holds the results of a call that was accepted against its float64 reference."""

import dataclasses

import numpy as np

from tests.cases.case import RELATIVE_ERROR, rounded
from tests.families import REFERENCES
from tests.families.points.reference import deform_columns
from tests.fuzz.stock import is_at_points, largest_finite, largest_term, options_of
from tf_roi_ops._ops.roi.options import SampledOptions

LONGEST_SIDE = 400  # Of an input, or of a box in samples. The references are slow.
MOST_BINS = 2000


def flushed(array):
    if array.dtype.kind != "f" or array.dtype == np.float16:
        return array
    return np.where(np.abs(array) < np.finfo(array.dtype).tiny, 0, array)


def as_sent(array, dtype):
    return flushed(rounded(array, dtype) if dtype == "bfloat16" else np.asarray(array, dtype))


def of_regions(call, inputs):
    role = "Grad" if call.op.endswith("Grad") else ""
    options = options_of(call._replace(op=call.op.removesuffix(role)))
    levels = call.attrs["levels"]
    maps, (boxes, indices, *rest) = inputs[:levels], inputs[levels:]
    given = dataclasses.asdict(options)
    samples = 1
    if isinstance(options, SampledOptions):
        scale = given.get("spatial_scale") or 1 / options.strides[0]
        live = np.all(np.abs(boxes[:, :4] * given.get("spatial_scale", 0)) <= 2**24, 1) & (
            indices >= 0
        )
        sides = boxes[:, 2:4] - (0 if "box_format" in given else boxes[:, :2])
        reach = largest_finite(sides[live]) * scale
        samples = options.sampling_ratio or reach / min(options.output_size) + 1
    bins = len(boxes) * np.prod(options.output_size)
    if samples > LONGEST_SIDE or bins > MOST_BINS:
        return None
    # Far out, the last bit of a sine moves a sample.
    if "box_format" in given and (bins * samples**2 > 1e6 or reach > 100):
        return None
    if options.is_maximum:
        # A weight of 0 would spoil a sample beside an infinity.
        spoiled = isinstance(options, SampledOptions) and not np.isfinite(maps[0]).all()
        cells = maps[0].shape[1] * maps[0].shape[2]
        if role or spoiled or bins * max(samples**2, cells / 4) * cells > 1e7:
            return None
    features = maps if "strides" in given else maps[0]
    outputs, gradients = REFERENCES[options.function](
        features, boxes, batch_indices=indices, **given
    )
    if not role:
        return outputs
    if not np.isfinite(rest[0]).all():
        return None
    of_maps = gradients["features"](rest[0])
    return of_maps if "strides" in given else [of_maps]


def of_points(call, inputs):
    op, levels = call.op.removesuffix("Grad").removesuffix("Point"), call.attrs["levels"]
    maps, (points, weights, *upstream) = inputs[:levels], inputs[levels:]
    given = dataclasses.asdict(options_of(call._replace(op=op)))
    if op == "GridSample":
        outputs, gradients = REFERENCES["grid_sample"](*maps, points, **given)
    elif op == "DeformableAttention":
        outputs, gradients = REFERENCES["deformable_attention"](maps, points, weights, **given)
    else:
        given["padding"] = "same" if given.pop("same") else given["padding"]
        mask = weights if given.pop("modulated") else None
        outputs, gradients = deform_columns(*maps, points, mask, **given)
    if not upstream:
        return outputs
    of_maps, *of_rest = (gradient(*upstream) for gradient in gradients.values())
    if not call.op.endswith("PointGrad"):
        return of_maps if op == "DeformableAttention" else [of_maps]
    return of_rest[: 1 + (weights.size > 0)] if all(map(is_finite, maps)) else None


def is_finite(array):
    return np.isfinite(array.astype(np.float32)).all()


def is_tame(boxes):
    """The references do not clamp coordinates."""
    sizes = np.abs(boxes[~np.isnan(boxes)])
    return np.all((sizes == 0) | ((sizes > 1e-6) & (sizes < 1e9)))


def expected_of(call, inputs):
    op, attrs = call.op, call.attrs
    if op.endswith(("BoxGrad", "AtArgmax")) or attrs.get("as_gradient"):
        return None
    if is_at_points(call):
        return of_points(call, inputs)
    if "levels" in attrs:
        return of_regions(call, inputs)
    if op == "CropMasks":
        masks, boxes, indices = inputs
        size = options_of(call).output_size
        is_quick = (
            indices.size * np.prod(size) <= MOST_BINS and largest_finite(boxes) < LONGEST_SIDE
        )
        return REFERENCES["crop_masks"](*inputs, size)[0] if is_quick and is_finite(masks) else None
    if op == "PasteMaskValues" and is_finite(inputs[0]):
        return REFERENCES["paste_masks"](*inputs[:2], inputs[2].shape[:2], threshold=None)[0]
    if op == "MoveChannels":
        return [np.moveaxis(inputs[0], *((3, 1) if attrs["to_front"] else (1, 3)))]
    if op == "MaxUnpool":
        return REFERENCES["max_unpool"](*inputs[:2], inputs[2].shape[:2])[0]
    if op not in ("MaxPoolWithMask", "BoxIou", "MatchBoxes") and "Nms" not in op:
        return None
    options = options_of(call)
    given = dataclasses.asdict(options)
    if getattr(options, "is_rotated", False):
        # Stock ops check the decisions, which the last bit may turn.
        sides = (
            np.concatenate([x[..., 2:4].ravel() for x in inputs[:2]]) if op == "BoxIou" else None
        )
        if sides is None or sides.max(initial=0) > 1000 * sides.min(
            initial=np.inf, where=sides > 0
        ):
            return None
    if op == "MaxPoolWithMask":
        given["padding"] = "same" if given.pop("same") else options.padding
        if not inputs[0].size:
            return None
    elif "Nms" in op:
        if op.endswith("AtRunTime"):
            given["iou_threshold"], given["score_threshold"] = inputs[-2:]
        if attrs.get("class_aware"):
            given["classes"] = inputs[2]
        if given.get("method") == "gaussian":  # The last bit of `exp` would decide ties.
            return None
        if not is_tame(inputs[0]) or options.max_output_size > LONGEST_SIDE:
            return None
    elif attrs.get("ragged") or not all(map(is_tame, inputs[:2])):
        return None
    return REFERENCES[options.function](*inputs[:2], **given)[0]


def compare(call, results):
    """`results` has the outputs of each device. Returns whether there was a reference."""
    if any(max(np.shape(array), default=0) > LONGEST_SIDE for array, _ in call.inputs):
        return False
    inputs = [as_sent(*typed) for typed in call.inputs]
    scale = largest_term(call)
    expected = expected_of(call, inputs) if scale < 1e30 else None
    for outputs in results if expected else []:
        for actual, wanted, dtype in zip(outputs, expected, call.output_types, strict=False):
            error = RELATIVE_ERROR.get(dtype, 0) * 2
            wanted = np.asarray(wanted).astype(actual.dtype)  # It may overflow too.
            message = f"{call.op} with {call.attrs}"
            np.testing.assert_allclose(actual, wanted, error, error * scale, err_msg=message)
    return bool(expected)
