"""Cuts rotated regions upright out of a photograph, after dropping near duplicates among them."""

from pathlib import Path
from typing import Final

import numpy as np
import skimage.data
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import tf_roi_ops

FORMAT: Final = "rotated_degrees_cw"  # As OpenCV's minAreaRect gives them.
# Centre, size and angle, as a detector might find them, and a score for each.
BOXES = np.array(
    [
        (222, 120, 130, 150, 4),
        (170, 388, 85, 85, -30),
        (174, 390, 90, 80, -24),
        (396, 420, 140, 120, 35),
        (302, 356, 66, 50, 6),
    ]
)
SCORES = [0.9, 0.8, 0.5, 0.7, 0.6]
HEIGHT = 128


def main(path: Path) -> None:
    photograph = skimage.data.astronaut()  # uint8, which roi_align reads as it is.
    kept, count = tf_roi_ops.nms(BOXES, SCORES, len(BOXES), box_format=FORMAT)

    figure = Figure(figsize=(11, 3.4), layout="constrained")
    whole, *panels = figure.subplots(1, 1 + int(count), width_ratios=[2] + [1] * int(count))
    whole.imshow(photograph, extent=(0, 512, 512, 0))
    for k, (box, panel) in enumerate(zip(BOXES[kept[:count]], panels, strict=True)):
        x, y, width, height, angle = box
        size = HEIGHT, round(HEIGHT * width / height)
        [crop] = tf_roi_ops.roi_align(photograph[None], [box], size, box_format=FORMAT)
        panel.imshow(np.round(crop).astype(np.uint8))
        panel.set_title(f"{angle} degrees", color=f"C{k}")
        corner, style = (x - width / 2, y - height / 2), {"fill": False, "color": f"C{k}", "lw": 2}
        whole.add_patch(
            Rectangle(corner, width, height, angle=angle, rotation_point="center", **style)
        )
    for axes in (whole, *panels):
        axes.axis("off")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main(Path("out/upright.png"))
