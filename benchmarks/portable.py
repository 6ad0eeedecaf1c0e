"""Times the stock ops in each runtime, as multiples of the compiled ops' time, and their memory.

python -m benchmarks.portable [WORKLOAD...]
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

import tf_roi_ops
from benchmarks import in_onnx_runtime
from benchmarks.memory import peak_megabytes
from benchmarks.timing import ROUNDS, THREADS, in_new_process, milliseconds
from benchmarks.workloads import (
    IMAGE,
    PYRAMID_STRIDES,
    Workload,
    detections,
    masks_to_crop,
    masks_to_paste,
    planes,
    regions,
    scored,
)
from examples import runtimes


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
}
COLUMNS = {"stock": "TensorFlow", "xla": "XLA", "litert": "LiteRT", "onnx": "ONNX Runtime"}


class Call(keras.Model):
    def __init__(self, work: Workload) -> None:
        super().__init__()
        self.function = lambda flat: getattr(tf_roi_ops, work.function)(
            **tf.nest.pack_sequence_as(work.inputs, flat), **work.options
        )

    def call(self, flat: list[tf.Tensor]) -> Any:
        return tf.nest.flatten(self.function(list(flat)))


def runner(work: Workload, way: Any) -> Callable[[], Any]:
    """The first axis of each input is unknown to an exported file."""
    arrays, model = tf.nest.flatten(work.inputs), Call(work)
    tensors = list(map(tf.constant, arrays))
    if way not in runtimes.FILES:
        function = tf.function(model.call, jit_compile=way == "xla")
        if way != "compiled":
            with tf_roi_ops.portable():
                function.get_concrete_function(tensors)
        return partial(function, tensors)
    named = {f"input{k}": array for k, array in enumerate(arrays)}
    specs = [tf.TensorSpec([None, *x.shape[1:]], x.dtype, name) for name, x in named.items()]
    model([x[:1] for x in tensors])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, runtimes.FILES[way])
        tf_roi_ops.export(model, path, way, input_signature=[specs])
        return partial(runtimes.load(path, way, THREADS), named)


def measure(name: str) -> None:
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    work = CASES[name]()
    runs = {way: runner(work, way) for way in ("compiled", *COLUMNS)}
    memory = max(peak_megabytes(runs[way]) for way in COLUMNS)
    rounds = [{way: milliseconds(run) for way, run in runs.items()} for _ in range(ROUNDS)]
    best = {way: min(times[way] for times in rounds) for way in runs}
    cells = [f"{best[way] / best['compiled']:.1f}x" for way in COLUMNS]
    node = in_onnx_runtime.times(work) if work.function.startswith(("roi_", "multilevel")) else None
    of_node = f"{best['onnx'] / node.forward:.2f}x" if node else ""
    print(f"| `{name}` | {best['compiled']:.2f} | {' | '.join(cells)} | {of_node} | {memory:.0f} |")


def main() -> None:
    titles = ["Compiled, ms", *COLUMNS.values(), "Beside its bare node", "Most MB"]
    print(f"| Workload | {' | '.join(titles)} |\n| --- |{' ---: |' * len(titles)}", flush=True)
    for name in sys.argv[1:] or CASES:
        in_new_process(measure, name)


if __name__ == "__main__":
    main()
