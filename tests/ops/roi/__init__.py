"""roi_align, roi_pool, and their position-sensitive and multi-level forms."""

from tests.ops.roi import bad_calls, cases, edge_cases, raw_ops, reference
from tests.support.family import Family

N = None
MAP, BOXES = (N, N, N, 8), (N, 5, 4)

FAMILY = Family(
    references=[
        reference.roi_align,
        reference.roi_pool,
        reference.ps_roi_pool,
        reference.ps_roi_align,
        reference.multilevel_roi_align,
    ],
    edge_cases=[
        edge_cases.sampling_cases,
        edge_cases.hostile_box_cases,
        edge_cases.maximum_cases,
        edge_cases.pyramid_cases,
        edge_cases.long_sum_cases,
        edge_cases.photograph_cases,
        edge_cases.rotated_cases,
    ],
    seeded_cases=[
        cases.region_cases,
        cases.box_form_cases,
        cases.pyramid_cases,
        cases.crowded_cases,
        cases.rotated_cases,
    ],
    threaded_cases=[cases.threaded_cases],
    good_calls=bad_calls.GOOD_CALLS,
    bad_calls=bad_calls.BAD_CALLS,
    as_raw_ops=raw_ops.as_raw_ops,
    layers={
        "RoIAlign": (
            {"output_size": (2, 3), "spatial_scale": 0.1, "mode": "max"},
            [MAP, BOXES],
            (N, 5, 2, 3, 8),
        ),
        "MultiLevelRoIAlign": (
            {"output_size": 2, "strides": (4, 8)},
            [[MAP, MAP], (N, 5)],
            (N, 2, 2, 8),
        ),
        "RoIPool": ({"output_size": 2, "return_argmax": True}, [MAP, (7, 4)], ((7, 2, 2, 8),) * 2),
        "PSRoIPool": (
            {"output_size": 4, "group_size": 2, "convention": "paddle"},
            [MAP, BOXES],
            (N, 5, 4, 4, 2),
        ),
        "PSRoIAlign": (
            {"output_size": 2, "data_format": "channels_first"},
            [(N, 8, N, N), BOXES],
            (N, 5, 2, 2, 2),
        ),
    },
)
