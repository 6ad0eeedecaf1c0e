"""A package for each family of ops, and the one table of cases that every back end runs.

Each package has a `FAMILY`, and is found by being here. Its modules have the same names in all:

reference.py  Slow NumPy versions of the functions, written from the manual.
cases.py      Calls whose results are stated, or come from the reference.
bad_calls.py  A good call of each function, and changes that spoil it.
raw_ops.py    What the package's Python does, for the harness.
fuzz.py       Random calls of the ops, and how to check their results.
model.py      Outputs for the model of every layer, where tests/support/models.py lacks them.
test_*.py     Gradient checks, and all that a table cannot state.

Only the last three may import TensorFlow, which the machine of a GPU check may lack.
"""

import importlib.util
import pkgutil

from tests.support import golden

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


def modules_named(name):
    """The module of this name in each family that has one."""
    names = (f"{__name__}.{family}.{name}" for family in NAMES)
    return [importlib.import_module(x) for x in names if importlib.util.find_spec(x)]


FAMILIES = [importlib.import_module(f"{__name__}.{name}").FAMILY for name in NAMES]

REFERENCES = {each.__name__: each for family in FAMILIES for each in family.references}
FAMILY_OF = {each.__name__: family for family in FAMILIES for each in family.references}

GOLDEN = list(golden.cases())
EDGE = [case for family in FAMILIES for cases in family.edge_cases for case in cases()]
SEEDED = [case for family in FAMILIES for cases in family.seeded_cases for case in cases()]
CASES = [*GOLDEN, *EDGE, *SEEDED]


def run_as_raw_ops(case, run, second_order=True):
    """`run` takes a RawCall and returns its outputs."""
    return FAMILY_OF[case.function].as_raw_ops(case, run, second_order)
