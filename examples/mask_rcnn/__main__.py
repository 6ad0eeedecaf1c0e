"""Trains a small Mask R-CNN on a data set in COCO's format, or on generated scenes."""

import argparse
import sys

from examples.faster_rcnn import data, training
from examples.mask_rcnn.model import MaskRCNN


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.mask_rcnn", description=__doc__)
    args = training.parse_arguments(parser, "mask_rcnn", (1000, 900), (256, 256))
    training.run(MaskRCNN, training.read_splits(args, with_masks=True), args, with_masks=True)


if __name__ == "__main__":
    try:
        main()
    except data.DataError as error:
        sys.exit(str(error))
