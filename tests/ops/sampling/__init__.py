"""grid_sample, deformable_attention and deform_conv2d."""

from tests.ops.sampling import bad_calls, cases, raw_ops, reference
from tests.support.family import Family

N = None
MAP = (N, N, N, 8)

FAMILY = Family(
    references=[reference.grid_sample, reference.deformable_attention, reference.deform_conv2d],
    edge_cases=[cases.reported_cases, cases.hostile_cases, cases.empty_cases],
    seeded_cases=[
        cases.seeded_cases,
        cases.channels_first_cases,
        cases.mode_cases,
        cases.few_channel_cases,
    ],
    threaded_cases=[cases.threaded_cases],
    good_calls=bad_calls.GOOD_CALLS,
    bad_calls=bad_calls.BAD_CALLS,
    as_raw_ops=raw_ops.as_raw_ops,
    layers={
        "GridSample": ({"padding": "border"}, [MAP, (N, 3, N, 2)], (N, 3, N, 8)),
        "DeformableAttention": (
            {"points_per_level": (1, 2)},
            [[MAP, MAP], (N, 5, 2, 3, 2), (N, N, N, N)],
            (N, 5, 8),
        ),
        "DeformConv2D": (
            {"filters": 4, "kernel_size": (3, 1), "offset_groups": 2},
            [(N, 7, N, 8)],
            (N, 5, N, 4),
        ),
    },
)
