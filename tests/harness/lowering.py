"""What the families share to run a case as raw ops."""

import runpy

import numpy as np

from tests.harness.client import ROOT, Typed

# By its path, as importing the package would import TensorFlow.
OPTIONS = runpy.run_path(str(ROOT / "tf_roi_ops" / "_options.py"))
NO_INDICES = Typed(np.zeros(0), "int64")


def op_and_attrs(case):
    op = case.function.title().replace("_", "")
    if op.endswith("RoiAlign") and "box_format" in case.options:
        op = f"Rotated{op}"
    given = {name: value for name, value in case.options.items() if name != "row_lengths"}
    return op, OPTIONS["as_attributes"](OPTIONS[op](**given))


def check_reread(reread, maxima):
    """The second-order ops read the candidates that an argmax names, which are the maxima."""
    finite = np.isfinite(maxima)
    subnormal = np.finfo(np.promote_types(maxima.dtype, np.float32)).tiny  # May be flushed.
    np.testing.assert_allclose(reread[finite], maxima[finite], 0, subnormal)
