"""Trains a small Mask R-CNN on a data set in COCO's format, or on generated scenes."""

import argparse

from examples.detection import arguments, training
from examples.mask_rcnn.model import MaskRCNN


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.mask_rcnn", description=__doc__)
    args = arguments.parse(parser, "mask_rcnn", (1000, 900), (256, 256), with_masks=True)
    training.run(MaskRCNN, args)


if __name__ == "__main__":
    main()
