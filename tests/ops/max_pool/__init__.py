"""max_pool_with_mask and max_unpool."""

from tests.ops.max_pool import bad_calls, cases, raw_ops, reference
from tests.support.family import Family

N = None
MAP = (N, N, N, 8)

FAMILY = Family(
    references=[reference.max_pool_with_mask, reference.max_unpool],
    edge_cases=[cases.edge_cases, cases.maximum_cases],
    seeded_cases=[cases.seeded_cases, cases.unpooling_cases],
    threaded_cases=[cases.threaded_cases],
    good_calls=bad_calls.GOOD_CALLS,
    bad_calls=bad_calls.BAD_CALLS,
    as_raw_ops=raw_ops.as_raw_ops,
    layers={
        "MaxPoolWithMask": (
            {"pool_size": 3, "strides": (2, 1), "padding": "same"},
            [(N, 7, N, 8)],
            ((N, 4, N, 8),) * 2,
        ),
        "MaxUnpool": ({"output_size": (5, 7)}, [MAP, MAP], (N, 5, 7, 8)),
    },
)
