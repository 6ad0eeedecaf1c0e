"""What the families share to run a case as raw ops."""

import importlib
import sys
from types import ModuleType

import numpy as np

from tests.harness.client import ROOT, Typed

# The package's options, under another name, as its own __init__.py would import TensorFlow.
_package = sys.modules["roi_options"] = ModuleType("roi_options")
_package.__path__ = [str(ROOT / "tf_roi_ops")]
for _path in (ROOT / "tf_roi_ops/_ops").glob("*/options.py"):
    importlib.import_module(f"roi_options._ops.{_path.parent.name}.options")
options_class = importlib.import_module("roi_options._core.options").options_class
NO_INDICES = Typed(np.zeros(0), "int64")


def op_and_attrs(case):
    op = case.function.title().replace("_", "")
    if op.endswith("RoiAlign") and "box_format" in case.options:
        op = f"Rotated{op}"
    given = {name: value for name, value in case.options.items() if name != "row_lengths"}
    return op, options_class(op)(**given).attributes()


def check_reread(reread, maxima):
    """The second-order ops read the candidates that an argmax names, which are the maxima."""
    finite = np.isfinite(maxima)
    subnormal = np.finfo(np.promote_types(maxima.dtype, np.float32)).tiny  # May be flushed.
    np.testing.assert_allclose(reread[finite], maxima[finite], 0, subnormal)
