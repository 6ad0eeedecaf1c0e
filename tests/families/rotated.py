"""Cases of rotated boxes. Their references and raw ops are in the functions' own families."""

import itertools
from dataclasses import replace

import numpy as np

from tests.cases.case import Case, Result, stated
from tests.cases.inputs import (
    CHANNELS,
    DTYPES,
    INF,
    NAN,
    ROTATED_FORMATS,
    floats,
    ones,
    ramp,
    random_map,
    rotated_boxes,
)
from tests.families.family import Family

CW, CCW = ({"box_format": f"rotated_degrees_{way}"} for way in ("cw", "ccw"))
RADIANS = {"box_format": "rotated_radians_cw"}


def reported_cases():
    twin = floats([1007.35394, 1506.89307, 651.89233, 670.62256, -14.193781])
    for name, first, second, iou, options in [
        ("twins", twin, (1007.35394, 1506.8927, 651.89215, 670.6225, -14.193783), 1, CCW),
        ("touching", (0, 0, 2, 2, 0), (0, 2, 2, 2, 0), 0, CCW),
        ("collinear", (0, 0, 4, 2, 0), (1, 0, 4, 2, 0), 0.6, CCW),
        ("thin", (5, 9, 1e-6, 2000, 31), (0, 0, 300, 300, 7), 0, CCW),
        ("counterclockwise", (0, 0, 10, 2, 45), (3, 3, 10, 2, 45), 0, CCW),
        ("clockwise", (0, 0, 10, 2, 45), (3, 3, 10, 2, 45), 0.404234, CW),
    ]:
        inputs = {"boxes1": floats([first, second]), "boxes2": floats([second, first])}
        yield stated(
            f"rotated-{name}", "box_iou", inputs, options | {"paired": True}, floats([iou] * 2)
        )
    inputs = {"features": ramp(1, 9, 9, 1) // 9, "boxes": floats([(4.5, 4.5, 4, 2, 90)])}
    for way, rows in [(CCW, (5, 3)), (CW, (3, 5))]:
        options = way | {"output_size": (1, 2), "sampling_ratio": 1}
        yield stated(way["box_format"], "roi_align", inputs, options, floats(rows, (1, 1, 2, 1)))


WILD = floats(
    [
        (3.1, 2.9, 4.3, 2.2, 0.4),
        *np.where(np.eye(5), NAN, 3),
        (3, 3, 4, 2, INF),
        (3.3, 3.2, -4, 2, 1),
        (3.4, 3.5, -4, -2, 1),
        (3.2, 3.1, 5.1, 1.7, 5000.5),
        (2.7, 3.3, 4.9, 1.3, -3e38),
    ]
)


def hostile_cases():
    for box_format, mode in [(CW, "iou"), (RADIANS, "iof"), (RADIANS, "diou")]:
        options = box_format | {"mode": mode}
        inputs = {"boxes1": WILD, "boxes2": WILD[:2] * 0.9}
        yield Case(f"rotated-wild-{mode}", "box_iou", inputs, options, ("boxes2",))
        yield Case(
            f"rotated-nan-{mode}", "box_iou", inputs | {"boxes1": WILD[:9]}, options, ("boxes1",)
        )
    twins = {"boxes1": WILD[:1], "boxes2": WILD[:1]}
    still = dict.fromkeys(twins, 0 * WILD[:1])
    yield stated("rotated-same", "box_iou", twins, CW | {"mode": "diou"}, ones(1, 1), **still)
    empty = {"boxes1": ramp(2, 0, 5), "boxes2": WILD}
    yield Case("rotated-empty", "box_iou", empty, CW, tuple(empty))
    yield Case("rotated-wild", "match_boxes", {"boxes": WILD, "targets": WILD[::-1]}, RADIANS)
    scored = {"boxes": WILD, "scores": -ramp(len(WILD))}
    yield Case("rotated-wild", "nms", scored, CW | {"max_output_size": 12, "iou_threshold": 0.1})
    # Equal anchors round one target tie exactly, so each is its best.
    anchors = floats([(x, 0.3, 20, 9, angle) for x in (0.1, 1.7) for angle in (11, 23)])
    inputs = {"boxes": anchors, "targets": floats([(1, 1, 3, 2, 70)])}
    yield Case("rotated-ties", "match_boxes", inputs, CW | {"keep_best": True})

    features = random_map(np.random.default_rng(0), (1, 6, 7, 3), "float32")
    large = [(3, 3, 3e7, 2, 0), (-40, 50, 150, 120, 0.8), (9, 2, 900, 0.7, -0.2), (3, 1, 0, 0, 1)]
    inputs = {"features": features, "boxes": np.vstack([WILD, floats(large)])}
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


def draw(k):
    box_format, dtype = ROTATED_FORMATS[k % 4], ["float32", "float64"][k // 2 % 2]
    rng = np.random.default_rng(k)

    def boxes(*shape, extent=50, dtype=dtype):
        return rotated_boxes(rng, shape, extent, box_format, dtype)

    return rng, dtype, boxes, {"box_format": box_format}


def overlap_cases():
    shapes = [
        ((13,), (19,), {}),
        ((2,), (300,), {}),
        ((3, 5), (11,), {}),
        ((2, 21), (2, 6), {}),
        ((2, 19), (2, 19), {"paired": True}),
        ((23,), (3, 4), {"row_lengths": [3, 0, 20]}),
        ((70,), (3,), {}),
    ]
    for k, (first, second, more) in enumerate(shapes):
        _, dtype, boxes, options = draw(k)
        inputs = {"boxes1": boxes(*first), "boxes2": boxes(*second)}
        options |= more | {"mode": ["iou", "diou", "iof"][k % 3]}
        yield Case(f"rotated{k}", "box_iou", inputs, options, tuple(inputs), dtype)
    for k, (first, second) in enumerate([((600,), (5,)), ((2, 9), (2, 530)), ((40,), (3, 7))]):
        _, dtype, boxes, options = draw(k)
        options |= {"positive_threshold": 0.4, "negative_threshold": 0.1, "keep_best": k != 1}
        inputs = {"boxes": boxes(*first), "targets": boxes(*second)}
        yield Case(f"rotated{k}", "match_boxes", inputs, options, dtype=dtype)


def suppression_cases():
    for k, (shape, threshold) in enumerate([((300,), 0.3), ((2, 70), 0), ((90,), 0.1)]):
        rng, dtype, boxes, options = draw(k)
        inputs = {"boxes": boxes(*shape), "scores": rng.random(shape, np.float32)}
        options |= {"max_output_size": 150, "iou_threshold": threshold}
        yield Case(f"rotated{k}", "nms", inputs, options, dtype=dtype)
    for k, (method, shape) in enumerate(
        [("hard", (2, 30, 3)), ("linear", (2, 30)), ("gaussian", (2, 280))]
    ):
        rng, dtype, boxes, options = draw(k)
        inputs = {"boxes": boxes(*shape), "scores": rng.random((*shape[:2], 3)).astype(dtype)}
        options |= {"max_output_size": 25, "iou_threshold": 0.1, "method": method}
        yield Case(f"rotated{k}", "multiclass_nms", inputs, options, dtype=dtype)


def region_cases():
    for k, (channels, dtype) in enumerate(zip(CHANNELS + CHANNELS[2:3], itertools.cycle(DTYPES))):
        rng, _, boxes, options = draw(k)
        options |= {"output_size": [(3, 2), (2, 9), 1][k % 3], "spatial_scale": 0.3}
        options |= {"sampling_ratio": [0, 2, 0, 1, 7][k % 5], "aligned": k % 4 > 0}
        inputs = {
            "features": random_map(rng, (2, 9, 14, channels), dtype),
            "boxes": boxes(2, 4, extent=40, dtype=dtype),
        }
        if k % 3:
            inputs |= {
                "boxes": inputs["boxes"].reshape(8, 5),
                "batch_indices": rng.integers(-1, 2, 8),
            }
        if k % 3 == 2:
            column = inputs.pop("batch_indices").astype(inputs["boxes"].dtype)
            inputs["boxes"] = np.column_stack([column, inputs["boxes"]])
        case = Case(f"rotated{k}", "roi_align", inputs, options, ("features",), dtype)
        yield case
        if k == 0:
            photographs = rng.integers(0, 256, (2, 9, 14, 3), np.uint8)
            yield replace(
                case, name="rotated-bytes", inputs=inputs | {"features": photographs}, wrt=()
            )
    for k, dtype in enumerate(["float32", "bfloat16"]):
        rng, _, boxes, options = draw(k)
        maps = [random_map(rng, (2, 16 // s, 20 // s, 8), dtype) for s in (1, 2, 4)]
        options |= {"output_size": 2, "strides": [2, 4, 8], "canonical_size": 12}
        options |= {"canonical_stride": 4, "sampling_ratio": 2 * k}
        inputs = {"features": maps, "boxes": boxes(2, 9, extent=36)}
        yield Case(f"rotated{k}", "multilevel_roi_align", inputs, options, ("features",), dtype)


FAMILY = Family(
    references=[],
    edge_cases=[reported_cases, hostile_cases],
    seeded_cases=[overlap_cases, suppression_cases, region_cases],
    good_calls={},
    bad_calls={},
    as_raw_ops=None,
    fuzz_rounds={},
)
