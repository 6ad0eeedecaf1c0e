"""box_iou and its loss."""

from tests.ops.iou import bad_calls, cases, raw_ops, reference
from tests.support.family import Family

N = None
BOXES = (N, 5, 4)

FAMILY = Family(
    references=[reference.box_iou],
    edge_cases=[cases.edge_cases, cases.long_sum_cases, cases.rotated_edge_cases],
    seeded_cases=[cases.seeded_cases, cases.rotated_cases],
    threaded_cases=[cases.threaded_cases],
    good_calls=bad_calls.GOOD_CALLS,
    bad_calls=bad_calls.BAD_CALLS,
    as_raw_ops=raw_ops.as_raw_ops,
    layers={
        "BoxIoU": ({"mode": "ciou", "box_format": "xywh"}, [BOXES, (N, 4)], (N, 5, N)),
    },
)
