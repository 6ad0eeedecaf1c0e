"""Trains a detector, then scores, saves, exports and draws it."""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from examples import runtimes
from examples.detection import backbones, checks, data, drawing
from examples.detection.backbones import SCRATCH
from examples.detection.coco import read_coco
from examples.detection.detector import Detector
from examples.detection.exporting import exported
from examples.detection.voc import read_voc
from examples.detection.yolo_labels import read_yolo
from tf_roi_ops.callbacks import COCOEvaluation

BATCH_SIZE = 4
STEPS_PER_EPOCH = 200

Run = Callable[[np.ndarray], runtimes.Arrays]  # From images to their detections.
Splits = dict[str, list[data.Scene]]  # To train on and to evaluate, by what errors call them.


def read_splits(args: argparse.Namespace) -> Splits:
    """Those of `--yolo`, of `--voc`, or of `--train` and `--val`, or else generated ones."""
    if args.yolo:
        print(f"Reading {args.yolo}")
        return {
            f"{args.yolo}: {name}": read_yolo(args.yolo, name, args.size)
            for name in ("train", "val")
        }
    if args.voc:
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
        f"--train {args.train}": read_coco(args.train, args.images, args.size, args.with_masks),
        f"--val {args.val}": read_coco(args.val, val_images, args.size, args.with_masks),
    }


def prepare(model: Detector, scenes: list[data.Scene], steps: int, xla: bool) -> tf.data.Dataset:
    """Builds and compiles the model, and returns its training batches."""
    batches = partial(
        data.batches, scenes, model.classes, BATCH_SIZE, model.has_masks, model.most_shift
    )
    first = next(batches())
    model(first[0])
    warmup = steps // 20 + 1
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, max(steps - warmup, 1), warmup_target=2e-3, warmup_steps=warmup
    )
    model.compile(
        keras.optimizers.AdamW(rate, weight_decay=0.05, global_clipnorm=5), jit_compile=xla
    )
    return tf.data.Dataset.from_generator(
        batches,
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


def train(make_model: Callable[..., Detector], args: argparse.Namespace) -> None:
    pretrained = None if args.backbone == SCRATCH else backbones.read_pretrained(args.backbone)
    splits = read_splits(args)
    for name, scenes in splits.items():
        if not any(scene.names for scene in scenes):
            raise data.DataError(f"{name} has no labelled object.")
    training, scenes = splits.values()
    classes = checks.classes_of(training + scenes)
    print(f"{len(training)} images to train on and {len(scenes)} to evaluate")
    print(f"Classes: {', '.join(classes)}")
    args.out.mkdir(parents=True, exist_ok=True)

    keras.utils.set_random_seed(0)
    model = make_model(classes, backbone=pretrained and pretrained.layout)
    if pretrained:
        backbones.load_weights(model.pyramid, pretrained.weights)
    held_out = data.HeldOut(scenes, classes, args.with_masks)
    evaluation = COCOEvaluation(held_out)
    fit(model, prepare(model, training, args.steps, not args.no_xla), args.steps, evaluation)
    model.save(args.out / "detector.keras")
    print(f"Wrote {args.out / 'detector.keras'}")
    report(model.predict_on_batch, evaluation, held_out, args.out / "detections.png")
    for kind in args.export + args.quantize:
        run_file = exported(model, kind, training, args)
        report(run_file, evaluation, held_out, args.out / f"detections_{kind}.png")


def run(make_model: Callable[..., Detector], args: argparse.Namespace) -> None:
    try:
        train(make_model, args)
    except data.DataError as error:
        sys.exit(str(error))
