"""Inputs that broke other libraries, each named for the kind of fault."""

from dataclasses import replace

import numpy as np

from tests.support.case import Case, Result, stated
from tests.support.inputs import INF, NAN, floats, ints, ones, ramp, random_map
from tests.support.rotated import CCW, CW, RADIANS, WILD_ROTATED

REGION_CALLS = [
    ("roi_align", {}),
    ("roi_align", {"mode": "max"}),
    ("roi_pool", {"return_argmax": True}),
    ("ps_roi_pool", {}),
    ("ps_roi_pool", {"mode": "max"}),
    ("ps_roi_align", {}),
    ("ps_roi_align", {"mode": "max"}),
]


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
    inputs = {
        "features": [x[:, : 64 // s, : 64 // s] for x, s in zip(maps, strides, strict=True)],
        "boxes": boxes / 8,
    }
    yield Case(
        "unused-level",
        "multilevel_roi_align",
        inputs,
        {**options, "canonical_size": 28},
        ("features",),
    )
    # Rounding leaves many of these a little short of the canonical size.
    corners = floats(np.arange(1000) * 0.1 + 0.3)[:, None]
    inputs = {"features": [x[:1] for x in maps[1:3]], "boxes": corners + floats([0, 0, 224, 224])}
    options = {"output_size": 1, "strides": [8, 16], "sampling_ratio": 1}
    yield stated(
        "level-boundary",
        "multilevel_roi_align",
        inputs,
        options,
        floats(np.full((1000, 1, 1, 1), 16)),
    )


def long_sum_cases():
    tenths, whole = np.full((1, 60, 70, 1), 0.1, np.float32), floats([(0, 0, 70, 60)])
    for function, options in [
        ("roi_align", {}),
        ("roi_align", {"sampling_ratio": 100}),
        ("ps_roi_align", {}),
        ("ps_roi_pool", {}),
        ("multilevel_roi_align", {"strides": [1]}),
    ]:
        inputs = {"features": [tenths] if "strides" in options else tenths, "boxes": whole}
        name, options = f"long-bin{len(options)}", {"output_size": 1, **options}
        yield replace(stated(name, function, inputs, options, tenths[:, :1, :1]), error=2e-6)
    spotted = tenths[:, :20].copy()
    spotted[0, 1, 1] = INF
    inputs, infinite = {"features": spotted, "boxes": whole}, floats(INF, (1, 1, 1, 1))
    yield stated("long-bin-with-inf", "roi_align", inputs, {"output_size": 1}, infinite)


def photograph_cases():
    rng = np.random.default_rng(0)
    boxes = floats([(1.3, 2, 9, 7.5), (-4, 3, 50, 30), (NAN, 0, 1, 1), (2, 2, 3, 3)])
    for k, channels in enumerate((3, 3, 1, 4, 23)):
        features = rng.integers(0, 256, (2, 20, 41, channels), np.uint8)
        inputs = {"features": features, "boxes": boxes.reshape(2, 2, 4)}
        options = {"output_size": (1, 2), "mode": ["avg", "max"][k % 2]}
        yield Case(f"uint8-{k}", "roi_align", inputs, options)
        yield Case(f"uint8-one-sample{k}", "roi_align", inputs, options | {"sampling_ratio": 1})
    corner = {"features": features[:1, :3, :3, :3], "boxes": floats([(0, 0, 3, 3)])}
    yield Case("uint8-last-pixel", "roi_align", corner, {"output_size": 3})


def rotated_cases():
    inputs = {"features": ramp(1, 9, 9, 1) // 9, "boxes": floats([(4.5, 4.5, 4, 2, 90)])}
    for way, rows in [(CCW, (5, 3)), (CW, (3, 5))]:
        options = way | {"output_size": (1, 2), "sampling_ratio": 1}
        yield stated(way["box_format"], "roi_align", inputs, options, floats(rows, (1, 1, 2, 1)))

    features = random_map(np.random.default_rng(0), (1, 6, 7, 3), "float32")
    large = [(3, 3, 3e7, 2, 0), (-40, 50, 150, 120, 0.8), (9, 2, 900, 0.7, -0.2), (3, 1, 0, 0, 1)]
    inputs = {"features": features, "boxes": np.vstack([WILD_ROTATED, floats(large)])}
    for ratio, aligned in [(0, True), (0, False), (3, True)]:
        options = RADIANS | {"output_size": (2, 3), "sampling_ratio": ratio, "aligned": aligned}
        yield Case(f"rotated-wild{ratio}{aligned}", "roi_align", inputs, options, ("features",))
    options = CW | {"output_size": 2}
    for name, change in [("boxes", ramp(0, 5)), ("features", ramp(1, 0, 7, 3))]:
        yield Case(
            f"rotated-no-{name}", "roi_align", inputs | {name: change}, options, ("features",)
        )
    # There is a sample at each whole position from -1 to 6 down, and to 7 across.
    huge = {"features": ones(1, 6, 7, 1), "boxes": floats([(0, 0, 2**11, 2**11, 90)])}
    given = Result([floats([72 / 2**22], (1, 1, 1, 1))], {})
    yield Case("rotated-huge", "roi_align", huge, CW | {"output_size": 1}, given=given, error=1e-5)
    spotted = {"features": ones(1, 2, 2, 1), "boxes": floats([(0.5, 0.5, 1, 1, 90)])}
    spotted["features"][0, 1] = INF
    yield stated(
        "rotated-beside-inf", "roi_align", spotted, CW | {"output_size": 1}, ones(1, 1, 1, 1)
    )
