"""The callback's figures are those of pycocotools, for every form of input."""

import sys
from functools import partial
from unittest import mock

import numpy as np
import pytest
import shapely
import tensorflow as tf
from numpy.testing import assert_allclose
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import tf_roi_ops as ops
from tests.support.polygons import corners_of
from tf_roi_ops.callbacks import COCOEvaluation

FIGURES = ["AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl"]
IMAGES = np.zeros((30, 160, 200, 1), np.float32)


def ellipses(boxes):
    y, x = np.ogrid[:160, :200]
    x1, y1, x2, y2 = boxes.transpose(2, 0, 1)[..., None, None]
    return ((2 * x - x1 - x2) / (x2 - x1)) ** 2 + ((2 * y - y1 - y2) / (y2 - y1)) ** 2 < 1


@pytest.fixture(scope="module")
def scene():
    """Targets of all sizes with some crowds, and three noisy detections of each."""
    rng = np.random.default_rng(0)
    near, size = rng.uniform(0, 50, (30, 5, 2)), np.exp(rng.uniform(2, 5, (30, 5, 1)))
    boxes, classes = np.concatenate([near, near + size], -1), rng.choice([-1, 0, 2, 7], (30, 5))
    classes[3] = -1
    guesses = np.tile(boxes, (1, 3, 1)) + rng.normal(0, 0.06, (30, 15, 4)) * np.tile(
        size, (1, 3, 1)
    )
    labels = np.where(
        rng.random((30, 15)) < 0.8, np.tile(classes, 3), rng.integers(-1, 4, (30, 15))
    )
    targets = {"boxes": boxes, "classes": classes, "iscrowd": rng.random((30, 5)) < 0.15}
    found = {"boxes": guesses, "classes": labels, "scores": rng.random((30, 15)).round(2)}
    return tuple(x | {"masks": ellipses(x["boxes"])} for x in (targets, found))


def by_pycocotools(targets, found, kind, most=100, overlaps=None):
    def listed(objects):
        for number, (k, i) in enumerate(np.argwhere(objects["classes"] >= 0).tolist(), 1):
            x1, y1, x2, y2 = objects["boxes"][k, i]
            code = coco_mask.encode(np.asfortranarray(objects["masks"][k, i], np.uint8))
            shape = (
                {"bbox": [x1, y1, x2 - x1, y2 - y1]} if kind == "bbox" else {"segmentation": code}
            )
            own = {"image_id": k, "category_id": int(objects["classes"][k, i]), "place": i, **shape}
            if "scores" in objects:
                yield own | {"score": objects["scores"][k, i]}
            else:
                yield own | {
                    "id": number,
                    "area": coco_mask.area(code),
                    "iscrowd": int(objects["iscrowd"][k, i]),
                }

    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": k, "height": 160, "width": 200} for k in range(30)],
        "categories": [{"id": k} for k in range(8)],
        "annotations": list(listed(targets)),
    }
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(list(listed(found))), kind)
    evaluation.params.maxDets = [1, min(10, most), most]
    if overlaps:
        evaluation.computeIoU = partial(overlaps, evaluation)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


def evaluate(targets, found, **options):
    return COCOEvaluation([(IMAGES, targets)], **options).evaluate(lambda _: found)


def without(objects, key):
    return {name: x for name, x in objects.items() if name != key}


@pytest.mark.parametrize(("kind", "prefix"), [("bbox", ""), ("segm", "mask_")])
def test_the_figures_are_those_of_pycocotools(scene, kind, prefix):
    ours, theirs = evaluate(*scene), by_pycocotools(*scene, kind)
    assert theirs.stats.min() > 0.05
    assert_allclose([ours[prefix + name] for name in FIGURES], theirs.stats, atol=1e-6)
    assert_allclose(
        ours[f"{prefix}AP/7"], theirs.eval["precision"][:, :, 7, 0, -1].mean(), atol=1e-6
    )


def best_cut(evaluation, label):
    """The least score that is kept, and F1, precision and recall, by trying every threshold."""
    own = [
        x for x in evaluation.evalImgs if x and x["category_id"] == label and x["aRng"] == [0, 1e10]
    ]
    scores, is_right, is_ignored = (
        np.concatenate([np.atleast_2d(x[key])[0] for x in own])
        for key in ("dtScores", "dtMatches", "dtIgnore")
    )
    scores, is_right = scores[~is_ignored], is_right[~is_ignored] > 0
    targets = sum(np.sum(x["gtIgnore"] == 0) for x in own)
    cuts = [(is_right[scores >= x].sum(), (scores >= x).sum(), x) for x in np.unique(scores)[::-1]]
    right, kept, least = max(cuts, key=lambda cut: cut[0] / (cut[1] + targets))
    return least, 2 * right / (kept + targets), right / kept, right / targets


@pytest.mark.parametrize(
    ("kind", "prefix", "most"), [("bbox", "", 100), ("segm", "mask_", 100), ("bbox", "", 2)]
)
def test_the_best_threshold_of_each_class(scene, kind, prefix, most):
    names = {0: "cat", 2: "dog", 7: "owl"}
    ours = evaluate(*scene, class_names=names, max_detections=most)
    theirs = by_pycocotools(*scene, kind, most)
    for label, name in names.items():
        found = [ours[f"{prefix}{x}/{name}"] for x in ("threshold", "F1", "precision", "recall")]
        expected = best_cut(theirs, label)
        assert_allclose(found, expected, atol=1e-6)
        assert np.float32(found[0]) < np.float32(expected[0])  # As `score_threshold` needs.


def test_rotated_boxes_give_the_figures_of_shapelys_overlaps(scene):
    rng, box_format = np.random.default_rng(1), "rotated_degrees_ccw"
    upright = [dict(x) for x in scene]
    for x in upright:  # Long ones, so that the angle matters.
        x["boxes"] = x["boxes"] + (x["boxes"][..., 2:3] - x["boxes"][..., :1]) * [0, 0, 1, 0]
    angles = rng.uniform(-90, 90, (30, 5, 1))
    angles = angles, np.tile(angles, (1, 3, 1)) + rng.normal(0, 8, (30, 15, 1))
    rotated = []
    for x, angle in zip(upright, angles, strict=True):
        near, far = np.split(x["boxes"], 2, -1)
        rotated.append(x | {"boxes": np.concatenate([(near + far) / 2, far - near, angle], -1)})
    corners = [corners_of(x["boxes"], 0, box_format) for x in rotated]
    of_targets, of_found = (shapely.polygons(np.stack([x.real, x.imag], -1)) for x in corners)

    def overlaps(evaluation, image, label):
        targets = evaluation._gts[image, label]
        found = sorted(evaluation._dts[image, label], key=lambda x: -x["score"])
        a = of_found[image, [x["place"] for x in found]][:, None]
        b = of_targets[image, [x["place"] for x in targets]]
        whole = np.where([x["iscrowd"] for x in targets], a, shapely.union(a, b))
        return shapely.area(shapely.intersection(a, b)) / shapely.area(whole)

    ours = evaluate(*rotated, box_format=box_format)
    theirs = by_pycocotools(*upright, "bbox", overlaps=overlaps)
    assert abs(theirs.stats[0] - by_pycocotools(*upright, "bbox").stats[0]) > 0.02
    assert_allclose([ours[name] for name in FIGURES], theirs.stats, atol=1e-6)
    assert ours["F1/2"] == pytest.approx(best_cut(theirs, 2)[1])


def test_a_target_with_no_area_is_padding():
    found = {"boxes": [[[0, 0, 9, 9]]], "classes": [[0]], "scores": [[0.9]]}
    for padding in [[0, 0, 0, 0], [-1] * 4, [5, 3, 5, 9]]:
        targets = {"boxes": [[[0, 0, 9, 9], padding]], "classes": [[0, 0]]}
        assert evaluate(targets, found)["AP"] == pytest.approx(1)


def test_all_detections_count_if_an_image_has_over_a_hundred_targets_of_a_class():
    boxes = np.arange(200)[None, :, None] * 10 + [0, 0, 9, 9]
    targets = {"boxes": boxes, "classes": np.zeros((1, 200))}
    found = targets | {"scores": np.linspace(1, 0.5, 200)[None]}
    assert evaluate(targets, found)["AP"] == pytest.approx(1)
    assert evaluate(targets, found, max_detections=100)["AP"] == pytest.approx(51 / 101)
    last_hundred = {key: x[:, 100:] for key, x in targets.items()}
    assert evaluate(last_hundred, found)["AP"] == 0


def test_relative_boxes_refer_to_the_images():
    targets = {"boxes": [[[0, 0, 0.5, 0.5]]] * 2, "classes": [[0]] * 2}

    def sizes(inputs):
        evaluation = COCOEvaluation([(inputs, targets)], box_format="rel_xyxy")
        figures = evaluation.evaluate(lambda _: targets | {"scores": [[1]] * 2})
        return [size for size in "sml" if figures[f"AP{size}"] > 0]

    depth, images = np.zeros((2, 20, 20, 1)), np.zeros((2, 400, 400, 3))
    assert sizes({"depth": depth, "images": images}) == ["l"]
    assert sizes(tf.ragged.stack([depth[0], images[0, ..., :1]])) == ["s", "l"]
    with pytest.raises(ValueError, match=r"the key 'images'.*\[\[20, 20\], \[400, 400\]\]"):
        sizes({"depth": depth, "rgb": images})


def test_predict_can_take_resized_boxes_back_to_the_original_pixels(scene):
    targets, found = (without(x, "masks") for x in scene)
    targets["area"] = scene[0]["masks"].sum((2, 3))
    resized = found | {"boxes": found["boxes"] / 4}
    evaluation = COCOEvaluation(
        [(resized, targets)], predict=lambda x: x | {"boxes": x["boxes"] * 4}
    )
    figures = evaluation.evaluate()
    assert_allclose([figures[x] for x in FIGURES], by_pycocotools(*scene, "bbox").stats, atol=1e-6)


def test_other_forms_give_the_same_figures(scene):
    targets, found = (without(x, "masks") for x in scene)
    expected = pytest.approx(evaluate(targets, found))
    ragged = {k: tf.ragged.boolean_mask(x, targets["classes"] >= 0) for k, x in targets.items()}
    assert evaluate(ragged, found) == expected
    assert evaluate(targets, ops.Detections(**found, indices=None, count=None)) == expected
    keras_names = {
        "boxes": found["boxes"],
        "labels": found["classes"],
        "confidence": found["scores"],
    }
    assert evaluate(targets, keras_names) == expected
    relative = (
        x | {"boxes": x["boxes"][..., [1, 0, 3, 2]] / ((160, 200) * 2)} for x in (targets, found)
    )
    assert evaluate(*relative, box_format="rel_yxyx") == expected
    batches = tf.data.Dataset.from_tensor_slices((found, targets)).batch(7)
    assert COCOEvaluation(batches).evaluate(lambda x: x) == expected
    assert evaluate(targets | {"area": np.ones((30, 5))}, found)["APl"] == -1


def test_no_detections_give_zero(scene):
    targets, found = scene
    for nothing in (
        {k: x[:, :0] for k, x in found.items()},
        found | {"scores": found["scores"] * np.nan},
    ):
        figures = evaluate(targets, nothing)
        assert figures["AP"] == figures["mask_AP50"] == 0
    assert evaluate(targets, found | {"boxes": found["boxes"] * np.nan})["AP"] == 0


def test_bad_input_is_named(scene):
    targets, found = scene
    for pair, words in [
        (
            (without(targets, "classes"), found),
            "the targets must have the key 'classes' or 'labels'",
        ),
        ((targets, without(found, "scores")), "result must have the key 'scores' or 'confidence'"),
        ((targets, [1, 2]), "result must be a dict, got a list"),
        ((targets, found | {"scores": found["scores"][:, :2]}), r"scores of .* shape \[B, K\]"),
        ((targets, found | {"masks": found["masks"][..., :28]}), "masks must have one size"),
        ((targets, {k: x[:2] for k, x in found.items()}), "a row for each of 30 images, got 2"),
    ]:
        with pytest.raises(ValueError, match=words):
            evaluate(*pair)
    for options, kind, words in [
        ({"class_names": ["cat", "dog", "owl"]}, ValueError, "name every class, got none for 7"),
        ({"class_names": ["cat", "cat"]}, ValueError, "class_names must all differ"),
        ({"class_names": "cat"}, TypeError, "class_names must be a list or a dict"),
        ({"max_detections": 0}, ValueError, "max_detections must be a whole number from 1"),
        ({"steps": 1.5}, TypeError, "steps must be a whole number"),
        ({"predict": 1}, TypeError, "predict must be a function"),
        ({"box_format": "rotated_degrees_cw"}, ValueError, r"boxes of .* shape \[B, K, 5\]"),
    ]:
        with pytest.raises(kind, match=words):
            evaluate(*scene, **options)
    with pytest.raises(ValueError, match="data must hold at least one image"):
        COCOEvaluation([]).evaluate(print)
    with pytest.raises(TypeError, match="readable more than once"):
        COCOEvaluation(iter([]))
    with (
        mock.patch.dict(sys.modules, faster_coco_eval=None),
        pytest.raises(ImportError, match="`coco` extra"),
    ):
        COCOEvaluation([])
