"""The parts of `make gpu-check` that must not first fail on a borrowed GPU."""

import re
import subprocess
import sys

from tests.gpu_check import build
from tests.gpu_check.__main__ import Step, report, run
from tests.harness.check import check_all
from tests.harness.client import ROOT, Harness


def test_it_compiles_what_make_would(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("MAKEFLAGS", "")
    settings = ["GPU=emulated", "ISA=all", "CXXFLAGS=", "CCACHE=", f"OUT={build.OUT}"]
    make = ["make", "-nB", "-f", "tests/harness/build.mk", "harness", *settings]
    # Make also precompiles headers, and renames each object when it is finished.
    extras = r"-MT \S+ -MF \S+|-I\S+ -Icc -fpch-preprocess -include precompiled.h|\.part"
    lines = re.sub(extras, "", subprocess.check_output(make, text=True)).splitlines()
    by_make = [line.split() for line in lines if " -c " in line and "c++-header" not in line]
    assert sorted(build.compilations("emulated")) == sorted(by_make)


def test_the_report_has_steps_that_failed_hung_or_could_not_run():
    def step(name, code):
        return Step(name, [sys.executable, "-uc", f"print('{name} began'); {code}"])

    outcomes = [
        run(step("crash", "1 / 0"), None),
        run(step("hang", "import time; time.sleep(600)"), 3),
        run(Step("absent", [], "a tool"), None),
        run(step("fine", ""), None),
    ]
    text = report(outcomes, rehearse=False)
    for row in (
        "crash | FAILED |",
        "hang | FAILED: stopped",
        "not run: needs a tool",
        "fine | passed",
    ):
        assert row in text
    assert "ZeroDivisionError" in text
    assert "hang began" in text


def test_cases_go_on_after_a_failure(capsys):
    checked = []

    def check(case, *_):
        checked.append(case)
        assert case != "b"

    assert check_all("abc", check, Harness(["cat"]))
    assert checked == ["a", "b", "c"]
    assert "FAILED at b" in capsys.readouterr().err
    assert not check_all("ac", check, Harness(["cat"]))
