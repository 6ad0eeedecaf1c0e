"""The one table of cases that every back end runs. Nothing here imports TensorFlow."""

from tests.cases import golden
from tests.families import (
    iou,
    masks,
    matching,
    max_pool,
    multiclass_nms,
    nms,
    points,
    regions,
    rotated,
)

FAMILIES = [
    m.FAMILY
    for m in (regions, iou, matching, nms, multiclass_nms, masks, max_pool, points, rotated)
]
REFERENCES = {each.__name__: each for family in FAMILIES for each in family.references}
FAMILY_OF = {each.__name__: family for family in FAMILIES for each in family.references}

GOLDEN = list(golden.cases())
EDGE = [case for family in FAMILIES for cases in family.edge_cases for case in cases()]
SEEDED = [case for family in FAMILIES for cases in family.seeded_cases for case in cases()]
CASES = [*GOLDEN, *EDGE, *SEEDED]


def run_as_raw_ops(case, run, second_order=True):
    """`run` takes a RawCall and returns its outputs."""
    return FAMILY_OF[case.function].as_raw_ops(case, run, second_order)
