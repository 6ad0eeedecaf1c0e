"""Draws rotated.png from what the library takes each box to be."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import tf_roi_ops

USERS = {
    "rotated_radians_cw": "mmrotate, Ultralytics, OpenVINO's NMS,\nmmcv's IoU and NMS",
    "rotated_radians_ccw": "mmcv's roi_align_rotated\nby default",
    "rotated_degrees_cw": "OpenCV's RotatedRect\n",
    "rotated_degrees_ccw": "torchvision's cxcywhr,\ndetectron2",
}
centres = np.mgrid[:12, :12][::-1].transpose(1, 2, 0)[None] + 0.5

figure = Figure(figsize=(11, 4.2), layout="constrained")
for axes, (box_format, users) in zip(figure.subplots(1, 4), USERS.items(), strict=True):
    box = (6, 6, 8, 4, 30 if "degrees" in box_format else 0.52)
    [bins] = tf_roi_ops.roi_align(centres, [box], 2, box_format=box_format).numpy()
    a, b, c, d = (bins[[0, 0, 1, 1], [0, 1, 1, 0]] - 6) * 2 + 6
    axes.fill(*np.transpose([a, b, c, d]), facecolor="#dbe9f6", edgecolor="C0")
    axes.plot([6, 11.5], [6, 6], ":", color="grey")
    axes.annotate("", (b + c) / 2, (6, 6), arrowprops={"arrowstyle": "->", "color": "C3", "lw": 2})
    axes.plot(*a, "o", color="C0")
    axes.set(title=f"{box_format}\n{box}", xlabel=users, aspect=1, xlim=(0, 12), ylim=(12, 0))
figure.supxlabel(
    "Red: along the width. The dot is the top left corner of a pooled result.", size=10
)
figure.savefig(Path(__file__).with_name("rotated.png"))
