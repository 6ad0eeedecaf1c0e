"""Writes a model to a file that runs without this package."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.checks import Checks
from tf_roi_ops._core.raw_ops import PREFIX
from tf_roi_ops._export import files, quantisation

if TYPE_CHECKING:
    import keras

Format: TypeAlias = Literal["tf_saved_model", "onnx", "litert"]
Ops: TypeAlias = Literal["exact", "standard", "native"]
SUFFIXES: dict[str, Format] = {".onnx": "onnx", ".tflite": "litert"}
LEAST_KERAS = {"tf_saved_model": (3, 10), "onnx": (3, 12), "litert": (3, 13)}

_SAVED_MODEL = context.Target(is_exported=True, has_our_kernels=False)
_LITERT = replace(_SAVED_MODEL, is_tensorflow=False, has_float64=False, has_quick_gathers=False)
_STILL_COMPILED = (
    "export: the model still holds native ops of tf_roi_ops. They come from a tf.function that "
    "was traced earlier, or from a loaded SavedModel. Export a model that has not run yet, such as "
    "one fresh from its .keras file."
)


def export(
    model: keras.Model,
    path: str | os.PathLike[str],
    format: Format | None = None,
    *,
    ops: Ops | None = None,
    **kwargs: Any,
) -> None:
    """Keras's `model.export` with our ops in portable form, for inference without this package.

    If it fails or is interrupted, `path` has the old export or the new one, whole.

    Args:
        model: A Keras model.
        path: A local folder for a SavedModel, or a local file. For LiteRT it ends in `.tflite`.
        format: `"tf_saved_model"`, `"onnx"` or `"litert"`. By default a path that ends in `.onnx`
            or `.tflite` chooses it, and any other gives a SavedModel.
        ops: What stands for our ops in an ONNX file. `"exact"`, the default, gives our results for
            every input. `"standard"` gives a small file with no control flow, for TensorRT and
            quantisers. `"native"` calls our own kernels, in ONNX Runtime with
            `onnxruntime_library`.
        **kwargs: As for `model.export`, such as `input_signature`. For LiteRT, `optimizations`,
            `representative_dataset` and `target_spec` quantise convolutions and dense layers.

    Raises:
        ImportError: If the format's extra is not installed.
        TypeError: If `model` is no Keras 3 model.
        ValueError: If the path or a setting does not suit the format, an op has no standard form,
            or a native op would be left in the file.
    """
    check = Checks("export")
    if format is None:
        format = SUFFIXES.get(Path(path).suffix, "tf_saved_model")
    check.choice("format", format, get_args(Format))
    ops = "exact" if ops is None else ops
    if format == "onnx":
        check.choice("ops", ops, get_args(Ops))
    elif ops != "exact":
        rule = f"be 'exact' for {format}, as only ONNX has 'standard' and 'native'"
        raise check.error(ValueError, "ops", rule, repr(ops))
    if "://" in os.fspath(path):
        raise check.error(ValueError, "path", "be local", path)
    path = Path(path).resolve()
    if format == "litert" and path.suffix != ".tflite":
        raise check.error(ValueError, "path", "end in .tflite", path)
    is_folder = format == "tf_saved_model"
    if path.exists() and path.is_dir() != is_folder:
        raise check.error(ValueError, "path", f"be a {'folder' if is_folder else 'file'}", path)
    _check_keras(check, model, format)

    from tf_roi_ops._export import litert, onnx  # They import Keras.

    # By default, Keras would print the temporary path.
    signature, verbose = kwargs.pop("input_signature", None), kwargs.pop("verbose", False)
    with files.staged(path) as new:
        if format == "onnx":
            with _writing(new, onnx.target_for(check, model, ops, kwargs.get("opset_version"))):
                onnx.write(model, new, ops, signature)
        elif format == "litert":
            kwargs, to_quantise = quantisation.split(check, kwargs)
            with _writing(new, _LITERT):
                litert.write(model, new, signature, kwargs)
            if to_quantise:
                inputs = tf.nest.flatten(signature or getattr(model, "inputs", []))
                quantisation.apply(
                    check, to_quantise, new, [getattr(x, "name", "") for x in inputs]
                )
        else:
            with _writing(new, _SAVED_MODEL):
                model.export(str(new), format, verbose, signature, **kwargs)


def _check_keras(check: Checks, model: Any, format: str) -> None:
    import keras  # Not before: the functions work where Keras cannot start.

    if not isinstance(model, keras.Model):
        rule = "be a Keras 3 model. Export any other within `with tf_roi_ops.portable():`"
        raise check.error(TypeError, "model", rule, type(model))
    if keras.config.backend() != "tensorflow":
        raise RuntimeError(
            "export needs Keras's TensorFlow back end. Save the model as a .keras file, and load "
            "and export that with KERAS_BACKEND=tensorflow."
        )
    if tuple(map(int, re.findall(r"\d+", keras.__version__)[:2])) < LEAST_KERAS[format]:
        least = "{}.{}".format(*LEAST_KERAS[format])
        python = " That needs Python 3.11." if format == "litert" else ""
        raise ImportError(
            f"export: the format {format} needs Keras {least} or later, and this is "
            f"{keras.__version__}. Run `pip install 'keras>={least}'`.{python}"
        )


@contextlib.contextmanager
def _writing(path: Path, target: context.Target) -> Iterator[None]:
    """Has ops take their form for `target`, and checks that the file holds none that it lacks."""
    try:
        with context.requesting(target):
            yield
    except Exception as error:
        if not target.has_our_kernels and PREFIX in str(error):
            raise ValueError(_STILL_COMPILED) from error
        raise
    graph = path / "saved_model.pb" if path.is_dir() else path
    if not target.has_our_kernels and PREFIX.encode() in graph.read_bytes():
        raise ValueError(_STILL_COMPILED)
