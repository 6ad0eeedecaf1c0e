"""Trains a one-stage detector on labelled photographs, or on generated scenes."""

import argparse

from examples.detection import arguments, training
from examples.yolo.model import YOLO


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.yolo", description=__doc__)
    args = arguments.parse(
        parser, "yolo", (1100, 300), (256, 320), backbone="timm/resnet18.a1_in1k"
    )
    training.run(YOLO, args)


if __name__ == "__main__":
    main()
