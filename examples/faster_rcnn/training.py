"""Trains a detector, then scores, saves, exports and draws it."""

import argparse
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tf_roi_ops
from examples import runtimes
from examples.faster_rcnn import data, report
from examples.faster_rcnn.coco import read_coco
from examples.faster_rcnn.model import STRIDES, FasterRCNN

BATCH_SIZE = 4
STEPS_PER_EPOCH = 200
GENERATED_SIZE = (128, 128)
EXTRAS = {"onnx": ["tf2onnx", "onnxruntime"], "litert": ["ai_edge_litert"]}
QUANTISED = ("int8", "float16", "dynamic_range")
CALIBRATION_IMAGES = 32

Splits = dict[str, list[data.Scene]]  # To train on and to evaluate, by what errors call them.


def parse_arguments(
    parser: argparse.ArgumentParser,
    name: str,
    steps: tuple[int, int],
    size: data.Canvas,
) -> argparse.Namespace:
    """Adds the options of all detectors. `steps` are the defaults with a data set and without."""
    add = parser.add_argument
    add("--train", type=Path, metavar="JSON", help="the annotations to train on, in COCO's format")
    add("--val", type=Path, metavar="JSON", help="those to evaluate on")
    add("--images", type=Path, metavar="DIR", help="the folder that file names start from")
    add("--val-images", type=Path, metavar="DIR", help="if those of --val are elsewhere")
    add("--steps", type=int, help=f"default: {steps[0]} with a data set, else {steps[1]}")
    add("--size", type=int, nargs=2, help=f"height and width: {size}, or {GENERATED_SIZE} likewise")
    add("--export", nargs="+", default=[], choices=runtimes.FILES, help="and run those files too")
    add("--quantize", nargs="+", default=[], choices=QUANTISED, help="likewise, LiteRT files")
    add("--no-xla", action="store_true")
    add("--out", type=Path, default=Path("out", name), help="for the model and the picture")
    args = parser.parse_args()
    of_coco, voc = [args.train, args.val, args.images], getattr(args, "voc", None)
    if any([*of_coco, args.val_images]) and (voc or not all(of_coco)):
        parser.error(f"give --train, --val and --images together{', or else --voc' * bool(voc)}")
    is_generated = not (args.train or voc)
    args.size = tuple(args.size or (GENERATED_SIZE if is_generated else size))
    if args.steps is None:
        args.steps = steps[is_generated]
    if args.steps < 1:
        parser.error(f"--steps must be at least 1, got {args.steps}")
    if any(side < 1 or side % STRIDES[-1] for side in args.size):
        parser.error(f"--size must be positive multiples of {STRIDES[-1]}, got {args.size}")
    for format in args.export:  # Now, and not after the training.
        if not all(map(find_spec, EXTRAS.get(format, []))):
            parser.error(f"--export {format} needs `pip install {' '.join(EXTRAS[format])}`")
    if args.quantize and not find_spec("ai_edge_quantizer"):
        parser.error("--quantize needs `pip install ai-edge-quantizer`")
    return args


def read_splits(args: argparse.Namespace, with_masks: bool) -> Splits:
    """Those of `--train` and `--val`, or else generated ones."""
    if not args.train:
        return {"train": data.generate(2000, args.size, 1), "val": data.generate(100, args.size, 2)}
    print(f"Reading {args.train} and {args.val}")
    val_images = args.val_images or args.images
    return {
        f"--train {args.train}": read_coco(args.train, args.images, args.size, with_masks),
        f"--val {args.val}": read_coco(args.val, val_images, args.size, with_masks),
    }


def prepare(
    model: FasterRCNN, scenes: list[data.Scene], steps: int, xla: bool, with_masks: bool
) -> tf.data.Dataset:
    """Builds and compiles the model, and returns its training batches."""
    first = next(data.batches(scenes, model.classes, BATCH_SIZE, with_masks))
    model(first[0])
    warmup = steps // 20 + 1
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, max(steps - warmup, 1), warmup_target=2e-3, warmup_steps=warmup
    )
    model.compile(
        keras.optimizers.AdamW(rate, weight_decay=0.05, global_clipnorm=5), jit_compile=xla
    )
    return tf.data.Dataset.from_generator(
        lambda: data.batches(scenes, model.classes, BATCH_SIZE, with_masks),
        output_signature=tuple(tf.TensorSpec(x.shape, x.dtype) for x in first),
    ).prefetch(2)


def fit(model: FasterRCNN, batches: tf.data.Dataset, steps: int) -> None:
    epochs, start = -(-steps // STEPS_PER_EPOCH), time.perf_counter()
    history = model.fit(
        batches,
        epochs=epochs,
        steps_per_epoch=steps // epochs,
        shuffle=False,
        verbose=1 if sys.stdout.isatty() else 2,
        callbacks=[keras.callbacks.TerminateOnNaN()],
    )
    if not np.isfinite(history.history["loss"]).all():
        sys.exit("The loss is not finite.")
    print(f"Trained in {time.perf_counter() - start:.0f} s")


def quantising(kind: str, scenes: list[data.Scene]) -> dict[str, Any]:
    """The arguments of `export`."""
    settings: dict[str, Any] = {"optimizations": [tf.lite.Optimize.DEFAULT]}
    if kind == "float16":
        settings["target_spec"] = {"supported_types": [tf.float16]}
    if kind == "int8":
        samples = [[scene.image[None]] for scene in scenes[:CALIBRATION_IMAGES]]
        settings["representative_dataset"] = lambda: samples
    return settings


def exported(
    model: FasterRCNN, size: data.Canvas, path: Path, format: runtimes.Format, **settings: Any
) -> report.Detector:
    signature = [tf.TensorSpec([None, *size, 3], name="images")]
    tf_roi_ops.export(model, path, format, input_signature=signature, **settings)
    run_file = runtimes.load(path, format)
    return lambda images: run_file({"images": images})


def run(
    make_model: Callable[[list[str]], FasterRCNN],
    splits: Splits,
    args: argparse.Namespace,
    with_masks: bool,
) -> None:
    for name, scenes in splits.items():
        if not any(scene.names for scene in scenes):
            raise data.DataError(f"{name} has no labelled object.")
    training, held_out = splits.values()
    classes = sorted({name for scene in training + held_out for name in scene.names})
    print(f"{len(training)} images to train on and {len(held_out)} to evaluate")
    print(f"Classes: {', '.join(classes)}")
    args.out.mkdir(parents=True, exist_ok=True)

    keras.utils.set_random_seed(0)
    model = make_model(classes)
    fit(model, prepare(model, training, args.steps, not args.no_xla, with_masks), args.steps)
    model.save(args.out / "detector.keras")
    found = report.detect(model.predict_on_batch, held_out)
    for name, value in report.average_precision(held_out, found, classes).items():
        print(f"{name}: {value:.3f}")
    report.draw(held_out, found, classes, args.out / "detections.png")
    print(f"Wrote detector.keras and detections.png to {args.out}")

    for kind in args.export + args.quantize:
        format: runtimes.Format = "litert" if kind in QUANTISED else kind
        settings = quantising(kind, training) if kind in QUANTISED else {}
        path, picture = (
            args.out / runtimes.FILES.get(kind, f"{kind}.tflite"),
            f"detections_{kind}.png",
        )
        by_file = report.detect(exported(model, args.size, path, format, **settings), held_out)
        report.draw(held_out, by_file, classes, args.out / picture)
        scores = report.average_precision(held_out, by_file, classes).items()
        summary = ", ".join(
            f"{name} {value:.3f}" for name, value in scores if name.endswith("AP50")
        )
        print(f"Wrote {path.name}, which found {picture}: {summary}")
        if kind not in QUANTISED:
            print(report.agreement(found, by_file))
