"""The callback's figures are those of pycocotools, for every form of input."""

import sys
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import tf_roi_ops as ops
from tf_roi_ops._evaluation.callback import COCOEvaluation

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


def by_pycocotools(targets, found, kind):
    def listed(objects):
        for number, (k, i) in enumerate(np.argwhere(objects["classes"] >= 0).tolist(), 1):
            x1, y1, x2, y2 = objects["boxes"][k, i]
            code = coco_mask.encode(np.asfortranarray(objects["masks"][k, i], np.uint8))
            shape = (
                {"bbox": [x1, y1, x2 - x1, y2 - y1]} if kind == "bbox" else {"segmentation": code}
            )
            own = {"image_id": k, "category_id": int(objects["classes"][k, i]), **shape}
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


def test_early_stopping_can_watch_it():
    class Detector(keras.Model):
        def __init__(self):
            super().__init__()
            self.shift = self.add_weight((), "zeros")

        def call(self, boxes):
            return {
                "boxes": boxes + self.shift,
                "scores": tf.ones_like(boxes[..., 0]),
                "classes": tf.zeros_like(boxes[..., 0]),
            }

        def train_step(self, _):
            return {"loss": self.shift.assign_add(1) * 1}

    class Batches(keras.utils.PyDataset):
        num_batches = 1

        def __getitem__(self, _):
            boxes = np.float32([[[0, 0, 20, 20]]])
            return boxes, {"boxes": boxes + 3, "labels": [[0]]}

    stop = keras.callbacks.EarlyStopping("val_AP", mode="max", restore_best_weights=True)
    model = Detector()
    model.compile(jit_compile=False)
    callbacks = [COCOEvaluation(Batches()), stop]
    history = model.fit(np.ones((1, 1, 4)), epochs=9, callbacks=callbacks, verbose=0).history
    assert len(history["val_AP75"]) == 4 and float(model.shift) == 3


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
    with pytest.raises(ValueError, match="data must hold at least one image"):
        COCOEvaluation([]).evaluate(print)
    with pytest.raises(TypeError, match="readable more than once"):
        COCOEvaluation(iter([]))
    with (
        mock.patch.dict(sys.modules, faster_coco_eval=None),
        pytest.raises(ImportError, match="`coco` extra"),
    ):
        COCOEvaluation([])
