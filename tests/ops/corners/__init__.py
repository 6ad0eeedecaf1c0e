"""rotated_to_corners and corners_to_rotated, which have no op of their own."""

from tests.support.family import Family

FAMILY = Family()
