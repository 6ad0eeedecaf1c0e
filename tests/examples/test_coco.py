"""The example's reader of COCO's format."""

import json

import numpy as np
import pytest

pytest.importorskip("pycocotools", reason="the examples need pycocotools")
from PIL import Image
from pycocotools import mask as coco_mask

from examples.detection import data
from examples.detection.coco import read_coco

NOISE = np.random.default_rng(0).random((32, 64)) < np.linspace(-0.5, 1.5, 64)
SQUARE = [4, 2, 12, 2, 12, 10, 4, 10]


@pytest.fixture
def dataset(tmp_path):
    (tmp_path / "sub").mkdir()
    Image.new("RGB", (64, 32)).save(tmp_path / "sub/a ä.jpg")
    Image.fromarray(np.full((128, 128), 4000, np.uint16)).save(tmp_path / "grey.png")
    Image.new("L", (20, 30)).save(tmp_path / "empty.png")
    code = data.encode(NOISE)
    objects = [
        (7, 1, [SQUARE, [1, 1, 2, 2]], 0),
        (7, 90, code | {"counts": code["counts"].decode()}, 0),
        (7, 1, {"size": [32, 64], "counts": [64, 32, 1952]}, 1),
        (7, 1, [[1, 1, 1.1, 1, 1, 1.1]], 0),  # Too small to show.
        (0, 90, [SQUARE], False),
    ]
    keys = "image_id", "category_id", "segmentation", "iscrowd"
    return {
        "categories": [{"id": 1, "name": "Zelle ä"}, {"id": 90, "name": "$dust$"}],
        "images": [
            {"id": 7, "file_name": "sub\\a ä.jpg", "width": 64, "height": 32},
            {"id": 0, "file_name": "grey.png"},
            {"id": 3, "file_name": "empty.png", "width": 20, "height": 30},
        ],
        "annotations": [
            {"id": k, **dict(zip(keys, item, strict=True))} for k, item in enumerate(objects, 11)
        ],
    }


def read(dataset, folder, with_masks=True):
    (folder / "labels.json").write_text(json.dumps(dataset, ensure_ascii=False), "utf-8-sig")
    return read_coco(folder / "labels.json", folder, (64, 64), with_masks)


def test_reads_files_as_labelling_tools_write_them(dataset, tmp_path):
    full, grey, empty = read(dataset, tmp_path)
    assert (full.names, full.difficult) == (["Zelle ä", "$dust$", "Zelle ä"], [False, False, True])
    np.testing.assert_array_equal(full.boxes[[0, 2]], [[4, 2, 12, 10], [2, 0, 3, 32]])
    np.testing.assert_array_equal(coco_mask.decode(full.masks[1]), np.pad(NOISE, [(0, 32), (0, 0)]))
    np.testing.assert_array_equal(grey.boxes, [[2, 1, 6, 5]])
    assert grey.image.shape == (64, 64, 3)
    assert empty.boxes.shape == (0, 4)


@pytest.mark.parametrize(
    "change",
    [
        {"image_id": 8},
        {"category_id": 2},
        {"segmentation": []},
        {"segmentation": SQUARE},
        {"segmentation": [[4, 5], [30, 5], [30, 25]]},
        {"segmentation": [[4, 5, 30, 25]]},
        {"segmentation": [[]]},
        {"segmentation": [SQUARE[:-1]]},
        {"segmentation": [[*SQUARE, 1e12, None]]},
        {"segmentation": {"counts": [2048]}},
        {"segmentation": {"size": [64, 32], "counts": [2048]}},
        {"segmentation": {"size": [32, 64], "counts": [2049, -1]}},
        {"segmentation": {"size": [32, 64], "counts": "03"}},
        {"segmentation": {"size": [32, 64], "counts": "~~~"}},
    ],
    ids=str,
)
def test_a_broken_annotation_is_named(dataset, tmp_path, change):
    dataset["annotations"][1] |= change
    with pytest.raises(data.DataError, match=r"labels\.json.*annotation 12"):
        read(dataset, tmp_path)


@pytest.mark.parametrize("change", [{"file_name": "gone.png"}, {"width": 32}], ids=str)
def test_a_missing_image_or_another_size_is_named(dataset, tmp_path, change):
    dataset["images"][2] |= change
    with pytest.raises(data.DataError, match=r"labels\.json, image 3: .*(gone|empty)\.png"):
        read(dataset, tmp_path)


def test_batches_move_masks_with_their_boxes_and_leave_crowds_out(dataset, tmp_path):
    scene = read(dataset, tmp_path)[0]
    scene.boxes[0], scene.masks[0] = (
        (20, 30, 28, 34),
        data.encode(np.pad(np.ones((4, 8)), [(30, 30), (20, 36)])),
    )
    _, boxes, labels, masks = next(data.batches([scene], scene.names[:2], 16, with_masks=True))
    np.testing.assert_array_equal(labels, [[0, 1, -1]] * 16)
    for (x1, y1, x2, y2), mask in zip(boxes[:, 0].astype(int), masks[:, 0], strict=True):
        assert mask[y1:y2, x1:x2].sum() == mask.sum() == 32


def test_boxes_alone_serve_a_box_detector(dataset, tmp_path):
    for k, annotation in enumerate(dataset["annotations"]):
        annotation |= {"segmentation": [], "bbox": [8, 4, 2 + k, 6]}
    full, grey, _ = read(dataset, tmp_path, with_masks=False)
    np.testing.assert_array_equal(full.boxes[:2], [[8, 4, 10, 10], [8, 4, 11, 10]])
    np.testing.assert_array_equal(grey.boxes, [[4, 2, 7, 5]])
    labels = next(data.batches([full], full.names[:2], 1))[2]
    np.testing.assert_array_equal(labels, [[0, 1, 0, -1]])
    dataset["annotations"][1]["bbox"] = [8, 4, -2, 6]
    with pytest.raises(data.DataError, match=r"annotation 12.*bbox"):
        read(dataset, tmp_path, with_masks=False)


def test_nothing_but_crowds_is_refused(dataset, tmp_path):
    for annotation in dataset["annotations"]:
        annotation["iscrowd"] = 1
    with pytest.raises(data.DataError, match="iscrowd=1"):
        read(dataset, tmp_path)


def test_ids_may_be_text_and_names_may_have_spaces_around_them(dataset, tmp_path):
    dataset["annotations"][0] |= {"image_id": "7", "category_id": "1"}
    dataset["categories"][1]["name"] = "Zelle a\u0308 "
    assert read(dataset, tmp_path)[0].names == ["Zelle ä"] * 3


@pytest.mark.parametrize(
    ("change", "cause"), [({"name": None}, "the name None"), ({"id": 1}, "the same id")]
)
def test_a_broken_category_is_named(dataset, tmp_path, change, cause):
    dataset["categories"][1] |= change
    with pytest.raises(data.DataError, match=rf"labels\.json.*{cause}"):
        read(dataset, tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bbox": [0.1, 0.2, 0.5, 0.5]}, "between 0 and 1"),
        ({"bbox": [300, 200, 50, 50]}, "outside their image"),
        ({"bbox": [3, 2, 5, 5], "attributes": {"rotation": 30}}, "is rotated"),
    ],
)
def test_boxes_that_would_train_to_nothing_are_refused(dataset, tmp_path, change, cause):
    for annotation in dataset["annotations"]:
        annotation |= change
    with pytest.raises(data.DataError, match=rf"labels\.json.*{cause}"):
        read(dataset, tmp_path, with_masks=False)
