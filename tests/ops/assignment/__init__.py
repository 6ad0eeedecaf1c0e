"""linear_assignment."""

from tests.ops.assignment import bad_calls, cases, raw_ops, reference
from tests.support.family import Family

FAMILY = Family(
    references=[reference.linear_assignment],
    edge_cases=[cases.edge_cases],
    seeded_cases=[cases.seeded_cases],
    threaded_cases=[cases.threaded_cases],
    good_calls=bad_calls.GOOD_CALLS,
    bad_calls=bad_calls.BAD_CALLS,
    as_raw_ops=raw_ops.as_raw_ops,
    layers={"LinearAssignment": ({}, [(None, 9, 4)], ((None, 9), (None, 4)))},
)
