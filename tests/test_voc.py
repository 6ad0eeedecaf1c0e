"""The example's reader of Pascal VOC folders."""

import re

import numpy as np
import pytest

pytest.importorskip("PIL", reason="the examples need Pillow")
from PIL import Image

from examples.faster_rcnn import data

OBJECT = """<object><name> {} </name><bndbox>
<xmin>{}</xmin><ymin>10</ymin><xmax>40.5</xmax><ymax>30</ymax></bndbox></object>"""
ANNOTATION = (
    f"<annotation>{OBJECT.format('Zelle ä', 20)}{OBJECT.format('point', 40.5)}</annotation>"
)


@pytest.fixture
def voc(tmp_path):
    for folder in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "ImageSets/Main/train.txt").write_bytes("\ufeffa 1\r\n\r\nempty \r\n".encode())
    (tmp_path / "Annotations/a 1.xml").write_text(ANNOTATION, encoding="utf-8-sig")
    (tmp_path / "Annotations/empty.xml").write_text("<annotation/>")
    Image.new("RGB", (128, 64)).save(tmp_path / "JPEGImages/a 1.jpg")
    Image.new("L", (20, 30)).save(tmp_path / "JPEGImages/empty.PNG")
    return tmp_path


def test_reads_files_as_people_save_them(voc):
    labelled, empty = data.read_voc(voc, "train", (64, 64))
    assert labelled.names == ["Zelle ä", "point"]
    np.testing.assert_array_equal(labelled.boxes, [[10, 5, 20.25, 15], [20.25, 5, 20.25, 15]])
    assert empty.boxes.shape == (0, 4)
    assert empty.image.shape == labelled.image.shape == (64, 64, 3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("JPEGImages/a 1.jpg", None),
        ("JPEGImages/a 1.jpg", "no picture"),
        ("ImageSets/Main/train.txt", None),
        ("Annotations/a 1.xml", None),
        ("Annotations/a 1.xml", ANNOTATION[:-5]),
        ("Annotations/a 1.xml", ANNOTATION.replace("40.5", "40,5")),
        ("Annotations/a 1.xml", ANNOTATION.replace(">30<", ">3<")),
        ("Annotations/a 1.xml", ANNOTATION.replace("ymin", "top")),
    ],
)
def test_fault_names_the_file(voc, name, content):
    (voc / name).unlink()
    if content:
        (voc / name).write_text(content, encoding="utf-8")
    with pytest.raises(data.DataError, match=re.escape(name)):
        data.read_voc(voc, "train", (64, 64))


def test_empty_images_and_labels_of_zero_area_train_without_nan(voc):
    from examples.faster_rcnn.model import FasterRCNN

    scenes = data.read_voc(voc, "train", (64, 64))
    model = FasterRCNN(scenes[0].names)
    model(np.zeros((1, 64, 64, 3), np.float32))
    model.compile("adam", jit_compile=False)
    for scene in scenes:
        batch = next(data.batches([scene], model.classes, 2))
        assert np.isfinite(list(model.train_step(batch).values())).all()
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
