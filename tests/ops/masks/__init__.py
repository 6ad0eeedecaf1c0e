"""crop_masks and paste_masks."""

from tests.ops.masks import bad_calls, cases, raw_ops, reference
from tests.support.family import Family

N = None
MAP, BOXES = (N, N, N, 8), (N, 5, 4)

FAMILY = Family(
    references=[reference.crop_masks, reference.paste_masks],
    edge_cases=[cases.crop_cases, cases.paste_cases],
    seeded_cases=[cases.seeded_cases],
    threaded_cases=[cases.threaded_cases],
    good_calls=bad_calls.GOOD_CALLS,
    bad_calls=bad_calls.BAD_CALLS,
    as_raw_ops=raw_ops.as_raw_ops,
    layers={
        "CropMasks": ({"output_size": (2, 3)}, [MAP, BOXES, (N, N)], (N, 5, 2, 3)),
        "PasteMasks": ({"image_size": (7, 9), "threshold": None}, [MAP, BOXES], (N, 5, 7, 9)),
    },
)
