"""Inputs that broke other libraries, each named for the kind of fault."""

from dataclasses import replace

import numpy as np

from tests.cases.case import Case, Result
from tests.cases.seeded import IOU_MODES

NAN, INF = np.nan, np.inf
REGION_CALLS = [
    ("roi_align", {}),
    ("roi_align", {"mode": "max"}),
    ("roi_pool", {"return_argmax": True}),
    ("ps_roi_pool", {}),
    ("ps_roi_pool", {"mode": "max"}),
    ("ps_roi_align", {}),
    ("ps_roi_align", {"mode": "max"}),
]


def floats(values, shape=None):
    return np.array(values, np.float32).reshape(shape or np.shape(values))


def ints(values, shape=None):
    return floats(values, shape).astype(np.int32)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def stated(name, function, inputs, options, *outputs, upstream=None, **gradients):
    given = Result(list(outputs), gradients)
    return Case(
        name, function, inputs, options, tuple(gradients), given=given, given_upstream=upstream
    )


def sampling_cases():
    def align(name, features, box, size, expected, **options):
        inputs = {"features": features, "boxes": floats([box])}
        options |= {"output_size": size, "sampling_ratio": 1}
        return stated(name, "roi_align", inputs, options, floats(expected, (1, size, size, 1)))

    grid = np.add.outer([4.5, 7, 9.5, 12], [0, 0.5, 1, 1.5])
    yield align("half-a-pixel", ramp(1, 5, 5, 1), (1, 1, 3, 3), 4, grid)
    yield align("half-a-pixel-legacy", ramp(1, 5, 5, 1), (1, 1, 3, 3), 4, grid + 3, aligned=False)
    yield align("sub-pixel-box", ramp(1, 5, 5, 1), (2, 2, 2.5, 2.5), 1, 10.5)
    yield align("max-of-samples", floats(np.ones((1, 4, 4, 1))), (1, 1, 3, 3), 1, 1, mode="max")

    endless = np.zeros((1, 2**31 - 1, 0, 1), np.float32)
    inputs = {"features": endless, "boxes": floats([(0, 0, 1, 2**24)] * 1000)}
    zeros = floats(np.zeros((1000, 1, 1, 1)))
    yield stated("long-empty-map", "roi_align", inputs, {"output_size": 1}, zeros)


def hostile_box_cases():
    features = floats(np.random.default_rng(0).standard_normal((1, 6, 7, 8)))
    boxes = [
        (NAN, 0, NAN, 1),
        (1, 1, 4, 4),
        (-3e38, -3e38, 3e38, 3e38),
        (0, 0, INF, 2),
        (0, 0, 2**25, 1),
        (NAN, NAN, NAN, NAN),
        (5, 4, 1, 1),
        (2, 2, 2, 2),
        (40, 40, 50, 50),
        (-50, -50, -40, -40),
    ]
    indices = ints([0, 0, 0, 0, 0, -1, 0, 0, 0, 0])
    for k, (function, options) in enumerate(REGION_CALLS):
        options = {"output_size": 2, **options}
        inputs = {"features": features, "boxes": floats(boxes), "batch_indices": indices}
        yield Case(f"hostile-boxes{k}", function, inputs, options, ("features",))
        for name, shape, index in [
            ("no-boxes", (1, 6, 7, 8), []),
            ("no-images", (0, 6, 7, 8), [-1]),
            ("no-channels", (1, 6, 7, 0), [0]),
            ("no-rows", (1, 0, 7, 8), [0]),
        ]:
            inputs = {
                "features": ramp(*shape),
                "boxes": ramp(len(index), 4),
                "batch_indices": ints(index),
            }
            yield Case(f"{name}{k}", function, inputs, options, ("features",))

    inputs = {"features": features, "boxes": floats([(NAN, 0, NAN, 1), (1.2, 1.2, 4.3, 4.6)])}
    yield Case("nan-box-gradient", "roi_align", inputs, {"output_size": 2}, ("features", "boxes"))

    # All but a millionth of the samples are off the map.
    ones = np.ones((1, 6, 7, 1), np.float32)
    inputs = {"features": ones, "boxes": floats([(0, 0, 1e7, 1e7)])}
    for mode, corner in [("avg", 0), ("max", 1)]:
        expected = floats([corner, 0, 0, 0], (1, 2, 2, 1))
        yield stated(
            f"huge-box-{mode}", "roi_align", inputs, {"output_size": 2, "mode": mode}, expected
        )
    yield Case("huge-box", "roi_pool", inputs, {"output_size": 2}, ("features",))


def maximum_cases():
    for width in (57, 114, 121):
        inputs = {
            "features": ramp(1, 1, 130, 2) * floats([1, -1]),
            "boxes": floats([(0, 0, width - 1, 0)]),
        }
        options = {"output_size": (1, 7), "return_argmax": True}
        yield Case(f"bin-edges{width}", "roi_pool", inputs, options, ("features",))
    features = floats([NAN, 1, NAN, NAN, -INF, -INF, 2, 2], (1, 1, 8, 1))
    results = floats([1, -INF, -INF, 2], (1, 1, 4, 1)), ints([1, 2, 4, 6], (1, 1, 4, 1))
    inputs = {"features": features, "boxes": floats([(0, 0, 7, 0)])}
    yield stated(
        "nan-never-wins",
        "roi_pool",
        inputs,
        {"output_size": (1, 4), "return_argmax": True},
        *results,
    )
    yield stated(
        "nan-never-wins",
        "max_pool_with_mask",
        {"features": features},
        {"pool_size": (1, 2)},
        *results,
    )


def pyramid_cases():
    strides = [4, 8, 16, 32]
    maps = [np.full((2, 512 // s, 512 // s, 1), s, np.float32) for s in strides]
    boxes = floats(
        [
            [(8, 8, 8 + side, 8 + side) for side in sides]
            for sides in [(448, 32, 224), (224, 448, 32)]
        ]
    )
    inputs, options = {"features": maps, "boxes": boxes}, {"output_size": 1, "strides": strides}
    yield stated(
        "box-order",
        "multilevel_roi_align",
        inputs,
        options,
        floats([32, 4, 16, 16, 32, 4], (2, 3, 1, 1, 1)),
    )
    inputs = {"features": [x[:, :6, :5] for x in maps], "boxes": boxes / 8}
    yield Case(
        "unused-level",
        "multilevel_roi_align",
        inputs,
        {**options, "canonical_size": 28},
        ("features",),
    )


def box_cases():
    degenerate = floats([(0, 0, 0, 0), (5, 5, 1, 2)])
    zeros = np.zeros((2, 4), np.float32)
    with_nan = floats([(NAN, 0, 1, 1), (0.1, 0.2, 2.3, 2.4), (0, 0, 1, NAN)])
    for mode in IOU_MODES:
        inputs, options = (
            {"boxes1": degenerate, "boxes2": degenerate},
            {"mode": mode, "paired": True},
        )
        yield stated(
            f"zero-by-zero-{mode}",
            "box_iou",
            inputs,
            options,
            floats([0, 0]),
            boxes1=zeros,
            boxes2=zeros,
        )
        inputs = {"boxes1": with_nan, "boxes2": with_nan[:2] * 0.7 + 0.5}
        yield Case(f"nan-{mode}", "box_iou", inputs, {"mode": mode}, tuple(inputs))
    for first, second in [((0, 4), (3, 4)), ((2, 3, 4), (2, 0, 4)), ((0, 3, 4), (2, 4))]:
        name = "empty" + "".join(map(str, first + second))
        inputs = {"boxes1": ramp(*first), "boxes2": ramp(*second)}
        yield Case(name, "box_iou", inputs, {}, tuple(inputs))
        yield Case(
            name,
            "match_boxes",
            {"boxes": ramp(*first), "targets": ramp(*second)},
            {"keep_best": True},
        )

    inputs = {
        "boxes": floats([(0, 0, 2, 2), (NAN, 0, 2, 2), (7, 7, 9, 9)]),
        "targets": floats([(0, 0, 0, 0), (NAN, 0, 2, 2), (0, 0, 2, 1)]),
    }
    options = {"positive_threshold": 0, "negative_threshold": 0, "keep_best": True}
    yield stated(
        "padding-and-nan", "match_boxes", inputs, options, ints([2, -2, 2]), floats([0.5, NAN, 0])
    )

    inputs = {
        "boxes": floats([(0, 0, 2, 2), (0, 0, 2, 1), (0, 0, 2, 2), (5, 5, 6, 6)]),
        "scores": floats([1, 1, 1, NAN]),
    }
    yield stated("ties-and-nan", "nms", inputs, {"max_output_size": 3}, ints([0, 1, -1]), ints(2))
    yield Case("keep-none", "nms", inputs, {"max_output_size": 0})
    # One box inside the other, with an IoU just above the threshold. Either may come first.
    for small, large, threshold in [(15, 16, 0.937), (7.99, 32, 0.2496), (1e-6, 1e9, 0)]:
        boxes = floats([(0, 0, small, 1), (0, 0, large, 1)])
        inputs = {"boxes": np.stack([boxes, boxes[::-1]]), "scores": floats([(2, 1), (2, 1)])}
        options = {"max_output_size": 2, "iou_threshold": threshold}
        yield stated(f"nested-{small}", "nms", inputs, options, ints([(0, -1)] * 2), ints([1, 1]))
    yield Case(
        "no-boxes", "nms", {"boxes": ramp(2, 0, 4), "scores": ramp(2, 0)}, {"max_output_size": 3}
    )


def unpool_cases():
    winners = [6, 8, 9, 16, 18, 19, 21, 23, 24]
    values, mask = floats(winners, (1, 3, 3, 1)), ints(winners, (1, 3, 3, 1))
    options = {"pool_size": 2, "padding": "same"}
    yield stated(
        "odd-sizes", "max_pool_with_mask", {"features": ramp(1, 5, 5, 1)}, options, values, mask
    )
    expected = ramp(1, 5, 5, 1) * np.isin(ramp(1, 5, 5, 1), winners)
    yield stated(
        "odd-sizes", "max_unpool", {"values": values, "mask": mask}, {"output_size": 5}, expected
    )
    inputs = {"values": floats([5, 5], (1, 1, 2, 1)), "mask": ints([1, 1], (1, 1, 2, 1))}
    yield stated(
        "repeated-mask",
        "max_unpool",
        inputs,
        {"output_size": (1, 3)},
        floats([0, 5, 0], (1, 1, 3, 1)),
        upstream=floats([1, 2, 3], (1, 1, 3, 1)),
        values=floats([0, 2], (1, 1, 2, 1)),
    )
    for shape in [(0, 4, 4, 2), (1, 4, 4, 0)]:
        name = "empty" + "".join(map(str, shape))
        yield Case(
            name, "max_pool_with_mask", {"features": ramp(*shape)}, {"pool_size": 2}, ("features",)
        )
    inputs = {"values": ramp(1, 0, 2, 3), "mask": ints(ramp(1, 0, 2, 3))}
    yield Case("no-values", "max_unpool", inputs, {"output_size": 2}, ("values",))


def subnormal_cases():
    """Every device takes these numbers for 0."""
    for dtype, tiny in [("float32", 1e-40), ("float64", 1e-310)]:
        name, rising = f"subnormal-{dtype}", np.array([-tiny, 0, tiny, 2 * tiny], dtype)
        features = rising.reshape(1, 1, 4, 1)
        zero, first = np.zeros((1, 1, 1, 1), dtype), ints(0, (1, 1, 1, 1))
        apart = np.arange(16, dtype=dtype).reshape(4, 4)
        scored = {"boxes": apart, "scores": rising}
        # Their IoU is subnormal.
        small, large = (2.0**-35, 2.0**35) if dtype == "float32" else (2.0**-260, 2.0**260)
        nested = {
            "boxes": np.array([(0, 0, small, small), (0, 0, large, large)], dtype),
            "scores": np.array([2, 1], dtype),
        }
        most = {"max_output_size": 4}
        for case in [
            stated(
                name,
                "max_pool_with_mask",
                {"features": features},
                {"pool_size": (1, 4)},
                zero,
                first,
            ),
            stated(name, "nms", scored, most, ints([0, 1, 2, 3]), ints(4)),
            stated(
                f"{name}-floor",
                "nms",
                scored,
                most | {"score_threshold": -tiny},
                ints([-1] * 4),
                ints(0),
            ),
            stated(
                f"{name}-iou",
                "nms",
                nested,
                most | {"iou_threshold": 0},
                ints([0, 1, -1, -1]),
                ints(2),
            ),
        ]:
            yield replace(case, dtype=dtype)


def cases():
    for family in (
        sampling_cases,
        hostile_box_cases,
        maximum_cases,
        pyramid_cases,
        box_cases,
        unpool_cases,
        subnormal_cases,
    ):
        yield from family()
