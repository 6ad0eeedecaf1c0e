"""Trains a small Faster R-CNN on labelled photographs, or on generated scenes."""

import argparse
from functools import partial

from examples.detection import arguments, training
from examples.faster_rcnn.model import POOLINGS, FasterRCNN


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.faster_rcnn", description=__doc__)
    add = parser.add_argument
    add("--pooling", choices=POOLINGS, default="roi_align")
    add("--deformable", action="store_true", help="deformable convolutions in the backbone")
    args = arguments.parse(parser, "faster_rcnn", (2000, 1600), (256, 320))
    make_model = partial(FasterRCNN, pooling=args.pooling, deformable=args.deformable)
    training.run(make_model, args)


if __name__ == "__main__":
    main()
