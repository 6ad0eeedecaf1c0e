"""Pretrained backbones, and a detector on photographs."""

import keras
import numpy as np
import pytest
import tensorflow as tf

pytest.importorskip("safetensors", reason="the examples need it")
from PIL import Image

from examples.detection import backbones
from examples.detection.data import DataError
from examples.detection.detector import Detector
from examples.detection.images import fit_image
from examples.detection.photographs import OnPhotographs
from tests.examples.resnets import write_resnet


def as_in_pytorch(images, weights):
    def convolved(x, conv, norm, stride=1):
        kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0)
        x = tf.nn.conv2d(x, kernel, stride, [[0, 0], *[[len(kernel) // 2] * 2] * 2, [0, 0]])
        parts = (weights[f"{norm}.{k}"] for k in ("running_mean", "running_var", "bias", "weight"))
        return tf.nn.batch_normalization(x, *parts, 1e-5)

    x = tf.nn.relu(convolved((images / 255 - 0.4) / 0.2, "conv1", "bn1", 2))
    x = tf.nn.max_pool2d(x, 3, 2, [[0, 0], [1, 1], [1, 1], [0, 0]])
    for block, stride in [("layer1.0", 1), ("layer2.0", 2)]:
        skipped = x if stride == 1 else convolved(x, *(f"{block}.downsample.{k}" for k in "01"), 2)
        for k, own in enumerate((1, stride, 1) if f"{block}.bn3.bias" in weights else (stride, 1)):
            x = convolved(tf.nn.relu(x), f"{block}.conv{k + 1}", f"{block}.bn{k + 1}", own)
        x = tf.nn.relu(x + skipped)
    return x


@pytest.mark.parametrize("is_bottleneck", [False, True])
def test_a_resnet_computes_as_in_pytorch(is_bottleneck, tmp_path):
    weights = write_resnet(tmp_path, is_bottleneck)
    pretrained, images = backbones.read_pretrained(str(tmp_path)), keras.Input((None, None, 3))
    model = keras.Model(images, backbones.resnet(images, pretrained.layout, 2, is_bottleneck)[-1])
    backbones.load_weights(model, pretrained.weights)
    pixels = np.random.default_rng(0).uniform(0, 255, (1, 32, 64, 3)).astype(np.float32)
    np.testing.assert_allclose(model(pixels), as_in_pytorch(pixels, weights), atol=1e-4)


def test_without_a_network_it_names_the_way_out(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(DataError, match=r"needs the network.*--backbone scratch"):
        backbones.read_pretrained("timm/resnet18.a1_in1k")


class Echo(Detector):
    """Finds the top left of its canvas, and also gives what it saw."""

    loss_names = ()

    def call(self, images):
        masks = tf.pad(tf.ones([1, 1, 8, 16], tf.bool), [[0, 0], [0, 0], [0, 24], [0, 48]])
        return {"seen": images, "boxes": tf.constant([[[0.0, 0, 16, 8]]]), "masks": masks}


@pytest.mark.parametrize("size", [(16, 32), (160, 96), (97, 640), (1, 300)])
def test_a_photograph_is_seen_as_in_training_and_answered_in_its_own_pixels(size):
    photograph = np.random.default_rng(0).integers(60, 200, (*size, 3), np.uint8)
    detector = Echo(["ä"])
    detector(np.zeros((1, 32, 64, 3), np.float32))
    found = OnPhotographs(detector)(photograph)
    pixels, scale = fit_image(Image.fromarray(photograph), (32, 64))
    np.testing.assert_allclose(found["seen"], pixels, atol=1.5)
    corner = np.minimum([16 / scale, 8 / scale], size[::-1])
    np.testing.assert_allclose(found["boxes"], [[0, 0, *corner]], 1e-6)
    assert found["masks"].shape == (1, *size) and np.sum(found["masks"]) == corner.prod()
