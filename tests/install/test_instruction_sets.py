"""A CPU runs the widest kernels that it can, and never reaches code that it cannot run."""

import ctypes
import platform
import subprocess
from pathlib import Path

import pytest

import tf_roi_ops
from tests.harness.client import ROOT
from tests.install.call_graph import AVX2, AVX512, BASELINE, CallGraph
from tf_roi_ops._runtime import loader
from tf_roi_ops._runtime.loader import library

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has a choice")

CPU_FLAGS = Path("/proc/cpuinfo").read_text()
WIDEST = "avx512" if "avx512vl" in CPU_FLAGS else "avx2" if "avx2" in CPU_FLAGS else "baseline"


def test_the_build_uses_the_widest_set_of_this_cpu():
    assert tf_roi_ops.build_info()["cpu_isa"] == WIDEST


def test_no_cpu_can_reach_code_that_it_cannot_run():
    graph = CallGraph(library.kernels._name)
    assert graph.illegal_on(BASELINE) == graph.illegal_on(AVX2) == []
    # The walk gets from the entry points to the inner loops, and sees their instructions.
    names = " ".join(function.name for function in graph.reachable_on(BASELINE))
    assert "SumBins" in names and "RankNextBatch" in names  # The second is virtual.
    loops = [function for function in graph.reachable_on(AVX512) if "SumBins" in function.name]
    assert WIDEST == "baseline" or any(function.needs > BASELINE for function in loops)


@pytest.mark.parametrize(("flag", "cpu"), [("-mavx2", BASELINE), ("-mavx512f", AVX2)])
def test_the_check_finds_an_inline_function_that_was_linked_from_a_wide_object(flag, cpu, tmp_path):
    (tmp_path / "kernel.cc").write_text("""
        typedef float Floats __attribute__((vector_size(64)));
        inline __attribute__((noinline)) void Twice(Floats* x) { *x += *x; }
        namespace roi {
        struct Baseline {};
        struct Avx512 {};
        __attribute__((visibility("default"))) void Kernel(ISA, Floats* x) { Twice(x); }
        }""")

    def illegal_if_linked(*sources):
        subprocess.run(["g++", "-shared", "-o", "library.so", *sources], cwd=tmp_path, check=True)
        return CallGraph(tmp_path / "library.so").illegal_on(cpu)

    compile = ["g++", "-c", "-O1", "-fPIC", "-fvisibility=hidden", "kernel.cc"]
    for own in (["-DISA=Baseline", "-onarrow.o"], ["-DISA=Avx512", "-owide.o", flag]):
        subprocess.run([*compile, *own], cwd=tmp_path, check=True)
    assert illegal_if_linked("narrow.o", "wide.o") == []
    assert [name[:6] for name in illegal_if_linked("wide.o", "narrow.o")] == ["Twice("]


@pytest.mark.skipif(WIDEST == "baseline", reason="this CPU has no wider set")
@pytest.mark.skipif(not (ROOT / "build/release/host").exists(), reason="`make` builds the objects")
def test_a_build_for_a_narrower_cpu_says_so_with_the_remedy(tmp_path, monkeypatch):
    settings = [f"OUT={tmp_path}", "CPU_FROM=build/release", "ISA=baseline"]
    monkeypatch.setenv("MAKEFLAGS", "")
    subprocess.run(["make", "-f", "cc/build.mk", "kernels", *settings], cwd=ROOT, check=True)
    narrow = ctypes.CDLL(str(tmp_path / "none/libroi_kernels.so"))
    with pytest.warns(UserWarning, match=f"without {WIDEST}.*TF_ROI_OPS_ISA=all") as warned:
        assert loader._choose_cpu_isa(narrow) == "baseline"
        monkeypatch.setenv("TF_ROI_OPS_MAX_ISA", "baseline")  # Whoever asks for it knows.
        assert loader._choose_cpu_isa(narrow) == "baseline"
    assert len(warned) == 1
