"""Writes a model to a file that runs without this package."""

import importlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_roi_ops._options import Checks
from tf_roi_ops._portable import context, onnx_nodes

FORMATS = ("tf_saved_model", "onnx", "litert")
ONNX_OPSET = 18  # The last that tf2onnx writes.

_OUR_OPS = "RoiOps>"
_STILL_COMPILED = (
    "export: the model still holds compiled ops of tf_roi_ops. They come from a tf.function that "
    "was traced earlier, or from a loaded SavedModel. Export a model that has not run yet, such as "
    "one fresh from its .keras file."
)


def export(
    model: Any, path: str | os.PathLike[str], format: str = "tf_saved_model", **kwargs: Any
) -> None:
    """Keras's `model.export` with stock ops in place of ours, for inference without this package.

    If it fails, whatever was at `path` stays as it was.

    Args:
        model: A Keras model.
        path: A local folder for a SavedModel, or a local file. For LiteRT it ends in `.tflite`.
        format: `"tf_saved_model"`, `"onnx"` or `"litert"`. A LiteRT file has builtin ops only.
        **kwargs: For `model.export`, such as `input_signature`.

    Raises:
        ImportError: If the format's extra is not installed.
        ValueError: If a compiled op would be left in the file.
    """
    check = Checks("export")
    check.choice("format", format, FORMATS)
    if "://" in os.fspath(path):
        raise check.error(ValueError, "path", "be local", path)
    path = Path(path).resolve()
    if format == "litert" and path.suffix != ".tflite":
        raise check.error(ValueError, "path", "end in .tflite", path)
    is_folder = format == "tf_saved_model"
    if path.exists() and path.is_dir() != is_folder:
        raise check.error(ValueError, "path", f"be a {'folder' if is_folder else 'file'}", path)

    import keras  # Not before: the functions work where Keras cannot start.

    kwargs = {"verbose": False, **kwargs}  # Keras would name the temporary path.
    if format == "onnx":
        _prepare_onnx()
        kwargs["opset_version"] = kwargs.get("opset_version") or ONNX_OPSET
        if isinstance(model, keras.Function) and kwargs.get("input_signature") is None:
            # Or Keras refuses a functional model that has not been called, such as a loaded one.
            kwargs["input_signature"] = [keras.tree.map_structure(_spec_of, model.input)]
    if format == "litert":
        builtins = {"supported_ops": [tf.lite.OpsSet.TFLITE_BUILTINS]}
        kwargs["target_spec"] = builtins | kwargs.get("target_spec", {})

    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export", dir=path.parent) as folder:
        staged = Path(folder, path.name)
        _write(model, staged, format, kwargs)
        for file in _files(staged):
            target = path.parent / file.relative_to(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)


def _write(model: Any, path: Path, format: str, kwargs: dict[str, Any]) -> None:
    try:
        with context.requesting(context.Target(format, kwargs.get("opset_version", 0))):
            model.export(str(path), format=format, **kwargs)
    except Exception as error:
        if _OUR_OPS in str(error):
            raise ValueError(_STILL_COMPILED) from error
        raise
    graph = path / "saved_model.pb" if path.is_dir() else path
    if _OUR_OPS.encode() in graph.read_bytes():
        raise ValueError(_STILL_COMPILED)
    if format == "onnx":
        _finish_onnx(path)


def _spec_of(symbol: Any) -> tf.TensorSpec:
    return tf.TensorSpec(symbol.shape, symbol.dtype, symbol.name)


def _files(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.rglob("*")), reverse=True) if path.is_dir() else [path]


def _prepare_onnx() -> None:
    try:
        handlers = importlib.import_module("tf2onnx.handler")
    except ImportError as error:
        raise ImportError(
            "export: ONNX needs the package's `onnx` extra. Run `pip install 'tf2onnx>=1.17'`."
        ) from error
    handlers.tf_op("PyFunc")(onnx_nodes.MarkerHandler)


def _finish_onnx(path: Path) -> None:
    import onnx

    def nodes_of(graph: Any) -> Iterator[Any]:
        for node in graph.node:
            yield node
            for attribute in node.attribute:
                yield from nodes_of(attribute.g)

    model = onnx.load(path)
    # A length of 0, as with no boxes, would otherwise mean "as in the input".
    made = {
        name for node in nodes_of(model.graph) if node.op_type != "Constant" for name in node.output
    }
    for node in nodes_of(model.graph):
        if node.op_type == "Reshape" and node.input[1] in made and not node.attribute:
            node.attribute.append(onnx.helper.make_attribute("allowzero", 1))
    onnx.checker.check_model(model)  # tf2onnx only logs what it cannot convert.
    onnx.save(model, path)
