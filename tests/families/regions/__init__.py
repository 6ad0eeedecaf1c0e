"""The five region ops, which are too much for one module."""

from tests.families.family import Family
from tests.families.regions import bad_calls, edge, raw_ops, reference, seeded

FAMILY = Family(
    references=[
        reference.roi_align,
        reference.roi_pool,
        reference.ps_roi_pool,
        reference.ps_roi_align,
        reference.multilevel_roi_align,
    ],
    edge_cases=[
        edge.sampling_cases,
        edge.hostile_box_cases,
        edge.maximum_cases,
        edge.pyramid_cases,
        edge.long_sum_cases,
        edge.photograph_cases,
    ],
    seeded_cases=[
        seeded.region_cases,
        seeded.box_form_cases,
        seeded.pyramid_cases,
        seeded.crowded_cases,
    ],
    good_calls=bad_calls.GOOD_CALLS,
    bad_calls=bad_calls.BAD_CALLS,
    as_raw_ops=raw_ops.as_raw_ops,
    fuzz_rounds={
        raw_ops.fuzz: 12,
        raw_ops.fuzz_bytes: 1,
        raw_ops.fuzz_long_bins: 0.1,
        raw_ops.fuzz_column: 1,
        raw_ops.fuzz_counts: 2,
    },
)
