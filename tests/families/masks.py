"""crop_masks and paste_masks."""

import itertools

import numpy as np

from tests.cases.case import Case, Result, rounded, stated
from tests.cases.formulas import pair
from tests.cases.inputs import DTYPES, INF, NAN, floats, ints, ones, ramp, random_boxes, real_of
from tests.families.family import Family, WrongValueError
from tests.families.regions.reference import roi_align
from tests.harness.client import RawCall, Typed
from tests.harness.lowering import op_and_attrs

MASK_TYPES = ("bool", "uint8", *DTYPES)


def crop_masks(masks, boxes, indices, output_size):
    images, each, *size = masks.shape
    masks = masks.view(np.uint8) > 0 if masks.dtype == bool else masks
    planes = masks.reshape(images * each, *size, 1).astype(np.float32)
    plane = np.where(indices >= 0, indices + np.arange(images)[:, None] * each, -1)
    [crops], _ = roi_align(planes, boxes.reshape(-1, 4), output_size, batch_indices=plane.ravel())
    return [crops.reshape(*indices.shape, *pair(output_size))], {}


def paste_masks(masks, boxes, image_size, *, threshold=0.5):
    def weights(lo, hi, cells, pixels):
        """Of each cell in each pixel. Positions are worked out in the type of the boxes."""
        at = (np.arange(pixels, dtype=boxes.dtype) + 0.5 - lo) / (hi - lo) * cells - 0.5
        return np.maximum(1 - abs(at.astype(float)[:, None] - np.arange(cells)), 0)

    (height, width), (*leading, h, w) = pair(image_size), masks.shape
    pasted = np.zeros((*leading, height, width), float if threshold is None else bool)
    for k in np.ndindex(*leading):
        x1, y1, x2, y2 = boxes[k]
        with np.errstate(all="ignore"):
            if 0 < x2 - x1 < INF and 0 < y2 - y1 < INF:
                down, across = weights(y1, y2, h, height), weights(x1, x2, w, width)
                values, reached = down @ masks[k] @ across.T, np.outer(down.any(1), across.any(1))
                pasted[k] = values if threshold is None else reached & (values >= threshold)
    return [pasted], {}


WILD_BOXES = floats(
    [
        (NAN, 0, 4, 4),
        (0, 0, INF, 4),
        (3, 3, 3, 5),
        (5, 5, 1, 1),
        (-90, -90, -80, -80),
        (2, 2, 2.001, 2.001),
        (-3e38, -3e38, 3e38, 3e38),
        (-900, -700, 900, 800),
    ]
)


def crop_cases():
    masks = np.random.default_rng(0).random((1, 2, 7, 9)) < 0.5
    inputs = {"masks": masks, "boxes": WILD_BOXES[None], "indices": ints([[1] * 8])}
    yield Case("wild", "crop_masks", inputs, {"output_size": 3})
    padding = inputs | {"indices": ints([[-1, -2] * 4])}
    yield stated("padding", "crop_masks", padding, {"output_size": 2}, 0 * ones(1, 8, 2, 2))
    yield Case("no-masks", "crop_masks", padding | {"masks": masks[:, :0]}, {"output_size": 2})
    yield Case("no-pixels", "crop_masks", inputs | {"masks": masks[..., :0]}, {"output_size": 2})
    none = {"boxes": ramp(1, 0, 4), "indices": ints([[]])}
    yield Case("no-boxes", "crop_masks", inputs | none, {"output_size": 2})
    first = {"masks": ones(1, 1, 9, 9, dtype=bool), "indices": ints([[0]])}
    for byte in (2, 255):  # Pillow's true is 255.
        odd = {"masks": np.full((1, 1, 9, 9), byte, np.uint8).view(bool)}
        odd = first | odd | {"boxes": floats([[(1, 1, 7, 7)]])}
        yield stated(f"true-is-{byte}", "crop_masks", odd, {"output_size": 2}, ones(1, 1, 2, 2))
    huge = first | {"boxes": floats([[(0, 0, 1.6e7, 1.6e7)]])}
    yield stated("huge", "crop_masks", huge, {"output_size": 2}, 0 * ones(1, 1, 2, 2))
    for size in [(700, 1), (1, 700)]:
        whole = {"masks": ones(1, 1, *size, dtype=bool), "boxes": floats([[(0, 0, *size[::-1])]])}
        given = Result([ones(1, 1, 1, 1)], {})
        options = {"output_size": 1}
        yield Case(f"long{size[0]}", "crop_masks", first | whole, options, given=given, error=1e-5)


def paste_cases():
    inputs, inside = (
        {"masks": ones(28, 28), "boxes": floats((2, 2, 6, 6))},
        np.zeros((10, 10), bool),
    )
    inside[2:6, 2:6] = True
    yield stated("no-shift", "paste_masks", inputs, {"image_size": 10}, inside)
    logits, at_zero = inputs | {"masks": -5 * ones(28, 28)}, {"image_size": 10, "threshold": 0}
    yield stated("negative-logits", "paste_masks", logits, at_zero, inside & False)
    yield stated("positive-logits", "paste_masks", inputs, at_zero, inside)
    yield stated("no-cells", "paste_masks", inputs | {"masks": ones(0, 3)}, at_zero, inside & False)
    wild = {"masks": ramp(8, 3, 2) / 9 - 1, "boxes": WILD_BOXES}
    for threshold in (None, 0.5, 0, -0.25):
        options = {"image_size": (6, 37), "threshold": threshold}
        yield Case(f"wild{threshold}", "paste_masks", wild, options)
    for shape, size in [((0, 3, 3), 4), ((2, 0, 3), 4), ((2, 3, 3), (0, 4))]:
        empty = {"masks": ones(*shape), "boxes": ramp(shape[0], 4)}
        yield Case(f"empty{shape}{size}", "paste_masks", empty, {"image_size": size})


def seeded_cases():
    for k, (dtype, size) in enumerate(itertools.product(MASK_TYPES, [(9, 7), (40, 150)])):
        rng = np.random.default_rng(k)
        masks = rng.random((2, 3, *size))
        inputs = {
            "masks": masks < 0.5 if dtype == "bool" else rounded(masks * 255, dtype),
            "boxes": random_boxes(rng, (2, 6), size[::-1]),
            "indices": rng.integers(-1, 3, (2, 6)),
        }
        options, dtype = {"output_size": [(3, 5), 14][k % 3 == 0]}, dtype if k > 3 else "float32"
        yield Case(f"seed{k}", "crop_masks", inputs, options, dtype=dtype, error=1e-4)

    for k, (dtype, threshold) in enumerate(itertools.product(DTYPES, [None, 0.5, 0.3])):
        rng, leading = np.random.default_rng(k), [(5,), (2, 3), ()][k // 2 % 3]
        size = [(13, 11), (30, 160), (50, 83)][k % 4 % 3]
        inputs = {
            "masks": rounded(rng.random((*leading, *[(14, 14), (3, 5), (1, 1)][k % 5 % 3])), dtype),
            "boxes": random_boxes(rng, leading, size[::-1], dtype),
        }
        options = {"image_size": size, "threshold": threshold}
        yield Case(f"seed{k}", "paste_masks", inputs, options, dtype=dtype)


GOOD_CALLS = {
    "crop_masks": {
        "masks": ones(1, 2, 4, 5, dtype=bool),
        "boxes": ones(1, 3, 4),
        "indices": ints([[0, 1, -2]]),
        "output_size": 2,
    },
    "paste_masks": {"masks": ones(2, 3, 3), "boxes": ones(2, 4), "image_size": 5},
}
BAD_CALLS = {
    "crop_masks": [
        ({"masks": ones(2, 4, 5)}, ValueError, "masks must have shape [N, M, H, W], got [2, 4, 5]"),
        ({"masks": ones(1, 2, 4, 5, dtype=int)}, TypeError, "masks must be bool, uint8 or floats"),
        ({"boxes": ones(2, 3, 4)}, ValueError, "boxes must have shape [N, K, 4] with N = 1, got"),
        ({"indices": ints([[0]])}, ValueError, "indices must have shape [N, K] with N = 1, K = 3"),
        ({"output_size": -1}, ValueError, "output_size must be a height and a width from 1"),
        (
            {"indices": ints([[0, 2, 0]])},
            WrongValueError,
            "indices[0, 1] must be negative or one of the 2 masks of an image, got 2",
        ),
    ],
    "paste_masks": [
        (
            {"boxes": ones(3, 4)},
            ValueError,
            "boxes must have shape [N0, 4] with N0 = 2, got [3, 4]",
        ),
        ({"masks": ones(3)}, ValueError, "masks must have shape [h, w], got [3]"),
        ({"image_size": (5, -1)}, ValueError, "image_size must be from 0 to 2147483647"),
        ({"image_size": 50_000}, ValueError, "the height times the width of image_size must be"),
        ({"threshold": NAN}, ValueError, "threshold must be a number from -inf to inf, got nan"),
        (
            {"masks": ones(20, 3, 3), "boxes": ones(20, 4), "image_size": 30_000},
            ValueError,
            "the result may hold at most 17179869184 pixels, got 1.8e+10",
        ),
    ],
}


def paste_call(masks, boxes, size, threshold):
    inputs = [masks, boxes, Typed(np.zeros((*size, 0)), "float32")]
    if threshold is None:
        return RawCall("PasteMaskValues", inputs, {}, [masks.dtype])
    return RawCall("PasteMasks", inputs, {"threshold": str(threshold)}, ["bool"])


def as_raw_ops(case, run, second_order):
    masks, boxes = case.inputs["masks"], case.inputs["boxes"]
    masks = Typed(masks, case.dtype if masks.dtype.kind == "f" else masks.dtype.name)
    if case.function == "crop_masks":
        inputs = [masks, Typed(boxes, "float32"), Typed(case.inputs["indices"], "int64")]
        return Result(run(RawCall("CropMasks", inputs, op_and_attrs(case)[1], ["float32"])), {})
    size, threshold = pair(case.options["image_size"]), case.options.get("threshold", 0.5)
    return Result(run(paste_call(masks, Typed(boxes, real_of(case.dtype)), size, threshold)), {})


def fuzz_crop(g, run):
    shape, dtype = g.lengths(4), g.pick(*MASK_TYPES)
    rows = [shape[0], g.length()]
    inputs = [
        g.tensor(shape, dtype),
        g.tensor([*rows, 4], "float32", high=g.pick(12, 300)),
        g.tensor(rows, "int64", -2, shape[1]),
    ]
    run("CropMasks", inputs, {"output_size": g.size()}, ["float32"])


def fuzz_paste(g, run):
    shape, dtype = g.lengths(g.pick(2, 3, 4)), g.feature_type()
    boxes = g.tensor([*shape[:-2], 4], real_of(dtype), high=g.pick(12, 70))
    run(*paste_call(g.tensor(shape, dtype), boxes, g.lengths(2), g.pick(None, None, 0, 0.5, 4)))


FAMILY = Family(
    references=[crop_masks, paste_masks],
    edge_cases=[crop_cases, paste_cases],
    seeded_cases=[seeded_cases],
    good_calls=GOOD_CALLS,
    bad_calls=BAD_CALLS,
    as_raw_ops=as_raw_ops,
    fuzz_rounds={fuzz_crop: 2, fuzz_paste: 2},
)
