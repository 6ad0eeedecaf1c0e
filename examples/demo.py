"""Pools boxes from a photograph, draws them, and times RoIAlign beside crop_and_resize."""

from pathlib import Path

import numpy as np
import skimage.data
import tensorflow as tf
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import tf_roi_ops
from benchmarks import in_tensorflow
from benchmarks.workloads import WORKLOADS

BOXES = {
    "face": (165, 55, 285, 185),
    "patch": (125, 305, 215, 395),
    "shuttle": (345, 5, 470, 290),
    "helmet": (275, 340, 505, 510),
}
SIZES = (56, 14)


def draw(path: Path) -> None:
    photograph = skimage.data.astronaut().astype(np.float32) / 255
    crops = [tf_roi_ops.roi_align(photograph[None], list(BOXES.values()), size) for size in SIZES]

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(1, 1.9))[0]
    whole, grid = left.subplots(), right.subplots(len(SIZES), len(BOXES))
    whole.imshow(photograph, extent=(0, 512, 512, 0))
    for k, (name, (x1, y1, x2, y2)) in enumerate(BOXES.items()):
        whole.add_patch(
            Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color=f"C{k}", linewidth=2)
        )
        for axes, size, pooled in zip(grid[:, k], SIZES, crops, strict=True):
            axes.imshow(tf.clip_by_value(pooled[k], 0, 1))
            axes.set_title(f"{name}, {size} x {size}", color=f"C{k}", size=10)
    for axes in (whole, *grid.flat):
        axes.axis("off")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path)
    print(f"Wrote {path}")


def compare() -> None:
    work = WORKLOADS["align_box"]()
    print("512 boxes from two 50 x 76 x 256 maps, into 7 x 7 bins of 2 x 2 samples:")
    print(f"{'':28}{'forward':>10}{'forward + backward':>22}")
    ours, theirs = in_tensorflow.ours(work), in_tensorflow.peers(work)["crop_and_resize"]
    for name, times in [("tf_roi_ops.roi_align", ours), ("tf.image.crop_and_resize", theirs)]:
        print(f"{name:28}{times.forward:7.1f} ms{times.train:19.1f} ms")


if __name__ == "__main__":
    draw(Path("out/demo.png"))
    with tf.device("/CPU:0"):
        compare()
