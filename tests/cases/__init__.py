"""The one table of cases that every back end runs. Nothing here imports TensorFlow."""

from tests.cases import edge, golden, seeded
from tests.cases.case import Case, Result

GOLDEN = list(golden.cases())
EDGE = list(edge.cases())
CASES = [*GOLDEN, *EDGE, *seeded.cases()]

__all__ = ["CASES", "EDGE", "GOLDEN", "Case", "Result"]
