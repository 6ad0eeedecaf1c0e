"""Has cc/build.mk compile the libraries, and ships the sources for a later rebuild."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
TENSORFLOW = "tensorflow>=2.20,<2.23"
NVCC = runpy.run_path(str(ROOT / "tf_roi_ops/_runtime/nvcc.py"))

# If the target environment has a TensorFlow, it is the one to build for, and nothing need be
# downloaded. pip hides that environment behind PYTHONPATH, which -E ignores.
TARGET_PYTHON = [sys.executable, "-E"]
TARGET_HAS_TENSORFLOW = any(
    (NVCC["target_version"](name) or "").startswith(("2.20.", "2.21.", "2.22."))
    for name in ("tensorflow", "tensorflow_cpu")
)


class BuildAfresh(build_py):
    def run(self) -> None:
        # setuptools keeps the modules of an earlier build, and one that has moved since could hide
        # its successor.
        shutil.rmtree(Path(self.build_lib) / "tf_roi_ops", ignore_errors=True)
        super().run()


class BuildWithLibraries(BuildAfresh):
    def run(self) -> None:
        super().run()
        package = (ROOT if self.editable_mode else Path(self.build_lib)) / "tf_roi_ops"
        python = TARGET_PYTHON if TARGET_HAS_TENSORFLOW else [sys.executable]
        script = ROOT / "tf_roi_ops/_runtime/build.py"
        command: list[str | Path] = [*python, script, package, NVCC["choose"]()]
        if subprocess.run(command).returncode != 0:
            sys.exit(1)  # The script has named the cause, which a traceback would bury.
        if not self.editable_mode:
            shutil.copytree(ROOT / "cc", package / "cc")


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]  # The libraries use no Python API.


if sys.platform == "linux" and os.environ.get("TF_ROI_OPS_NATIVE") != "0":
    setup(
        cmdclass={"build_py": BuildWithLibraries, "bdist_wheel": WheelForAnyPython},
        distclass=NativeDistribution,
        setup_requires=([] if TARGET_HAS_TENSORFLOW else [TENSORFLOW]) + NVCC["requirements"](),
    )
else:
    setup(cmdclass={"build_py": BuildAfresh})  # Python alone, which uses the portable ops.
