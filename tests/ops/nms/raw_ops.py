"""Runs a case as calls of the raw ops."""

from tests.harness.client import RawCall, Typed
from tests.harness.lowering import NO_INDICES, op_and_attrs
from tests.support.case import Result

THRESHOLDS = ("iou_threshold", "score_threshold")


def at_run_time(call, given):
    """Makes the thresholds inputs, if they are given."""
    if "iou_threshold" not in given:
        return call
    inputs = [*call.inputs, *(Typed(given[name], "float64") for name in THRESHOLDS)]
    attrs = {k: v for k, v in call.attrs.items() if k not in THRESHOLDS}
    return call._replace(op=f"{call.op}AtRunTime", inputs=inputs, attrs=attrs)


def as_raw_ops(case, run, second_order):
    if case.function == "multiclass_nms":
        return multiclass_as_raw_ops(case, run)
    class_aware, scores = "classes" in case.inputs, case.inputs["scores"]
    attrs = op_and_attrs(case)[1] | {"class_aware": class_aware}
    classes = Typed(case.inputs["classes"], "int64") if class_aware else NO_INDICES
    inputs = [Typed(case.inputs["boxes"], case.dtype), Typed(scores, scores.dtype.name), classes]
    return Result(run(at_run_time(RawCall("Nms", inputs, attrs, ["int32"] * 2), case.inputs)), {})


def multiclass_call(inputs, attrs, thresholds):
    real = inputs[0].dtype
    call = RawCall("MulticlassNms", inputs, attrs, [real, real, "int32", "int32", "int32"])
    return at_run_time(call, thresholds)


def multiclass_as_raw_ops(case, run):
    inputs = [Typed(case.inputs[name], case.dtype) for name in ("boxes", "scores")]
    return Result(run(multiclass_call(inputs, op_and_attrs(case)[1], case.inputs)), {})
