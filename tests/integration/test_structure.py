"""Imports point down the layers, and no family reaches into another."""

import ast
import re

import pytest

from tests.harness.client import ROOT
from tf_roi_ops._runtime import nvcc

PACKAGE = ROOT / "tf_roi_ops"
# A package may import those of a lower level. The top-level modules may import all.
LEVELS = {
    "_runtime": 0,
    "_core": 1,
    "_boxes": 2,
    "_maps": 2,
    "_ops": 3,
    "_export": 4,
    "_jax": 4,
    "_evaluation": 4,
}


def python_imports():
    """Yields the path of each module within the package, and each dotted name that it imports."""
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((own, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = ["tf_roi_ops", *own[: -node.level]] if node.level else []
                base += node.module.split(".") if node.module else []
                yield from ((own, [*base, alias.name]) for alias in node.names)


def test_python_imports():
    imports = list(python_imports())
    assert len(imports) > 500
    for own, (package, *name) in imports:
        assert package != "unittest", own
        if package != "tf_roi_ops" or own[0] not in LEVELS:
            continue
        assert name[0] == own[0] or LEVELS.get(name[0], 9) < LEVELS[own[0]], (own, name)
        if name[0] == "_ops" and tuple(name[:2]) != own[:2]:
            assert name[2] == "api" and not name[-1].startswith("_"), (own, name)


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        (r"tensorflow\.(python|compiler)|autograph_info__|skip_input_indices", ["tf_internals.py"]),
        (r"(from|import) keras\.src|_keras_mask|model\._[a-z]", ["keras_internals.py"]),
        (r"(from|import) tf2onnx\b(?! )|from tf2onnx import", ["tf2onnx_internals.py"]),
        (r"locals\(\)", []),
    ],
)
def test_private_names_of_other_libraries_have_one_file_and_arguments_have_names(pattern, files):
    assert [x.name for x in PACKAGE.rglob("*.py") if re.search(pattern, x.read_text())] == files


def test_only_the_adapter_imports_jax_and_no_op_names_it():
    assert {own[0] for own, name in python_imports() if name[0].startswith("jax")} == {"_jax"}
    assert not [x for x in PACKAGE.glob("_ops/**/*.py") if "jax" in x.read_text().lower()]


def test_the_installer_and_the_kernels_advise_the_same_commands():
    """One runs before there is a library, and the other where there is no Python."""
    source = (ROOT / "cc/kernels/common/cuda/probe.cu").read_text()
    assert nvcc.GET_NVCC_12 in source and nvcc.REINSTALL in source


def test_cpp_includes():
    kernels = ROOT / "cc/kernels"
    paths = [path for path in kernels.glob("*/**/*") if path.is_file()]
    assert len(paths) > 100
    for path in paths:
        own, text = path.relative_to(kernels).parts[0], path.read_text()
        assert text.startswith(("// ", "/* ")), f"{path} does not say what it is for"
        assert own == "adapters" or '#include "tensorflow' not in text, path
        for folder, name in re.findall(r'#include "cc/kernels/(\w+)/(.*)"', text):
            is_family = own not in ("common", "adapters")
            assert folder in (own, "common") or (is_family and name == "op.h"), (path, folder)
