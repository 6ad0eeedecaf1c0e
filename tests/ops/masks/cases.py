"""Inputs that broke other libraries, and random ones."""

import itertools

import numpy as np

from tests.support.case import Case, Result, rounded, stated
from tests.support.inputs import DTYPES, INF, NAN, floats, ints, ones, ramp, random_boxes

MASK_TYPES = ("bool", "uint8", *DTYPES)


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
        yield Case(
            f"seed{k}",
            "crop_masks",
            inputs,
            options,
            dtype=dtype,
            result_dtype="float32",
            error=1e-4,
        )

    for k, (dtype, threshold) in enumerate(itertools.product(DTYPES, [None, 0.5, 0.3])):
        rng, leading = np.random.default_rng(k), [(5,), (2, 3), ()][k // 2 % 3]
        size = [(13, 11), (30, 160), (50, 83)][k % 4 % 3]
        inputs = {
            "masks": rounded(rng.random((*leading, *[(14, 14), (3, 5), (1, 1)][k % 5 % 3])), dtype),
            "boxes": random_boxes(rng, leading, size[::-1], dtype),
        }
        options = {"image_size": size, "threshold": threshold}
        yield Case(f"seed{k}", "paste_masks", inputs, options, dtype=dtype)


def threaded_cases():
    rng = np.random.default_rng(0)
    inputs = {
        "masks": rng.random((3, 700, 5, 4), np.float32),
        "boxes": random_boxes(rng, (3, 700), 90),
    }
    yield Case("many", "paste_masks", inputs, {"image_size": (37, 45)})
    inputs = inputs | {"indices": rng.integers(-1, 700, (3, 700))}
    yield Case("many", "crop_masks", inputs, {"output_size": 11})
