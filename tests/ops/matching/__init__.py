"""match_boxes, match_task_aligned and sample_matches."""

from tests.ops.matching import bad_calls, cases, raw_ops, reference
from tests.support.family import Family

N = None
BOXES = (N, 5, 4)

FAMILY = Family(
    references=[reference.match_boxes],
    edge_cases=[cases.edge_cases, cases.rotated_edge_cases],
    seeded_cases=[cases.seeded_cases, cases.rotated_cases],
    threaded_cases=[cases.threaded_cases],
    good_calls=bad_calls.GOOD_CALLS,
    bad_calls=bad_calls.BAD_CALLS,
    as_raw_ops=raw_ops.as_raw_ops,
    layers={
        "MatchBoxes": ({"negative_threshold": 0.3}, [BOXES, (N, 4)], ((N, 5),) * 2),
        "MatchTaskAligned": (
            {"top_k": 3, "mode": "iou"},
            [BOXES, (N, 5, 3), (5, 2), (N, N, 4), (N, N)],
            ((N, 5),) * 2,
        ),
    },
)
