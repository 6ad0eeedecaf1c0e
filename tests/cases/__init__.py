"""The one table of cases that every back end runs. Nothing here imports TensorFlow."""

from tests.cases import edge, golden, seeded
from tests.cases.case import Case, Result

GOLDEN = list(golden.cases())
CASES = [*GOLDEN, *edge.cases(), *seeded.cases()]

__all__ = ["CASES", "GOLDEN", "Case", "Result"]
