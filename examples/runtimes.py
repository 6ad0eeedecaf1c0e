"""Runs an exported file. Nothing here needs tf_roi_ops, and each runtime only its own package."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

Arrays = dict[str, np.ndarray]
Format = Literal["tf_saved_model", "onnx", "litert"]
FILES: dict[Format, str] = {
    "tf_saved_model": "saved_model",
    "onnx": "model.onnx",
    "litert": "model.tflite",
}


def load(
    path: Path,
    runtime: Format | Literal["openvino"],
    threads: int | None = None,
    library: str | None = None,
) -> Callable[[Arrays], Arrays]:
    """A function from inputs to outputs, both by name. A native ONNX file needs `library`."""
    if runtime == "onnx":
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads or 0
        if library:
            settings.register_custom_ops_library(library)
        session = onnxruntime.InferenceSession(path, settings)
        names = [output.name for output in session.get_outputs()]
        return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))

    if runtime == "openvino":
        import openvino

        # By default, some CPUs compute in bfloat16, which cannot hold a coordinate.
        hints = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads or 0}
        model = openvino.Core().compile_model(path, "CPU", hints)
        names = [min(output.names, key=len) for output in model.outputs]
        return lambda inputs: dict(zip(names, model(inputs).values(), strict=True))

    if runtime == "litert":
        from ai_edge_litert.interpreter import Interpreter

        runner = Interpreter(str(path), num_threads=threads).get_signature_runner()
        return lambda inputs: runner(**inputs)

    import tensorflow as tf

    loaded = tf.saved_model.load(str(path))
    return lambda inputs: {k: v.numpy() for k, v in loaded.signatures["serve"](**inputs).items()}
