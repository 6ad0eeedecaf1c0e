"""The examples' reader of images."""

import numpy as np
import pytest

pytest.importorskip("tifffile", reason="it comes with the examples' scikit-image")
import tifffile
from PIL import Image

from examples.detection.data import DataError
from examples.detection.images import open_image

OBJECT = np.pad(np.ones((4, 4), bool), 3)


def contrast(path):
    pixels = np.asarray(open_image(path), float)
    return abs(pixels[OBJECT].mean() - pixels[~OBJECT].mean())


@pytest.mark.parametrize(
    ("dtype", "background", "level"),
    [("f4", 0, 0.01), ("i2", -3000, -200), ("f4", -5, 5), ("u2", 0, 4095), ("u2", 7800, 8300)],
)
def test_deep_grey_is_scaled_to_its_range(dtype, background, level, tmp_path):
    pixels = np.where(OBJECT, level, background).astype(dtype)
    if dtype == "f4":
        pixels[0, :2] = np.nan, np.inf
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    assert contrast(tmp_path / "a.tif") > 250


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_deep_colour_shows_or_is_refused(compression, tmp_path):
    def write(level):
        pixels = np.dstack([OBJECT * np.uint16(level)] * 3)
        tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", compression=compression)
        return tmp_path / "a.tif"

    assert contrast(write(65535)) == 255
    with pytest.raises(DataError, match="16-bit colour"):
        open_image(write(4095))


@pytest.mark.parametrize("level", [0, 255])
def test_an_object_on_transparency_shows(level, tmp_path):
    pixels = np.dstack([np.full(OBJECT.shape, level)] * 3 + [OBJECT * 255])
    Image.fromarray(np.uint8(pixels)).save(tmp_path / "a.png")
    assert contrast(tmp_path / "a.png") > 120
