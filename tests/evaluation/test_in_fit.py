"""The callback with Keras's models, data sets, strategies and other callbacks."""

import csv

import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_roi_ops import layers
from tf_roi_ops.callbacks import COCOEvaluation

BOXES = np.float32([[[0, 0, 20, 20]]] * 3)
TARGETS = {"boxes": BOXES + 3, "labels": np.zeros((3, 1), int)}


class Detector(keras.Model):
    """Its boxes are its inputs, moved by a pixel for each step of training."""

    def __init__(self, score_key="scores"):
        super().__init__()
        self.shift, self.score_key = self.add_weight((), "zeros", aggregation="mean"), score_key
        self.compile(jit_compile=False)

    def call(self, boxes):
        ones = tf.ones_like(boxes[..., 0])
        return {"boxes": boxes + self.shift, self.score_key: ones, "classes": 0 * ones}

    def train_step(self, _):
        self.shift.assign_add(1.0)
        return {"loss": tf.constant(1.0)}

    def test_step(self, _):
        [loss] = self.metrics
        return {"loss": loss(2.0)}


def fit(model, *callbacks, epochs=3, **options):
    data = tf.data.Dataset.from_tensors(BOXES[:2])
    callbacks, options = list(callbacks), {"verbose": 0, "shuffle": False} | options
    return model.fit(data, epochs=epochs, callbacks=callbacks, **options).history


def assert_improves(history):
    assert history["val_AP"] == pytest.approx([0.4, 0.7, 1])


def test_early_stopping_can_watch_it():
    class Batches(keras.utils.PyDataset):
        num_batches = 1

        def __getitem__(self, _):
            return BOXES, TARGETS

    stop = keras.callbacks.EarlyStopping("val_AP", mode="max", restore_best_weights=True)
    model = Detector()
    history = fit(model, COCOEvaluation(Batches()), stop, epochs=9)
    assert len(history["val_AP75"]) == 4 and float(model.shift) == 3


def test_two_replicas_give_the_figures_of_one_device():
    with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
        assert_improves(fit(Detector(), COCOEvaluation([(BOXES, TARGETS)])))


def test_a_model_is_run_as_its_own_predict_runs_it():
    """keras-hub's RetinaNet reads the inputs in `predict_step`, and preprocesses in `predict`."""

    class Decoding(Detector):
        def predict_step(self, images):
            return super().predict_step(images) | {"classes": tf.zeros_like(images[..., 0])}

    class Preprocessing(Decoding):
        def predict(self, x, **options):
            return super().predict(x / 2, **options)

    assert_improves(fit(Decoding(), COCOEvaluation([(BOXES, TARGETS)])))
    assert_improves(fit(Preprocessing(), COCOEvaluation([(BOXES * 2, TARGETS)])))


def test_a_reloaded_model_that_ends_in_nms(tmp_path):
    inputs = [keras.Input((None, 4)), keras.Input((None, 2))]
    keras.Model(inputs, layers.MultiClassNMS(3)(*inputs)).save(tmp_path / "model.keras")
    evaluation = COCOEvaluation([([BOXES + 2, np.float32([[[0.9, 0.1]]] * 3)], TARGETS)])
    figures = evaluation.evaluate(keras.saving.load_model(tmp_path / "model.keras"))
    assert figures["AP"] == pytest.approx(0.7)


def test_a_model_that_has_changed_is_evaluated_as_it_now_is():
    model, evaluation = Detector(), COCOEvaluation([(BOXES, TARGETS)])
    assert evaluation.evaluate(model)["AP50"] == pytest.approx(1)
    model.call = lambda boxes: Detector.call(model, boxes + 50)
    model.compile(jit_compile=False)
    assert evaluation.evaluate(model)["AP50"] == 0


def test_keras_own_batches():
    data = tf.data.Dataset.from_tensors({"images": BOXES, "bounding_boxes": TARGETS})
    assert_improves(fit(Detector(), COCOEvaluation(data)))


def test_scores_under_the_key_confidences():
    assert_improves(fit(Detector("confidences"), COCOEvaluation([(BOXES, TARGETS)])))


def test_a_data_set_that_repeats_needs_steps():
    class Endless(keras.utils.PyDataset):
        num_batches = None

        def __getitem__(self, _):
            return BOXES, TARGETS

    repeated = tf.data.Dataset.from_tensors((BOXES, TARGETS)).repeat()
    filtered = repeated.filter(lambda *_: True)
    for data in (repeated, filtered.prefetch(1), Endless()):
        with pytest.raises(ValueError, match="data must end, unless steps is given"):
            COCOEvaluation(data)
        assert COCOEvaluation(data, steps=2).evaluate(Detector())["AP50"] == pytest.approx(1)
    assert COCOEvaluation(filtered.take(2)).evaluate(Detector())["AP50"] == pytest.approx(1)


def test_a_checkpoint_that_is_listed_first_sees_the_figures(tmp_path):
    path, model = tmp_path / "best.weights.h5", Detector()
    model(BOXES)
    keep = keras.callbacks.ModelCheckpoint(
        path, "val_AP", save_best_only=True, save_weights_only=True, mode="max"
    )
    fit(model, keep, COCOEvaluation([(BOXES, TARGETS)]), epochs=5)
    model.load_weights(path)
    assert float(model.shift) == 3


@pytest.mark.parametrize("place", [0, 2])
def test_a_csv_file_has_all_columns_though_the_first_epoch_has_no_validation(place, tmp_path):
    callbacks = [COCOEvaluation([(BOXES, TARGETS)], prefix=x) for x in ("val_", "other_")]
    callbacks.insert(place, keras.callbacks.CSVLogger(tmp_path / "log.csv"))
    fit(Detector(), *callbacks, validation_data=(BOXES, BOXES), validation_freq=2)
    _, second, _ = csv.DictReader((tmp_path / "log.csv").read_text().splitlines())
    figures = [float(second[name]) for name in ("val_loss", "val_AP", "other_AP")]
    assert figures == pytest.approx([2, 0.7, 0.7])


@pytest.mark.parametrize(
    ("score_key", "batches", "words"),
    [
        ("odds", [(BOXES, TARGETS)], "result must have the key 'scores'"),
        ("scores", [(BOXES, TARGETS), (BOXES, {"boxes": BOXES})], "must have the key 'classes'"),
        ("scores", [(BOXES, TARGETS | {"boxes": BOXES[0]})], r"must have shape \[B, K, 4\]"),
        ("scores", [{"images": BOXES}], r"got a dict with the keys \['images'\]"),
        ("scores", [], "at least one image"),
    ],
)
def test_what_cannot_be_evaluated_fails_before_training(score_key, batches, words):
    model = Detector(score_key)
    with pytest.raises(ValueError, match=words):
        fit(model, COCOEvaluation(batches))
    assert float(model.shift) == 0
