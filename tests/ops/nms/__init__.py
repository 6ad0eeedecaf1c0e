"""nms and multiclass_nms."""

from tests.ops.nms import bad_calls, cases, multiclass_cases, raw_ops, reference
from tests.support.family import Family

N = None
BOXES = (N, 5, 4)

FAMILY = Family(
    references=[reference.nms, reference.multiclass_nms],
    edge_cases=[
        cases.edge_cases,
        cases.subnormal_cases,
        multiclass_cases.edge_cases,
        cases.rotated_edge_cases,
    ],
    seeded_cases=[
        cases.seeded_cases,
        cases.round_cases,
        multiclass_cases.seeded_cases,
        multiclass_cases.long_cases,
        multiclass_cases.agnostic_cases,
        cases.rotated_cases,
    ],
    threaded_cases=[cases.threaded_cases],
    good_calls=bad_calls.GOOD_CALLS,
    bad_calls=bad_calls.BAD_CALLS,
    as_raw_ops=raw_ops.as_raw_ops,
    layers={
        "NMS": ({"max_output_size": 3}, [BOXES, (N, 5)], ((N, 3), (N,))),
        "MultiClassNMS": (
            {"max_output_size": 3, "method": "linear", "max_per_class": 2},
            [BOXES, (N, 5, N)],
            ((N, 3, 4), (N, 3), (N, 3), (N, 3), (N,)),
        ),
    },
)
