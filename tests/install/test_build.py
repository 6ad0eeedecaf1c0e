"""Builds that fail, with a script in the compiler's place."""

import os
import re
import runpy
import shutil
from pathlib import Path
from unittest import mock

import pytest

ROOT = Path(__file__).parents[2]
# Writes its output file. For the file that ends in $FAILS_AT, it stops halfway and prints $SAYS.
COMPILER = """#!/bin/bash
case $1 in
  -dumpversion) echo "${VERSION:-12}"; exit ;;
  -dumpmachine) echo x86_64-linux-gnu; exit ;;
esac
[ "${*: -2:1}" = -o ] || exit 1
output=${*: -1}
echo half > "$output"
if [[ $FAILS_AT && $output == *"$FAILS_AT"* ]]; then printf "$SAYS" >&2; exit 1; fi
echo whole > "$output"
"""


@pytest.fixture
def build(tmp_path):
    """Builds a copy of the sources into `tmp_path`, and returns the libraries there."""
    shutil.copytree(ROOT / "cc", tmp_path / "cc")
    shutil.copytree(ROOT / "tf_roi_ops/_runtime", tmp_path / "tf_roi_ops/_runtime")
    compiler = tmp_path / "compiler"
    compiler.write_text(COMPILER)
    compiler.chmod(0o755)
    main = runpy.run_path(str(tmp_path / "tf_roi_ops/_runtime/build.py"))["main"]

    def run(**environment):
        usual = {"CXX": str(compiler), "CCACHE_DISABLE": "1", "TF_ROI_OPS_ISA": "baseline"}
        with mock.patch.dict(os.environ, usual | environment):
            main(tmp_path, "")
        return sorted(tmp_path.glob("*.so"))

    return run


@pytest.mark.parametrize(
    ("output", "says", "cause"),
    [
        ("nms/cpu.o", r"In function f:\ncpu.cc:3: error: no x\n", "cpu.cc:3: error: no x"),
        ("nms/cpu.o", r"g++: fatal error: Killed signal\n", "killed for lack of memory"),
        ("libroi_kernels.so", r"ld: No space left on device\n", "No space left on device"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing_to_load(build, tmp_path, output, says, cause):
    assert len(build()) == 2
    (tmp_path / "build/release/baseline/cc/kernels/nms/cpu.o").unlink()  # As if it had been edited.
    with pytest.raises(SystemExit, match=f"the build failed: .*{re.escape(cause)}.*NATIVE=0"):
        build(FAILS_AT=output, SAYS=says)
    assert not list(tmp_path.glob("*.so"))

    assert [library.read_text() for library in build()] == ["whole\n"] * 2
    assert {file.read_text() for file in tmp_path.rglob("*.o")} == {"whole\n"}


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({"CXX": "no-such-compiler"}, "needs no-such-compiler, which is not on PATH"),
        ({"VERSION": "9.4.0"}, r"needs g\+\+ 11 or later, and .* is 9.4.0"),
        ({"TF_ROI_OPS_ISA": "sse9"}, "TF_ROI_OPS_ISA must be native, all, .* got 'sse9'"),
    ],
)
def test_a_wrong_tool_or_setting_is_named(build, environment, cause):
    with pytest.raises(SystemExit, match=cause):
        build(**environment)


def test_an_interrupted_copy_leaves_no_kernels_and_a_finished_build_is_left_alone(build, tmp_path):
    def copy_half(source, target):
        target.write_text("half" if "libroi" in source.name else "whole\n")
        if "libroi" in source.name:
            raise KeyboardInterrupt

    with mock.patch.object(shutil, "copy2", copy_half), pytest.raises(KeyboardInterrupt):
        build()
    assert not (tmp_path / "libroi_kernels.so").exists()

    libraries = build()
    with mock.patch.object(Path, "unlink") as unlink:
        assert build() == libraries
    unlink.assert_not_called()


def test_another_choice_of_instruction_sets_links_again(build, tmp_path):
    build(TF_ROI_OPS_ISA="all")
    with pytest.raises(SystemExit, match="linked"):
        build(FAILS_AT="libroi_kernels.so", SAYS="linked")
