"""An install with no compiler, and a build that fails."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.delenv("TF_ROI_OPS_NATIVE", raising=False)
    source = tmp_path / "source"
    for folder in ("cc", "tf_roi_ops"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("*.so"))
    for file in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        tmp_path / "site",
        source,
    ]

    def run(**environment):
        environment = {**os.environ, "PATH": "", "TF_ROI_OPS_CUDA": "0", **environment}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


@pytest.mark.release
def test_without_a_compiler_it_installs_checks_itself_and_trains(install, run_python, tmp_path):
    result = install(TF_ROI_OPS_NATIVE="0")
    assert result.returncode == 0, result.stderr
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    installed = {"PYTHONPATH": str(tmp_path / "site"), "PATH": ""}

    check = run_python("-m", "tf_roi_ops", **installed)
    assert "native      False" in check.stdout
    assert "self-check on CPU with XLA: passed" in check.stdout
    assert check.stderr.count("is using portable ops") == 1
    options = ["--steps", 3, "--size", 64, 64, "--no-xla"]  # Compiling would take a minute.
    training = run_python("-m", "examples.faster_rcnn", *options, **installed)
    assert "AP50" in training.stdout


def test_on_linux_a_failed_build_is_an_error_that_names_the_way_out(install):
    result = install()
    assert result.returncode != 0
    assert "the build needs make" in result.stderr and "TF_ROI_OPS_NATIVE=0" in result.stderr
