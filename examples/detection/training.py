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
from examples.detection import data, drawing
from examples.detection.coco import read_coco
from examples.detection.detector import Detector
from examples.detection.voc import read_voc
from tf_roi_ops.callbacks import COCOEvaluation

BATCH_SIZE = 4
STEPS_PER_EPOCH = 200
GENERATED_SIZE = (128, 128)
EXTRAS = {"onnx": ["tf2onnx", "onnxruntime"], "litert": ["ai_edge_litert"]}
QUANTISED = ("int8", "float16", "dynamic_range")
CALIBRATION_IMAGES = 32

Run = Callable[[np.ndarray], runtimes.Arrays]  # From images to their detections.
Splits = dict[str, list[data.Scene]]  # To train on and to evaluate, by what errors call them.


def parse_arguments(
    parser: argparse.ArgumentParser,
    name: str,
    steps: tuple[int, int],
    size: data.Canvas,
    with_masks: bool,
) -> argparse.Namespace:
    """Adds the options of all detectors. `steps` are the defaults with a data set and without."""
    add = parser.add_argument
    if not with_masks:
        add("--voc", type=Path, metavar="DIR", help="holds Annotations, ImageSets and JPEGImages")
        add("--train-split", default="train", help="a list in ImageSets/Main (default: train)")
        add("--eval-split", default="val", help="likewise (default: val)")
    add("--train", type=Path, metavar="JSON", help="the annotations to train on, in COCO's format")
    add("--val", type=Path, metavar="JSON", help="those to evaluate on")
    add("--images", type=Path, metavar="DIR", help="the folder that file names start from")
    add("--val-images", type=Path, metavar="DIR", help="if those of --val are elsewhere")
    add("--steps", type=int, help=f"default: {steps[0]} with a data set, else {steps[1]}")
    add("--size", type=int, nargs=2, help=f"height and width: {size}, or {GENERATED_SIZE} likewise")
    add("--export", nargs="+", default=[], choices=runtimes.FILES, help="and run those files too")
    add("--onnx-ops", choices=("exact", "standard", "native"), help="the kind of ONNX file")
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
    if any(side < 1 or side % 32 for side in args.size):
        parser.error(f"--size must be positive multiples of 32, got {args.size}")
    for format in args.export:  # Now, and not after the training.
        if not all(map(find_spec, EXTRAS.get(format, []))):
            parser.error(f"--export {format} needs `pip install {' '.join(EXTRAS[format])}`")
    if args.onnx_ops == "native":
        try:
            tf_roi_ops.onnxruntime_library()
        except FileNotFoundError as error:
            parser.error(str(error))
    if args.quantize and not find_spec("ai_edge_quantizer"):
        parser.error("--quantize needs `pip install ai-edge-quantizer`")
    return args


def read_splits(args: argparse.Namespace, with_masks: bool) -> Splits:
    """Those of `--voc`, or of `--train` and `--val`, or else generated ones."""
    if getattr(args, "voc", None):
        print(f"Reading {args.voc}")
        return {
            f"{args.voc}: the {use} split {name}": read_voc(args.voc, name, args.size)
            for use, name in [("training", args.train_split), ("evaluation", args.eval_split)]
        }
    if not args.train:
        return {"train": data.generate(2000, args.size, 1), "val": data.generate(100, args.size, 2)}
    print(f"Reading {args.train} and {args.val}")
    val_images = args.val_images or args.images
    return {
        f"--train {args.train}": read_coco(args.train, args.images, args.size, with_masks),
        f"--val {args.val}": read_coco(args.val, val_images, args.size, with_masks),
    }


def prepare(model: Detector, scenes: list[data.Scene], steps: int, xla: bool) -> tf.data.Dataset:
    """Builds and compiles the model, and returns its training batches."""
    first = next(data.batches(scenes, model.classes, BATCH_SIZE, model.has_masks))
    model(first[0])
    warmup = steps // 20 + 1
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, max(steps - warmup, 1), warmup_target=2e-3, warmup_steps=warmup
    )
    model.compile(
        keras.optimizers.AdamW(rate, weight_decay=0.05, global_clipnorm=5), jit_compile=xla
    )
    return tf.data.Dataset.from_generator(
        lambda: data.batches(scenes, model.classes, BATCH_SIZE, model.has_masks),
        output_signature=tuple(tf.TensorSpec(x.shape, x.dtype) for x in first),
    ).prefetch(2)


def fit(model: Detector, batches: tf.data.Dataset, steps: int, evaluation: COCOEvaluation) -> None:
    epochs, start = -(-steps // STEPS_PER_EPOCH), time.perf_counter()
    history = model.fit(
        batches,
        epochs=epochs,
        steps_per_epoch=steps // epochs,
        shuffle=False,
        verbose=1 if sys.stdout.isatty() else 2,
        callbacks=[evaluation, keras.callbacks.TerminateOnNaN()],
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


def report(detect: Run, evaluation: COCOEvaluation, held_out: data.HeldOut, picture: Path) -> None:
    """Prints the AP of a model or of an exported file, and draws the first of its detections."""
    first: list[drawing.Detections] = []

    def noting(images: np.ndarray) -> runtimes.Arrays:
        found = detect(images)
        if len(first) < 6:
            first.append({name: rows[0] for name, rows in found.items()})
        return found

    figures = evaluation.evaluate(noting)
    for kind in ("", "mask_") if held_out.with_masks else [""]:
        names = {"AP": "AP", "AP50": "AP50"}
        if len(held_out.classes) > 1:
            names |= {f"AP50/{k}": f"AP50 {name}" for k, name in enumerate(held_out.classes)}
        shown = [
            f"{kind}{name} {figures[kind + key]:.3f}"
            for key, name in names.items()
            if kind + key in figures
        ]
        print(", ".join(shown))
    drawing.draw(held_out.scenes, first, held_out.classes, picture)
    print(f"Drew {picture}")


def exported(
    model: Detector, kind: str, training: list[data.Scene], args: argparse.Namespace
) -> Run:
    """Writes a file in a format, or a LiteRT file with a kind of quantisation, and opens it."""
    format: Any = "litert" if kind in QUANTISED else kind
    path = args.out / (f"{kind}.tflite" if kind in QUANTISED else runtimes.FILES[format])
    settings = quantising(kind, training) if kind in QUANTISED else {}
    ops = args.onnx_ops if format == "onnx" else None
    signature = [tf.TensorSpec([None, *args.size, 3], name="images")]
    tf_roi_ops.export(model, path, format, ops=ops, input_signature=signature, **settings)
    print(f"Wrote {path}")
    library = tf_roi_ops.onnxruntime_library() if ops == "native" else None
    run_file = runtimes.load(path, format, library=library)
    return lambda images: run_file({"images": images})


def train(
    make_model: Callable[[list[str]], Detector], args: argparse.Namespace, with_masks: bool
) -> None:
    splits = read_splits(args, with_masks)
    for name, scenes in splits.items():
        if not any(scene.names for scene in scenes):
            raise data.DataError(f"{name} has no labelled object.")
    training, scenes = splits.values()
    classes = sorted({name for scene in training + scenes for name in scene.names})
    print(f"{len(training)} images to train on and {len(scenes)} to evaluate")
    print(f"Classes: {', '.join(classes)}")
    args.out.mkdir(parents=True, exist_ok=True)

    keras.utils.set_random_seed(0)
    model, held_out = make_model(classes), data.HeldOut(scenes, classes, with_masks)
    evaluation = COCOEvaluation(held_out)
    fit(model, prepare(model, training, args.steps, not args.no_xla), args.steps, evaluation)
    model.save(args.out / "detector.keras")
    print(f"Wrote {args.out / 'detector.keras'}")
    report(model.predict_on_batch, evaluation, held_out, args.out / "detections.png")
    for kind in args.export + args.quantize:
        run_file = exported(model, kind, training, args)
        report(run_file, evaluation, held_out, args.out / f"detections_{kind}.png")


def run(
    make_model: Callable[[list[str]], Detector], args: argparse.Namespace, with_masks: bool
) -> None:
    try:
        train(make_model, args, with_masks)
    except data.DataError as error:
        sys.exit(str(error))
