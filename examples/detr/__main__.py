"""Trains a small Deformable DETR on a Pascal VOC or COCO data set, or on generated scenes."""

import argparse

from examples.detection import training
from examples.detr.model import DETR


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.detr", description=__doc__)
    args = training.parse_arguments(parser, "detr", (1200, 2400), (256, 320), with_masks=False)
    training.run(DETR, args, with_masks=False)


if __name__ == "__main__":
    main()
