"""Trains a small Faster R-CNN on a Pascal VOC folder, or on generated scenes."""

import argparse
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tf_roi_ops
from examples import runtimes
from examples.faster_rcnn import data, report
from examples.faster_rcnn.model import POOLINGS, STRIDES, FasterRCNN

BATCH_SIZE = 4
STEPS_PER_EPOCH = 200
EXTRAS = {"onnx": ["tf2onnx", "onnxruntime"], "litert": ["ai_edge_litert"]}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m examples.faster_rcnn", description=__doc__)
    add = parser.add_argument
    add("--voc", type=Path, metavar="DIR", help="holds Annotations, ImageSets and JPEGImages")
    add("--train-split", default="train", help="a list in ImageSets/Main (default: train)")
    add("--eval-split", default="val", help="likewise (default: val)")
    add("--pooling", choices=POOLINGS, default="roi_align")
    add("--steps", type=int, help="default: 2000 with --voc, else 1600")
    add("--size", type=int, nargs=2, help="height and width (256 320 with --voc, else 128 128)")
    add("--export", nargs="+", default=[], choices=runtimes.FILES, help="and run those files too")
    add("--no-xla", action="store_true")
    add("--out", type=Path, default=Path("out/faster_rcnn"), help="for the model and the picture")
    args = parser.parse_args()
    args.size = tuple(args.size or ((256, 320) if args.voc else (128, 128)))
    if args.steps is None:
        args.steps = 2000 if args.voc else 1600
    if args.steps < 1:
        parser.error(f"--steps must be at least 1, got {args.steps}")
    if any(side < 1 or side % STRIDES[-1] for side in args.size):
        parser.error(f"--size must be positive multiples of {STRIDES[-1]}, got {args.size}")
    for format in args.export:  # Now, and not after the training.
        if not all(map(find_spec, EXTRAS.get(format, []))):
            parser.error(f"--export {format} needs `pip install {' '.join(EXTRAS[format])}`")
    return args


def prepare(model: FasterRCNN, scenes: list[data.Scene], steps: int, xla: bool) -> tf.data.Dataset:
    """Builds and compiles the model, and returns its training batches."""
    first = next(data.batches(scenes, model.classes, BATCH_SIZE))
    model(first[0])
    warmup = steps // 20 + 1
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, max(steps - warmup, 1), warmup_target=2e-3, warmup_steps=warmup
    )
    model.compile(
        keras.optimizers.AdamW(rate, weight_decay=0.05, global_clipnorm=5), jit_compile=xla
    )
    return tf.data.Dataset.from_generator(
        lambda: data.batches(scenes, model.classes, BATCH_SIZE),
        output_signature=tuple(tf.TensorSpec(x.shape, x.dtype) for x in first),
    ).prefetch(2)


def export_and_detect(
    model: FasterRCNN, images: np.ndarray, path: Path, format: str
) -> report.Detections:
    signature = [tf.TensorSpec([None, *images.shape[1:]], name="images")]
    tf_roi_ops.export(model, path, format, input_signature=signature)
    detect = runtimes.load(path, format)
    batches = [detect({"images": image[None]}) for image in images]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def main() -> None:
    args = parse_arguments()
    keras.utils.set_random_seed(0)
    if args.voc:
        print(f"Reading {args.voc}")
        training = data.read_voc(args.voc, args.train_split, args.size)
        held_out = data.read_voc(args.voc, args.eval_split, args.size)
    else:
        training = data.generate(2000, args.size, seed=1)
        held_out = data.generate(100, args.size, seed=2)
    for split, scenes in [(args.train_split, training), (args.eval_split, held_out)]:
        if not any(scene.names for scene in scenes):
            raise data.DataError(f"{args.voc}: the split {split} has no labelled object.")
    classes = sorted({name for scene in training + held_out for name in scene.names})
    print(f"{len(training)} images to train on and {len(held_out)} to evaluate")
    print(f"Classes: {', '.join(classes)}")
    args.out.mkdir(parents=True, exist_ok=True)

    model = FasterRCNN(classes, args.pooling)
    epochs = -(-args.steps // STEPS_PER_EPOCH)
    batches = prepare(model, training, args.steps, xla=not args.no_xla)
    start = time.perf_counter()
    history = model.fit(
        batches,
        epochs=epochs,
        steps_per_epoch=args.steps // epochs,
        shuffle=False,
        verbose=1 if sys.stdout.isatty() else 2,
        callbacks=[keras.callbacks.TerminateOnNaN()],
    )
    if not np.isfinite(history.history["loss"]).all():
        sys.exit("The loss is not finite.")
    print(f"Trained in {time.perf_counter() - start:.0f} s")

    model.save(args.out / "detector.keras")
    images = np.stack([scene.image for scene in held_out]).astype(np.float32)
    found = model.predict(images, BATCH_SIZE, verbose=0)
    for name, value in report.average_precision(held_out, found, classes).items():
        print(f"{name}: {value:.3f}")
    report.draw(held_out, found, classes, args.out / "detections.png")
    print(f"Wrote detector.keras and detections.png to {args.out}")

    for format in args.export:
        path, picture = args.out / runtimes.FILES[format], f"detections_{format}.png"
        found = export_and_detect(model, images, path, format)
        report.draw(held_out, found, classes, args.out / picture)
        precision = report.average_precision(held_out, found, classes)["AP50"]
        print(f"Wrote {path.name}, which has an AP50 of {precision:.3f} and found {picture}")


if __name__ == "__main__":
    try:
        main()
    except data.DataError as error:
        sys.exit(str(error))
