"""Trains a small Mask R-CNN on a data set in COCO's format, or on generated scenes."""

import argparse
import sys
from pathlib import Path

from examples.faster_rcnn import data, training
from examples.mask_rcnn.coco import read_coco
from examples.mask_rcnn.model import MaskRCNN


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.mask_rcnn", description=__doc__)
    add = parser.add_argument
    add("--train", type=Path, metavar="JSON", help="the annotations to train on")
    add("--val", type=Path, metavar="JSON", help="those to evaluate on")
    add("--images", type=Path, metavar="DIR", help="the folder that file names start from")
    add("--val-images", type=Path, metavar="DIR", help="if those of --val are elsewhere")
    args = training.parse_arguments(parser, "mask_rcnn", "train", (1000, 900), (256, 256))
    given = [args.train, args.val, args.images]
    if any([*given, args.val_images]) and not all(given):
        parser.error("give --train, --val and --images together")
    if args.train:
        print(f"Reading {args.train} and {args.val}")
        splits = {
            f"--train {args.train}": read_coco(args.train, args.images, args.size),
            f"--val {args.val}": read_coco(args.val, args.val_images or args.images, args.size),
        }
    else:
        splits = training.generated(args.size)
    training.run(MaskRCNN, splits, args, with_masks=True)


if __name__ == "__main__":
    try:
        main()
    except data.DataError as error:
        sys.exit(str(error))
