"""The example's reader of Pascal VOC folders."""

import re

import numpy as np
import pytest

pytest.importorskip("PIL", reason="the examples need Pillow")
from PIL import Image

from examples.detection import data
from examples.detection.checks import classes_of
from examples.detection.voc import read_voc

OBJECT = """<object><name> {} </name><bndbox>
<xmin>{}</xmin><ymin>10</ymin><xmax>40.5</xmax><ymax>30</ymax></bndbox></object>"""
ANNOTATION = (
    f"<annotation>{OBJECT.format('Zelle ä', 20)}{OBJECT.format('point', 40.5)}</annotation>"
)
ROTATION = "<attributes><attribute><name>rotation</name><value>30</value></attribute></attributes>"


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
    labelled, empty = read_voc(voc, "train", (64, 64))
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
        ("Annotations/a 1.xml", ANNOTATION.replace("object", "item")),
        ("Annotations/a 1.xml", ANNOTATION.replace("<name>", f"{ROTATION}<name>")),
        ("Annotations/a 1.xml", re.sub(r">(\d\d)[.5]*<", r">0.\1<", ANNOTATION)),
        ("Annotations/a 1.xml", ANNOTATION.replace(">10<", ">100<").replace(">30<", ">300<")),
    ],
)
def test_fault_names_the_file(voc, name, content):
    (voc / name).unlink()
    if content:
        (voc / name).write_text(content, encoding="utf-8")
    with pytest.raises(data.DataError, match=re.escape(name)):
        read_voc(voc, "train", (64, 64))


def test_the_list_of_one_class_and_files_beside_the_images(voc):
    (voc / "ImageSets/Main/train.txt").write_text("a 1  1\nempty -1\n")
    for name in ("a 1.xml", "a 1.json"):
        (voc / "JPEGImages" / name).write_text("{}")
    assert [len(scene.boxes) for scene in read_voc(voc, "train", (64, 64))] == [2, 0]


def test_a_missing_split_is_not_blamed_on_its_encoding(voc):
    with pytest.raises(data.DataError, match=r"val\.txt: No such file.*labelme"):
        read_voc(voc, "val", (64, 64))


def test_a_size_that_is_not_the_images_is_refused(voc):
    def read_with_size(width, height):
        size = f"<size><width>{width}</width><height>{height}</height></size>"
        (voc / "Annotations/empty.xml").write_text(f"<annotation>{size}</annotation>")
        return read_voc(voc, "train", (64, 64))

    assert read_with_size("20.0", 30) and read_with_size(0, 0)
    with pytest.raises(data.DataError, match="30 x 20, but the image is 20 x 30"):
        read_with_size(30, 20)


def test_empty_images_and_labels_of_zero_area_train_without_nan(voc):
    from examples.faster_rcnn.model import FasterRCNN

    scenes = read_voc(voc, "train", (64, 64))
    model = FasterRCNN(scenes[0].names)
    model(np.zeros((1, 64, 64, 3), np.float32))
    model.compile("adam", jit_compile=False)
    for scene in scenes:
        batch = next(data.batches([scene], model.classes, 2))
        assert np.isfinite(list(model.train_step(batch).values())).all()
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_other_spellings_give_the_same_labels(voc):
    expected = read_voc(voc, "train", (64, 64))[0]
    text = ANNOTATION.replace("<name>", "<difficult>True</difficult><name>")
    text = text.replace("<annotation>", "<annotation><objects>").replace(
        "</anno", "</objects></anno"
    )
    (voc / "Annotations/a 1.xml").unlink()
    (voc / "Annotations/A 1.XML").write_text(
        re.sub("<.*?>", lambda x: x[0].upper(), text), "utf-16"
    )
    (voc / "ImageSets/Main/train.txt").write_text("a 1.jpg\n")
    [found] = read_voc(voc, "train", (64, 64))
    assert (found.names, found.difficult) == (expected.names, [True, True])
    np.testing.assert_array_equal(found.boxes, expected.boxes)


def test_the_filename_chooses_among_images_of_one_stem(voc):
    Image.new("RGB", (128, 64), "white").save(voc / "JPEGImages/a 1.png")
    with pytest.raises(data.DataError, match="<filename> must name one of"):
        read_voc(voc, "train", (64, 64))
    for name, level in [("a 1.jpg", 0), ("C:\\photos\\a 1.png", 255)]:
        text = ANNOTATION.replace("<object>", f"<filename>{name}</filename><object>", 1)
        (voc / "Annotations/a 1.xml").write_text(text, "utf-8")
        assert read_voc(voc, "train", (64, 64))[0].image[0, 0, 0] == level


def test_classes_that_differ_only_in_case_are_refused(voc):
    (voc / "Annotations/a 1.xml").write_text(ANNOTATION.replace("Zelle ä", "Point"))
    with pytest.raises(data.DataError, match=r"'point' in .*a 1\.xml and 'Point'.*letter case"):
        classes_of(read_voc(voc, "train", (64, 64)))
