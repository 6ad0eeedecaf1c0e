"""Trains a small Deformable DETR on labelled photographs, or on generated scenes."""

import argparse

from examples.detection import arguments, training
from examples.detr.model import DETR


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.detr", description=__doc__)
    args = arguments.parse(parser, "detr", (1200, 2400), (256, 320))
    training.run(DETR, args)


if __name__ == "__main__":
    main()
