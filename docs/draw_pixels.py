"""Draws pixels.png."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

figure = Figure(figsize=(9.6, 3.6), layout="constrained")
titles = ["roi_align", "roi_align(aligned=False)", "roi_pool"]
for axes, title in zip(figure.subplots(1, 3), titles, strict=True):
    axes.pcolormesh(np.arange(25).reshape(5, 5), cmap="Blues", vmax=60, edgecolor="white")
    for y, x in np.ndindex(5, 5):
        axes.text(x + 0.08, y + 0.3, str(5 * y + x), size=8)
    axes.add_patch(Rectangle((1, 1), 2, 2, fill=False, linewidth=2))
    for y, x in np.ndindex(2, 2):
        if title == "roi_pool":
            axes.add_patch(Rectangle((1 + x, 1 + y), 2, 2, color="C3", alpha=0.15))
        else:
            first = 1.5 if title == "roi_align" else 2
            axes.plot(first + x, first + y, "o", color="C3")
    axes.set(title=title, aspect=1, ylim=(5, 0))
figure.supxlabel("Black: the box (1, 1, 3, 3). Red: what its 2 x 2 bins read.", size=10)
figure.savefig(Path(__file__).with_name("pixels.png"))
