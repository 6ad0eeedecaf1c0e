"""Reads images, and fits them to the canvas."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from examples.detection.data import Canvas, DataError


def is_image(path: Path) -> bool:
    """Hidden files are not: macOS leaves `._a.jpg` beside `a.jpg` in archives."""
    format = Image.registered_extensions().get(path.suffix.lower())
    return format in Image.OPEN and not path.name.startswith(".") and not path.is_dir()


def open_image(path: Path) -> Image.Image:
    """As 8-bit RGB, turned as its EXIF data says."""
    try:
        with Image.open(path) as file:
            is_deep = ";16" in str(file.tile)
            image = ImageOps.exif_transpose(file)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise DataError(f"{path}: cannot read this image. {error}") from None
    if image.mode[0] in "IF":  # As from a microscope. Converting would clip it to 0 and 255.
        levels = np.asarray(image, np.float64)
        is_finite = np.isfinite(levels)
        levels = np.where(is_finite, levels - levels.min(initial=np.inf, where=is_finite), 0)
        scaled = np.rint(levels * 255 / (levels.max() or 1)).astype(np.uint8)
        return Image.fromarray(scaled).convert("RGB")
    if is_deep and np.asarray(image.convert("RGB")).max() < 64:
        raise DataError(
            f"{path}: of 16-bit colour only the top 8 bits can be read, which leaves this image "
            "nearly black. Scale it to 8 bits first."
        )
    # On grey, both black and white show.
    grey = Image.new("RGBA", image.size, "grey")
    return Image.alpha_composite(grey, image.convert("RGBA")).convert("RGB")


def fit_image(image: Image.Image, canvas: Canvas) -> tuple[np.ndarray, float]:
    """Fits the image into the top left of the canvas, and also returns the scale."""
    scale = min(canvas[0] / image.height, canvas[1] / image.width)
    size = [max(round(side * scale), 1) for side in image.size]
    return np.asarray(image.resize((size[0], size[1])).crop((0, 0, *canvas[::-1]))), scale
