"""Writes a LiteRT file."""

import tempfile
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tf_roi_ops._core.keras_internals import input_signature_of


def write(model: keras.Model, path: Path, signature: Any, settings: dict[str, Any]) -> None:
    """Converts by way of a SavedModel, as Keras does. Its export cannot copy the outputs."""

    def serve(*args: Any) -> Any:  # Inputs with no name of their own are named after `args`.
        return tf.nest.map_structure(_copied, model(*args, training=False))

    signature = signature or input_signature_of(model)
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint(
        "serve", serve, signature if isinstance(signature, list | tuple) else [signature]
    )
    with tempfile.TemporaryDirectory() as folder:
        archive.write_out(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.experimental_enable_resource_variables = True
        _apply(converter.target_spec, "target_spec", settings.pop("target_spec"))
        _apply(converter, "converter", settings)
        path.write_bytes(converter.convert())


def _apply(target: Any, name: str, settings: dict[str, Any]) -> None:
    for key, value in settings.items():
        if not hasattr(target, key):
            raise ValueError(f"export: Unknown {name} attribute '{key}'.")
        setattr(target, key, value)


def _copied(output: Any) -> Any:
    """Copies an output that could be empty.

    LiteRT keeps the old buffer of a tensor that a `Reshape` makes empty, as with no boxes, and then
    refuses to read it: "Invalid tensor size". The result of a gather does not have that fault.
    """
    if not isinstance(output, tf.Tensor) or output.shape.is_fully_defined():
        return output
    return tf.ensure_shape(tf.gather(output, tf.range(tf.shape(output)[0])), output.shape)
