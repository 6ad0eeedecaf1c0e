"""A tiny ResNet in timm's files, so that no test needs a download."""

import json

import numpy as np
import safetensors.numpy


def write_resnet(folder, is_bottleneck=False):
    rng, weights = np.random.default_rng(0), {}

    def add(conv, norm, inputs, outputs, side):
        scale = (2 / inputs) ** 0.5 / side
        weights[f"{conv}.weight"] = rng.normal(0, scale, (outputs, inputs, side, side))
        for part, mean in [("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)]:
            weights[f"{norm}.{part}"] = rng.normal(mean, 0.1, outputs)

    add("conv1", "bn1", 3, 4, 7)
    for stage in range(1, 5):
        block, inputs, outputs = f"layer{stage}.0", max(4 * stage - 4, 4), 4 * stage
        for k, side in enumerate((1, 3, 1) if is_bottleneck else (3, 3), 1):
            add(f"{block}.conv{k}", f"{block}.bn{k}", outputs if k > 1 else inputs, outputs, side)
        if stage > 1:
            add(f"{block}.downsample.0", f"{block}.downsample.1", inputs, outputs, 1)
    weights = {name: np.float32(x) for name, x in weights.items()}
    folder.mkdir(exist_ok=True)
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    config = {"architecture": "resnet18", "pretrained_cfg": {"mean": [0.4] * 3, "std": [0.2] * 3}}
    (folder / "config.json").write_text(json.dumps(config))
    return weights
