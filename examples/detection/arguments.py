"""The command line that all detectors share."""

import argparse
from importlib.util import find_spec
from pathlib import Path

import tf_roi_ops
from examples import runtimes
from examples.detection import data
from examples.detection.backbones import SCRATCH
from examples.detection.exporting import QUANTISED

GENERATED_SIZE = (128, 128)
EXTRAS = {"onnx": ["tf2onnx", "onnxruntime"], "litert": ["ai_edge_litert"]}


def parse(
    parser: argparse.ArgumentParser,
    name: str,
    steps: tuple[int, int],
    size: data.Canvas,
    with_masks: bool = False,
    backbone: str = SCRATCH,
) -> argparse.Namespace:
    """Adds the options of all detectors. `steps` are the defaults with a data set and without."""
    add = parser.add_argument
    parser.set_defaults(voc=None, yolo=None, with_masks=with_masks)
    if not with_masks:
        add("--yolo", type=Path, metavar="YAML", help="the data.yaml of labels in YOLO's format")
        add("--voc", type=Path, metavar="DIR", help="holds Annotations, ImageSets and JPEGImages")
        add("--train-split", default="train", help="a list in ImageSets/Main (default: train)")
        add("--eval-split", default="val", help="likewise (default: val)")
    add("--train", type=Path, metavar="JSON", help="the annotations to train on, in COCO's format")
    add("--val", type=Path, metavar="JSON", help="those to evaluate on")
    add("--images", type=Path, metavar="DIR", help="the folder that file names start from")
    add("--val-images", type=Path, metavar="DIR", help="if those of --val are elsewhere")
    add(
        "--backbone",
        default=backbone,
        help=f"a timm ResNet, by its name on the Hugging Face hub or its folder, or {SCRATCH} "
        f"(default: {backbone})",
    )
    add("--steps", type=int, help=f"default: {steps[0]} with a data set, else {steps[1]}")
    add("--size", type=int, nargs=2, help=f"height and width: {size}, or {GENERATED_SIZE} likewise")
    add("--export", nargs="+", default=[], choices=runtimes.FILES, help="and run those files too")
    add("--onnx-ops", choices=("exact", "standard", "native"), help="the kind of ONNX file")
    add("--quantize", nargs="+", default=[], choices=QUANTISED, help="likewise, LiteRT files")
    add("--no-xla", action="store_true")
    add("--out", type=Path, default=Path("out", name), help="for the model and the picture")
    args = parser.parse_args()
    of_coco = [args.train, args.val, args.images]
    is_coco = any([*of_coco, args.val_images])
    if is_coco and not all(of_coco):
        parser.error("give --train, --val and --images together")
    if sum(map(bool, [is_coco, args.voc, args.yolo])) > 1:
        parser.error("give only one of --train, --voc and --yolo")
    is_generated = not (is_coco or args.voc or args.yolo)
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
