"""The examples' reader of YOLO's labels."""

import numpy as np
import pytest

pytest.importorskip("yaml", reason="the examples need PyYAML")
from PIL import Image

from examples.detection.data import DataError
from examples.detection.yolo_labels import read_yolo

CONFIG = "train: images/train\nval: images/val\nnames: [no, Zelle ä]\n"
LABELS = "1 0.5 0.25 0.25 0.5\n0 0 0 0.5 0 0.25 1\n"


@pytest.fixture
def folder(tmp_path):
    for name in ("images/train", "labels/train"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("a.1.jpg", "background.PNG"):
        Image.new("RGB", (128, 64)).save(tmp_path / "images/train" / name)
    (tmp_path / "images/train/._a.1.jpg").write_text("What macOS leaves in an archive")
    (tmp_path / "labels/train/a.1.txt").write_text(LABELS)
    (tmp_path / "data.yaml").write_text(CONFIG, "utf-8")
    return tmp_path


def assert_reads(folder):
    labelled, background = read_yolo(folder / "data.yaml", "train", (64, 64))
    assert (labelled.names, background.names) == (["Zelle ä", "no"], [])
    np.testing.assert_array_equal(labelled.boxes, [[24, 0, 40, 16], [0, 0, 32, 32]])


@pytest.mark.parametrize(
    "config",
    [
        CONFIG,
        "\ufeff" + CONFIG.replace("\n", "\r\n\r\n").replace("/", "\\").replace("names", "Names"),
        CONFIG.replace("images/", "../images/"),
        "path: images\ntrain: [train]\nnames:\n  0: no\n  1: Zelle ä",
        "path: /where/it/was/made\n" + CONFIG,
        CONFIG.replace("images/train", "train.txt"),
    ],
)
def test_the_forms_of_data_yaml(folder, config):
    (folder / "train.txt").write_text("./images/train/a.1.jpg\n\nimages/train/background.PNG\n")
    (folder / "data.yaml").write_bytes(config.encode())
    assert_reads(folder)


@pytest.mark.parametrize("name", ["labels/train/A.1.TXT", "images/train/a.1.txt"])
def test_labels_as_people_save_them(folder, name):
    (folder / "labels/train/a.1.txt").unlink()
    text = "\n" + LABELS.replace("1 0.5", "1.0\t5e-1").replace("\n", " \r\n\r\n")
    (folder / name).write_bytes(text.encode("utf-8-sig"))
    assert_reads(folder)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"2 0.5 0.5 0.1 0.1", "line 1: .*no class 2"),
        (b"\n0 50 50 10 10", "line 2: .*not from 0 to 1"),
        (b"0 0.5 0.5 nan 0.1", "not from 0 to 1"),
        (b"0 0.5 0.5 0.1 0.1 0.9", "6 numbers"),
        (b"0 0,5 0,5 0,1 0,1", "'0,5'.*decimal points"),
        (LABELS.encode("utf-16"), "UTF-8"),
        (LABELS.encode("utf-16-le"), "UTF-16"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(folder, content, cause):
    (folder / "labels/train/a.1.txt").write_bytes(content)
    with pytest.raises(DataError, match=rf"a\.1\.txt.*{cause}"):
        read_yolo(folder / "data.yaml", "train", (64, 64))


def test_a_missing_split_is_named(folder):
    with pytest.raises(DataError, match=r"data\.yaml.*no folder.*images/val"):
        read_yolo(folder / "data.yaml", "val", (64, 64))
