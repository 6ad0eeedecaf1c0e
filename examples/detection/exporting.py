"""Writes a detector as a file that is ready to use."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

import tf_roi_ops
from examples import runtimes
from examples.detection import data
from examples.detection.detector import Detector
from examples.detection.photographs import OnPhotographs

QUANTISED = ("int8", "float16", "dynamic_range")
CALIBRATION_IMAGES = 32


def quantising(kind: str, scenes: list[data.Scene]) -> dict[str, Any]:
    """The arguments of `export`."""
    settings: dict[str, Any] = {"optimizations": [tf.lite.Optimize.DEFAULT]}
    if kind == "float16":
        settings["target_spec"] = {"supported_types": [tf.float16]}
    if kind == "int8":
        samples = [[scene.image] for scene in scenes[:CALIBRATION_IMAGES]]
        settings["representative_dataset"] = lambda: samples
    return settings


def exported(
    detector: Detector, kind: str, training: list[data.Scene], args: argparse.Namespace
) -> Callable[[np.ndarray], runtimes.Arrays]:
    """Writes a file in a format, or a LiteRT file with a kind of quantisation, and opens it."""
    format: Any = "litert" if kind in QUANTISED else kind
    path = args.out / (f"{kind}.tflite" if kind in QUANTISED else runtimes.FILES[format])
    settings = quantising(kind, training) if kind in QUANTISED else {}
    ops, model = args.onnx_ops if format == "onnx" else None, OnPhotographs(detector)
    tf_roi_ops.export(model, path, ops=ops, input_signature=list(model.signature), **settings)
    print(f"Wrote {path}")
    library = tf_roi_ops.onnxruntime_library() if ops == "native" else None
    run_file = runtimes.load(path, format, library=library)

    def on_a_batch_of_one(images: np.ndarray) -> runtimes.Arrays:
        found = run_file({"image": images[0].astype(np.uint8)})
        return {name: x[None] for name, x in found.items() if name != "class_names"}

    return on_a_batch_of_one
