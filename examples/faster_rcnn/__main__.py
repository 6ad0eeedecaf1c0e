"""Trains a small Faster R-CNN on a Pascal VOC or COCO data set, or on generated scenes."""

import argparse
import sys
from functools import partial
from pathlib import Path

from examples.faster_rcnn import data, training
from examples.faster_rcnn.model import POOLINGS, FasterRCNN
from examples.faster_rcnn.voc import read_voc


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.faster_rcnn", description=__doc__)
    add = parser.add_argument
    add("--voc", type=Path, metavar="DIR", help="holds Annotations, ImageSets and JPEGImages")
    add("--train-split", default="train", help="a list in ImageSets/Main (default: train)")
    add("--eval-split", default="val", help="likewise (default: val)")
    add("--pooling", choices=POOLINGS, default="roi_align")
    add("--deformable", action="store_true", help="deformable convolutions in the backbone")
    args = training.parse_arguments(parser, "faster_rcnn", (2000, 1600), (256, 320))
    if args.voc:
        print(f"Reading {args.voc}")
        splits = {
            f"{args.voc}: the {use} split {name}": read_voc(args.voc, name, args.size)
            for use, name in [("training", args.train_split), ("evaluation", args.eval_split)]
        }
    else:
        splits = training.read_splits(args, with_masks=False)
    training.run(
        partial(FasterRCNN, pooling=args.pooling, deformable=args.deformable),
        splits,
        args,
        with_masks=False,
    )


if __name__ == "__main__":
    try:
        main()
    except data.DataError as error:
        sys.exit(str(error))
