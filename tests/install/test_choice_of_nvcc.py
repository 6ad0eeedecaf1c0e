"""Which nvcc a build takes or fetches, on machines that the tests make up."""

import ctypes.util
import importlib.metadata

import pytest

from tf_roi_ops._runtime import nvcc
from tf_roi_ops._runtime.nvcc import PYPI_PACKAGES, Gpus

H100, OLD_DRIVER, V100, K80 = Gpus(13, 90), Gpus(12, 90), Gpus(13, 70), Gpus(11, 37)
TOO_NEW = "#error -- unsupported GNU version! gcc versions later than 11 are not supported!"


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Sets up a machine, and returns a function that installs an nvcc on it."""
    site = tmp_path / "site packages"

    def install(release, from_pypi=False, says=""):
        path = site / "nvidia/cu13/bin/nvcc" if from_pypi else tmp_path / "bin/nvcc"
        path.parent.mkdir(parents=True)
        path.write_text(f"#!/bin/sh\necho 'release {release}.0, {says}'\n")
        path.chmod(0o755)
        if from_pypi:
            (site / "nvidia_cuda_nvcc-13.0.dist-info").mkdir()
        return str(path)

    def set_up(gpus, wanted="", packages=(), system_cudnn=None):
        monkeypatch.setattr(nvcc, "target_version", dict.fromkeys(packages, "1.0").get)
        monkeypatch.setattr(ctypes.util, "find_library", {"cudnn": system_cudnn}.get)
        monkeypatch.setattr(nvcc, "find_gpus", lambda: gpus)
        monkeypatch.setenv("TF_ROI_OPS_CUDA", wanted)
        return install

    def in_site(name):
        return map(importlib.metadata.Distribution.at, site.glob(f"{name.replace('-', '_')}-*"))

    monkeypatch.setattr(importlib.metadata, "distributions", in_site)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "nowhere"))
    monkeypatch.delenv("NVCC", raising=False)
    return set_up


@pytest.mark.parametrize(("gpus", "wanted"), [(H100, ""), (H100, "1"), (None, "1")])
def test_pypi_supplies_a_missing_nvcc(machine, gpus, wanted):
    install = machine(gpus, wanted)
    assert nvcc.requirements() == PYPI_PACKAGES
    fetched = install(13, from_pypi=True)
    assert (nvcc.requirements(), nvcc.choose()) == ([], fetched)


@pytest.mark.parametrize(("gpus", "wanted"), [(None, ""), (H100, "0"), (K80, "")])
def test_nothing_is_fetched_for_a_cpu_build(machine, gpus, wanted):
    machine(gpus, wanted)
    assert (nvcc.requirements(), nvcc.choose()) == ([], "")


@pytest.mark.parametrize("gpus", [H100, OLD_DRIVER, V100])
def test_an_nvcc_that_suits_is_used(machine, gpus):
    own = machine(gpus)(12)
    assert (nvcc.requirements(), nvcc.choose()) == ([], own)


@pytest.mark.parametrize(
    ("setting", "builds"),
    [
        ({}, False),
        ({"wanted": "1"}, True),
        ({"packages": ["nvidia_cudnn_cu12"]}, True),
        ({"system_cudnn": "libcudnn.so.9"}, True),
        ({"packages": ["nvidia_cudnn_cu12", "tensorflow_cpu"]}, False),
        ({"packages": ["nvidia_cudnn_cu12"], "wanted": "0"}, False),
    ],
    ids=str,
)
def test_without_a_gpu_nvcc_alone_is_no_reason(machine, setting, builds, capsys):
    install = machine(None, **setting)
    assert nvcc.requirements() == (PYPI_PACKAGES if builds else [])
    own = install(12)
    assert (nvcc.requirements(), nvcc.choose()) == ([], own if builds else "")
    assert capsys.readouterr().err == ""


def test_the_target_is_seen_past_the_path_that_pip_sets(tmp_path, monkeypatch):
    (tmp_path / "only_for_the_build-1.0.dist-info").mkdir()
    (tmp_path / "only_for_the_build-1.0.dist-info/METADATA").write_text("Version: 1.0")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert nvcc.target_version("only_for_the_build") is None
    assert nvcc.target_version("pytest") == pytest.__version__


@pytest.mark.parametrize("gpus", [OLD_DRIVER, V100])
def test_nvcc_13_is_kept_from_a_machine_that_could_not_run_its_code(machine, gpus, capsys):
    machine(gpus, "1")
    assert nvcc.requirements() == []
    with pytest.raises(SystemExit, match="cuda-nvcc=12"):
        nvcc.choose()

    own = machine(gpus)(13)
    assert nvcc.choose() == ""
    assert "cuda-nvcc=12" in capsys.readouterr().err

    machine(gpus, "1")
    assert nvcc.choose() == own


@pytest.mark.parametrize(
    ("says", "words"),
    [
        (TOO_NEW, r"no g\+\+ later than 11.*CXX=g\+\+-11"),
        ("mathcalls.h(206): error: exception specification is incompatible", "glibc.*13.2"),
        ("nvcc fatal : no cicc", "cannot compile.*no cicc"),
    ],
)
def test_an_nvcc_that_cannot_compile_here(machine, says, words):
    install = machine(OLD_DRIVER)
    install(12, says=says)
    with pytest.raises(SystemExit, match=f"{words}.*TF_ROI_OPS_CUDA=0"):
        nvcc.choose()

    machine(H100)
    assert nvcc.requirements() == PYPI_PACKAGES
    assert install(13, from_pypi=True) == nvcc.choose()


@pytest.mark.parametrize(
    ("gpus", "wanted", "settings"),
    [
        (V100, "", {"CUDA_ARCHS": "-arch=sm_70"}),
        (Gpus(13, 120), "", {"CUDA_ARCHS": "-arch=sm_120"}),
        (Gpus(13, 130), "", {"CUDA_ARCHS": "-arch=sm_120"}),
        (H100, "1", {"TF_ROI_OPS_ISA": "all"}),
        (None, "", {"TF_ROI_OPS_ISA": "all"}),
    ],
)
def test_only_a_build_for_this_machine_leaves_others_out(
    machine, monkeypatch, gpus, wanted, settings
):
    path = machine(gpus, wanted)(12, says="sm_70 sm_90 sm_100 sm_120")
    [name] = settings
    monkeypatch.delenv(name, raising=False)
    assert nvcc.build_settings(path) == settings
    assert nvcc.build_settings("") == {}
    monkeypatch.setenv(name, "the user's choice")
    assert nvcc.build_settings(path) == {}


def test_a_wrong_setting_is_refused(machine):
    machine(None, "yes")
    with pytest.raises(SystemExit, match="TF_ROI_OPS_CUDA must be 0 or 1, got 'yes'"):
        nvcc.requirements()
