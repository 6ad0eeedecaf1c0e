"""The examples in docstrings and in the manual run, and print what they say."""

import doctest
import importlib
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import tensorflow as tf

import tf_roi_ops
from tf_roi_ops._ops.sampling import filters

ROOT = Path(__file__).parents[2]
PACKAGE = Path(tf_roi_ops.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in PACKAGE.rglob("*.py")
    if ">>>" in path.read_text()
]
NEEDS_EXTRAS = ROOT / "docs" / "deployment.md"  # tests/export runs it.
RUN_ELSEWHERE = ("tutorial", "jax")  # By tests/examples and tests/jax_adapter.
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text() and page != NEEDS_EXTRAS and page.stem not in RUN_ELSEWHERE
]


@pytest.fixture
def tf32(monkeypatch):
    """As on a user's GPU. A CPU has no TF32, so here `deform_conv2d` rounds its factors alike."""
    matmul = tf.matmul

    def rounded(x):
        return tf.cast(tf.cast(x, tf.float16), x.dtype)  # It has 11 bits too.

    def with_tf32(a, b, **options):
        return matmul(rounded(a), rounded(b), **options)

    monkeypatch.setattr(filters, "tf", SimpleNamespace(**vars(tf) | {"matmul": with_tf32}))
    tf.config.experimental.enable_tensor_float_32_execution(True)
    yield
    tf.config.experimental.enable_tensor_float_32_execution(False)


def test_docstrings(tf32):
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs={"tf": tf}) for name in MODULES
    ]
    assert sum(result.attempted for result in results) > 20
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_in_the_manual(page, tmp_path, monkeypatch, tf32):
    monkeypatch.chdir(tmp_path)
    run_code_of(page)


def run_code_of(page):
    script = Path("page.py").resolve()  # AutoGraph wants the source in a file.
    script.write_text(
        "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))
    )
    runpy.run_path(str(script))
