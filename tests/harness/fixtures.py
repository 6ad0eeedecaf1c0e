"""The `harness` fixture: the CPU kernels without TensorFlow, on each instruction set in turn."""

import functools
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.harness.client import ROOT, Harness
from tests.ops import run_as_raw_ops
from tests.support.case import Case
from tests.support.inputs import random_map

HARNESS = ROOT / "build/release/none/harness"
CPU_FLAGS = {"baseline": "", "avx2": "avx2", "avx512": "avx512vl"}


@functools.cache
def built_sets():
    symbols = subprocess.check_output(["nm", "--demangle", "--defined-only", HARNESS], text=True)
    sets = {name.lower() for name in re.findall(r"MarkLinked\(roi::(\w+)\)", symbols)}
    assert "baseline" in sets
    return sets


@pytest.fixture(params=[pytest.param(isa, marks=pytest.mark.harness) for isa in CPU_FLAGS])
def harness(request):
    if not HARNESS.exists():
        pytest.skip("`make test` builds the harness")
    if CPU_FLAGS[request.param] not in Path("/proc/cpuinfo").read_text():
        pytest.skip(f"this CPU has no {request.param}")
    if request.param not in built_sets():
        pytest.skip(f"TF_ROI_OPS_ISA=all builds {request.param} too")
    with Harness(
        [HARNESS], environment={**os.environ, "TF_ROI_OPS_MAX_ISA": request.param}
    ) as started:
        yield started


def with_upstream(case, harness):
    """Spares a large case the slow reference."""
    values = run_as_raw_ops(
        Case("", case.function, case.inputs, case.options, dtype=case.dtype), harness
    ).outputs[0]
    case.given_upstream = random_map(np.random.default_rng(1), values.shape, case.dtype)
    return case
