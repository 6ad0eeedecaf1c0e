"""The backbones: one of timm's pretrained ResNets, or a small one to train from scratch.

Each takes images from 0 to 255, and gives maps at three strides.
"""

import itertools
import json
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import huggingface_hub
import keras
import numpy as np
import safetensors
import safetensors.numpy
from keras import layers

from examples.detection.data import DataError
from tf_roi_ops import layers as roi_layers

CHANNELS = 64
SCRATCH = "scratch"
RESNETS = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
FILES = ("config.json", "model.safetensors")


class Pretrained(NamedTuple):
    layout: dict[str, Any]  # All that `resnet` needs, so that a saved detector needs no download.
    weights: dict[str, np.ndarray]


def read_pretrained(source: str) -> Pretrained:
    """`source` is a name on the Hugging Face hub, or a folder with that model's `FILES`."""
    try:
        config_file, weights_file = (
            Path(source, name)
            if Path(source).is_dir()
            else Path(huggingface_hub.hf_hub_download(source, name))
            for name in FILES
        )
        config = json.loads(config_file.read_bytes())
        if config.get("architecture") not in RESNETS:
            raise ValueError(f"it is none of timm's {', '.join(RESNETS)}")
        weights = safetensors.numpy.load_file(weights_file)
        mean, std = (config["pretrained_cfg"][key] for key in ("mean", "std"))
    except (OSError, KeyError, ValueError, httpx2.HTTPError, safetensors.SafetensorError) as error:
        raise DataError(
            f"Cannot load the backbone {source}: {error}\nA name on the Hugging Face hub needs the "
            f"network once. Without one, give --backbone a folder with {' and '.join(FILES)}, or "
            f"train from scratch with --backbone {SCRATCH}."
        ) from None
    # The kernels' shapes, [out, in, height, width], say all about the blocks.
    kernels = {k.removesuffix(".weight"): list(x.shape) for k, x in weights.items() if x.ndim == 4}
    return Pretrained({"kernels": kernels, "mean": mean, "std": std}, weights)


def resnet(images: Any, layout: dict[str, Any], stages: int, deformable: bool) -> list[Any]:
    """The maps after each of the first `stages` stages, from a stride of 4 on."""
    kernels = layout["kernels"]

    def convolved(x: Any, name: str, stride: int = 1) -> Any:
        channels, _, side, _ = kernels[name]
        # The first layers find edges, which all images have, and they cost the most to train.
        trains = name.startswith(("layer2", "layer3", "layer4"))
        deforms = deformable and trains and side == 3 and stride == 1
        if stride > 1 and side > 1:  # PyTorch pads both sides alike, and "same" does not.
            x = layers.ZeroPadding2D(side // 2)(x)
        x = (roi_layers.DeformConv2D if deforms else layers.Conv2D)(
            channels,
            side,
            stride,
            "same" if stride == 1 else "valid",
            use_bias=False,
            trainable=trains,
            name=name,
        )(x)
        # Small batches would spoil the statistics, so they are frozen.
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        return layers.BatchNormalization(epsilon=1e-5, trainable=False, name=norm)(x)

    mean, std = np.array(layout["mean"]), np.array(layout["std"])
    x = layers.Rescaling((1 / 255 / std).tolist(), (-mean / std).tolist())(images)
    x = layers.ReLU()(convolved(x, "conv1", 2))
    x, maps = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x)), []
    for stage in range(1, stages + 1):
        blocks = (f"layer{stage}.{k}" for k in itertools.count())
        for block in itertools.takewhile(lambda name: f"{name}.conv1" in kernels, blocks):
            stride = 2 if stage > 1 and block.endswith(".0") else 1
            shortcut = f"{block}.downsample.0"
            skipped = convolved(x, shortcut, stride) if shortcut in kernels else x
            # A bottleneck has three convolutions, and its stride is on the second.
            *strides, last = (1, stride, 1) if f"{block}.conv3" in kernels else (stride, 1)
            for number, own in enumerate(strides, 1):
                x = layers.ReLU()(convolved(x, f"{block}.conv{number}", own))
            x = layers.ReLU()(convolved(x, f"{block}.conv{len(strides) + 1}", last) + skipped)
        maps.append(x)
    return maps


def load_weights(model: keras.Model, weights: dict[str, np.ndarray]) -> None:
    """Gives each layer of `resnet` the weights of its name."""
    for layer in model.layers:
        if f"{layer.name}.running_mean" in weights:
            parts = "weight", "bias", "running_mean", "running_var"
            layer.set_weights([weights[f"{layer.name}.{part}"] for part in parts])
        elif f"{layer.name}.weight" in weights:
            layer.kernel.assign(weights[f"{layer.name}.weight"].transpose(2, 3, 1, 0))


def small_network(images: Any, finest_stride: int, deformable: bool) -> list[Any]:
    def block(x: Any, channels: int, stride: int, deforms: bool = False) -> Any:
        convolution = roi_layers.DeformConv2D if deforms else layers.Conv2D
        x = convolution(channels, 3, stride, "same", use_bias=False)(x)
        return layers.ReLU()(layers.BatchNormalization(momentum=0.95)(x))

    x = block(block(layers.Rescaling(1 / 128, -1)(images), 16, 2), 32, finest_stride // 4)
    maps = []
    for channels in (64, 96, 128):
        x = block(x, channels, 2)
        x = x + block(x, channels, 1, deformable)
        maps.append(layers.Conv2D(CHANNELS, 1)(x))
    return maps


def feature_pyramid(
    finest_stride: int, deformable: bool, layout: dict[str, Any] | None
) -> keras.Model:
    images = keras.Input((None, None, 3))
    if layout is None:
        maps = small_network(images, finest_stride, deformable)
    else:
        stages = resnet(images, layout, 3 + (finest_stride == 8), deformable)[-3:]
        lateral = (layers.Conv2D(CHANNELS, 1, use_bias=False)(x) for x in stages)
        maps = [layers.BatchNormalization(momentum=0.95)(x) for x in lateral]
    for level in (1, 0):
        maps[level] = maps[level] + layers.UpSampling2D()(maps[level + 1])
    return keras.Model(images, maps, name="pyramid")
