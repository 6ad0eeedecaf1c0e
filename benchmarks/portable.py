"""Times each way to deploy, as multiples of the compiled ops' time.

python -m benchmarks.portable [WORKLOAD...]
It needs `make onnxruntime`, and the runtimes that `make portable` installs.
"""

import sys
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tf_roi_ops
from benchmarks.timing import THREADS, in_new_process, milliseconds
from benchmarks.workloads import (
    IMAGE,
    PYRAMID_STRIDES,
    Workload,
    attending,
    deforming,
    detections,
    masks_to_crop,
    masks_to_paste,
    planes,
    regions,
    scored,
    warping,
)
from examples import runtimes
from examples.mask_rcnn.model import MaskRCNN


def unpooling() -> Workload:
    values, mask = tf_roi_ops.max_pool_with_mask(planes(1, 50, 76, 256).inputs["features"], 2)
    inputs = {"values": values.numpy(), "mask": mask.numpy()}
    return Workload("max_unpool", inputs, {"output_size": (50, 76)})


on_map = partial(regions, images=1, each=300, image=IMAGE, channels=256)
CASES: dict[str, Callable[[], Workload]] = {
    "align_fixed": partial(on_map, "roi_align", sampling_ratio=2),
    "align_pyramid": partial(
        on_map, "multilevel_roi_align", strides=PYRAMID_STRIDES, sampling_ratio=2
    ),
    "align_adaptive": partial(on_map, "roi_align", sampling_ratio=0),
    "roi_pool": partial(on_map, "roi_pool"),
    "nms": lambda: Workload("nms", scored(300).inputs, {"max_output_size": 100}),
    "multiclass_nms": partial(detections, (1, 1000, 80), True, 0.05, 100),
    "crop_masks": partial(masks_to_crop, 20, 128, (256, 320)),
    "paste_masks": partial(masks_to_paste, 100, (256, 320)),
    "max_pool": partial(planes, 1, 50, 76, 256),
    "max_unpool": unpooling,
    "grid_sample": partial(warping, 1, 128, 160, 64),
    "attention": partial(attending, 300, ((80, 80), (40, 40), (20, 20))),
    "deform_conv": partial(deforming, 1, 50, 76, 64),
}
# By column: the runtime, and the kind of ONNX file.
FILES: dict[str, tuple[Any, Any]] = {
    "LiteRT": ("litert", None),
    "ONNX Runtime: exact": ("onnx", "exact"),
    "standard": ("onnx", "standard"),
    "native": ("onnx", "native"),
    "OpenVINO: exact": ("openvino", "exact"),
    "standard ": ("openvino", "standard"),
}
COLUMNS = ["Portable ops", "with XLA", *FILES]


class Call(keras.Model):
    def __init__(self, work: Workload) -> None:
        super().__init__()
        # A convolution's kernel is a weight of the model, and no input.
        fixed = work.options | {k: x for k, x in work.inputs.items() if k == "kernel"}
        inputs = {k: x for k, x in work.inputs.items() if k not in fixed}
        function = partial(getattr(tf_roi_ops, work.function), **fixed)
        self.function = lambda flat: function(**tf.nest.pack_sequence_as(inputs, flat))
        self.arrays = lambda: tf.nest.flatten(inputs)

    def call(self, flat: list[tf.Tensor]) -> Any:
        return tf.nest.flatten(self.function(list(flat)))


class WholeModel(keras.Model):
    """The example Mask R-CNN on one image. With random weights, it pastes all 100 masks."""

    def __init__(self) -> None:
        super().__init__()
        keras.utils.set_random_seed(0)
        self.detector = MaskRCNN(["object"])
        images = np.random.default_rng(0).uniform(0, 255, (1, 256, 256, 3)).astype(np.float32)
        self.arrays = lambda: [images]

    def call(self, flat: list[tf.Tensor]) -> Any:
        return self.detector(flat[0])


def runners(model: Call | WholeModel, folder: Path) -> dict[str, Callable[[], Any]]:
    """The first axis of each input is unknown to an exported file."""
    named = {f"input{k}": array for k, array in enumerate(model.arrays())}
    tensors = list(map(tf.constant, named.values()))
    model(tensors)
    runs: dict[str, Callable[[], Any]] = {}
    for column in ("compiled", *COLUMNS[:2]):
        function = tf.function(lambda flat: model.call(flat), jit_compile=column == "with XLA")
        with nullcontext() if column == "compiled" else tf_roi_ops.portable():
            function.get_concrete_function(tensors)
        runs[column] = partial(function, tensors)
    specs = [tf.TensorSpec([None, *x.shape[1:]], x.dtype, name) for name, x in named.items()]
    library = tf_roi_ops.onnxruntime_library()
    for column, (runtime, ops) in FILES.items():
        path = folder / (f"{ops}.onnx" if ops else "model.tflite")
        if not path.exists():
            tf_roi_ops.export(model, path, ops=ops, input_signature=[specs])
        runs[column] = partial(runtimes.load(path, runtime, THREADS, library), named)
    runs["one thread"] = partial(runtimes.load(folder / "native.onnx", "onnx", 1, library), named)
    return runs


def measure(name: str) -> None:
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    with tempfile.TemporaryDirectory() as folder:
        runs = runners(Call(CASES[name]()) if name in CASES else WholeModel(), Path(folder))
        rounds = [{way: milliseconds(run) for way, run in runs.items()} for _ in range(2)]
    best = {way: min(times[way] for times in rounds) for way in runs}
    cells = [f"{best[way] / best['compiled']:.1f}x" for way in COLUMNS]
    gain = best["one thread"] / best["native"]
    print(f"| `{name}` | {best['compiled']:.2f} | {' | '.join(cells)} | {gain:.1f}x |", flush=True)


def main() -> None:
    titles = ["Compiled, ms", *COLUMNS, "Native gain from a second thread"]
    print(f"| Workload | {' | '.join(titles)} |\n| --- |{' ---: |' * len(titles)}", flush=True)
    for name in sys.argv[1:] or [*CASES, "mask_rcnn"]:
        in_new_process(measure, name)


if __name__ == "__main__":
    main()
