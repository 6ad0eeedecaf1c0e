"""take."""

from tests.support.family import Family

N = None
BOXES = (N, 5, 4)

FAMILY = Family(
    layers={
        "Take": ({"fill": -1, "batch_dims": 1}, [BOXES, (N, 3)], (N, 3, 4)),
    },
)
