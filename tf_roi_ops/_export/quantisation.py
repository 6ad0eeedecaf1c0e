"""Quantises the convolutions and dense layers of a LiteRT file, and nothing else.

The converter's own quantisation also takes our portable ops, whose constants and coordinates fit
neither int8 nor float16. So it writes a float file, and ai-edge-quantizer then gets its settings.
"""

import contextlib
import importlib.util
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from tf_roi_ops._core.checks import Checks
from tf_roi_ops._core.context import UNQUANTISED

OPS = ("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_2D_TRANSPOSE", "FULLY_CONNECTED")
_WHY = "as the ops of tf_roi_ops stay in float32"


@dataclass(frozen=True)
class Quantisation:
    kind: Literal["int8", "float16", "dynamic range"]
    dataset: Callable[[], Iterable[Any]] | None


def split(check: Checks, kwargs: dict[str, Any]) -> tuple[dict[str, Any], Quantisation | None]:
    """Splits the arguments into the converter's, for a float file, and a plan for that file."""
    kwargs = dict(kwargs)
    target = kwargs.get("target_spec") or {}
    target = dict(target if isinstance(target, dict) else vars(target))
    sets = set(target.setdefault("supported_ops", [tf.lite.OpsSet.TFLITE_BUILTINS]))
    if others := sets - {tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS}:
        rule = f"be left out, {_WHY}. For int8, give optimizations and representative_dataset"
        raise check.error(ValueError, "supported_ops", rule, ", ".join(map(str, others)))
    types = {tf.as_dtype(x).name for x in target.pop("supported_types", None) or ()} - {"float32"}
    if types not in (set(), {"int8"}, {"float16"}):
        raise check.error(ValueError, "supported_types", "be [tf.int8] or [tf.float16]", types)
    for name in ("inference_input_type", "inference_output_type"):
        if (dtype := tf.as_dtype(kwargs.pop(name, tf.float32))) != tf.float32:
            raise check.error(ValueError, name, f"be left at float32, {_WHY}", dtype.name)

    dataset = kwargs.pop("representative_dataset", None)
    dataset = getattr(dataset, "input_gen", dataset)  # Of a tf.lite.RepresentativeDataset.
    given = kwargs.pop("optimizations", None) or []
    wanted = set(map(tf.lite.Optimize, given if isinstance(given, Iterable) else [given]))
    kwargs["target_spec"] = target
    if not wanted:
        return kwargs, None
    if tf.lite.Optimize.EXPERIMENTAL_SPARSITY in wanted:
        raise check.error(ValueError, "optimizations", "be [tf.lite.Optimize.DEFAULT]", given)
    if ("int8" in types and dataset is None) or (dataset is not None and not callable(dataset)):
        rule = "be a function that yields inputs of the model"
        raise check.error(TypeError, "representative_dataset", rule, type(dataset).__name__)
    if not importlib.util.find_spec("ai_edge_quantizer"):
        raise ImportError(
            "export: quantisation needs the package's `quantize` extra. Run "
            "`pip install 'ai-edge-quantizer==0.10.*'`."
        )
    if "float16" in types:
        return kwargs, Quantisation("float16", None)
    return kwargs, Quantisation("int8" if dataset else "dynamic range", dataset)


def apply(check: Checks, quantisation: Quantisation, path: Path, order: Sequence[str]) -> None:
    """Rewrites the file. `order` names the model's inputs, for samples that are lists."""
    from ai_edge_quantizer import qtyping, quantizer, recipe_manager

    model, recipe = path.read_bytes(), recipe_manager.RecipeManager()
    outside_ours = f"^(?!.*{UNQUANTISED})"
    for op in (qtyping.TFLOperationName[name] for name in OPS):
        if quantisation.kind == "int8":
            recipe.add_static_config(outside_ours, op, activation_num_bits=8, weight_num_bits=8)
        elif quantisation.kind == "float16":
            casting = quantizer.AlgorithmName.FLOAT_CASTING
            recipe.add_weight_only_config(outside_ours, op, num_bits=16, algorithm_key=casting)
        else:
            recipe.add_dynamic_config(outside_ours, op, num_bits=8)

    ranges = (
        _calibrate(check, model, quantisation.dataset(), order) if quantisation.dataset else None
    )
    result = quantizer.Quantizer(model, recipe.get_quantization_recipe()).quantize(
        ranges, enable_progress_bar=False, enable_progress_report=False
    )
    path.write_bytes(result.quantized_model)


def _calibrate(
    check: Checks, model: bytes, dataset: Iterable[Any], order: Sequence[str]
) -> dict[str, dict[str, np.ndarray]]:
    """The least and the greatest value of each tensor that goes into one of `OPS` or comes out.

    The quantiser's own calibration reads every tensor, and fails on ours that are empty.
    """
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
    from ai_edge_quantizer.utils import tfl_flatbuffer_utils as flatbuffers

    parsed, watched = flatbuffers.read_model(model), {}
    names = [flatbuffers.TFL_OP_CODE_TO_NAME.get(code.builtinCode) for code in parsed.operatorCodes]
    for number, graph in enumerate(parsed.subgraphs):
        for op in graph.operators:
            for index in [*op.inputs, *op.outputs] if names[op.opcodeIndex] in OPS else []:
                if index >= 0 and parsed.buffers[graph.tensors[index].buffer].data is None:
                    watched[graph.tensors[index].name.decode()] = int(index), number

    interpreter = Interpreter(
        model_content=model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    run, ranges = interpreter.get_signature_runner(), dict[str, Any]()
    for sample in _samples(check, dataset, run.get_input_details(), order):
        run(**sample)
        for name, place in watched.items():
            with contextlib.suppress(ValueError):  # It is empty, or in a branch that was not taken.
                values = interpreter.get_tensor(*place)
                seen = ranges.get(name, {"min": np.inf, "max": -np.inf})
                ranges[name] = {
                    "min": np.fmin(seen["min"], np.nanmin(values, keepdims=True)),
                    "max": np.fmax(seen["max"], np.nanmax(values, keepdims=True)),
                }
    if unseen := watched.keys() - ranges.keys():
        rule = "have samples that reach every layer, such as some with boxes"
        raise check.error(ValueError, "representative_dataset", rule, f"none for {min(unseen)}")
    return ranges


def _samples(
    check: Checks, dataset: Iterable[Any], inputs: dict[str, Any], order: Sequence[str]
) -> Iterator[dict[str, np.ndarray]]:
    """Yields each sample as a dict. It may also be a list, or a pair of a signature and a dict."""
    names = list(inputs) if len(inputs) == 1 else order
    rule, sample = f"yield dicts with the keys {sorted(inputs)}", None
    for sample in dataset:
        if isinstance(sample, tuple) and sample and isinstance(sample[0], str):
            sample = sample[1]
        if isinstance(sample, list | tuple) and len(sample) == len(names):
            sample = dict(zip(names, sample, strict=True))
        if not isinstance(sample, dict) or sample.keys() != inputs.keys():
            got = sorted(sample) if isinstance(sample, dict) else f"a {type(sample).__name__}"
            raise check.error(ValueError, "representative_dataset", rule, got)
        yield {name: np.asarray(x, inputs[name]["dtype"]) for name, x in sample.items()}
    if sample is None:
        raise check.error(ValueError, "representative_dataset", rule, "nothing")
