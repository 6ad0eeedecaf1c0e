"""Every call in every context, with its gradients, on both back ends."""

import contextlib
import inspect

import keras
import pytest
import tensorflow as tf

import tf_roi_ops as ops
from tests.contexts.calls import CALLS, OF_BOXES
from tests.contexts.contexts import (
    CONTEXTS,
    assert_close,
    cond,
    each,
    results_of,
    slices,
    while_loop,
    with_gradients,
)
from tests.support.through_tensorflow import in_mode

NOT_OPS = {"build_info", "export", "onnxruntime_library", "portable"}

MODES = ("function", "xla")
# The graphs that `make test` runs, on the compiled ops. The last is that of empty batches.
QUICK = {(cond, "function"), (while_loop, "function"), (slices, "xla"), ("function",)}


def cases(is_quick=True, only_layers=True):
    """Each call on each back end, marked with the target that runs it.

    Portable ops are slow to trace, and a layer calls its function. So on them, CI leaves a function
    that has a layer to `make release-check`.
    """
    for call in CALLS:
        yield pytest.param(
            "native", call, id=f"native-{call}", marks=() if is_quick else pytest.mark.contexts
        )
        mark = pytest.mark.release if only_layers and call.has_layer else pytest.mark.contexts
        yield pytest.param("portable", call, id=f"portable-{call}", marks=mark)


def in_modes(*setting):
    """`cases` in both modes, after the given parameters."""
    names = [x.__name__ for x in setting]
    return [
        pytest.param(
            *setting, mode, *case.values, id="-".join([*names, mode, case.id]), marks=case.marks
        )
        for mode in MODES
        for case in cases(is_quick=(*setting, mode) in QUICK)
    ]


def on(back_end):
    return ops.portable() if back_end == "portable" else contextlib.nullcontext()


def plain_step(function):
    return with_gradients(lambda inputs: results_of(function, inputs), function)


def test_the_table_has_everything_that_is_public():
    functions = {name for name in ops.__all__ if inspect.isfunction(getattr(ops, name))} - NOT_OPS
    assert set(map(str, CALLS)) == {*functions, *ops.layers.__all__, *ops.losses.__all__}


@pytest.mark.parametrize(
    ("context", "mode", "back_end", "call"), [x for context in CONTEXTS for x in in_modes(context)]
)
def test_in_a_graph(back_end, mode, context, call):
    function = call.make()
    program, arguments = context(call, function)
    step = with_gradients(program, function)
    expected = step(*arguments)
    with on(back_end):
        assert_close(in_mode(step, mode)(*arguments), expected)


@pytest.mark.parametrize(("mode", "back_end", "call"), in_modes())
def test_empty_batches(back_end, mode, call):
    """One graph serves a full batch, one with no images, and one with no boxes."""
    step, inputs = plain_step(call.make()), call.inputs()
    has_boxes = [name in OF_BOXES for name in call.input_names]

    def spec(x, is_of_boxes):
        unknown = 1 + is_of_boxes
        return each(lambda x: tf.TensorSpec([None] * unknown + x.shape[unknown:], x.dtype), x)

    with on(back_end):
        graph = in_mode(step, mode).get_concrete_function(list(map(spec, inputs, has_boxes)))
    batches = [inputs, each(lambda x: x[:0], inputs)]
    if any(has_boxes) and call.name.lower() != "take":  # Its indices would be past the end.
        batches.append([x[:, :0] if of else x for x, of in zip(inputs, has_boxes, strict=True)])
    for batch in batches:
        expected = step(batch)
        assert_close(graph(batch), expected)
        with on(back_end):
            assert_close(step(batch), expected)


@pytest.fixture(scope="module")
def strategy():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


@pytest.mark.parametrize(("back_end", "call"), list(cases()))
def test_on_two_replicas(back_end, call, strategy):
    with strategy.scope():
        step = plain_step(call.make())

    def on_replica(inputs):
        with on(back_end):  # Here, as each replica has a thread of its own.
            return step(inputs)

    halves = [each(lambda x, k=k: x[k : k + 1], call.inputs()) for k in (0, 1)]
    shared_out = strategy.experimental_distribute_values_from_function(
        lambda replica: halves[replica.replica_id_in_sync_group]
    )
    found = in_mode(lambda x: strategy.run(on_replica, (x,)), "function")(shared_out)
    for actual, half in zip(strategy.experimental_local_results(found), halves, strict=True):
        assert_close(actual, plain_step(call.make())(half))


@pytest.mark.parametrize(("back_end", "call"), list(cases(only_layers=False)))
def test_after_a_reload(back_end, call, tmp_path):
    """A layer goes through a .keras file, and a function through a SavedModel."""
    function, inputs = call.make(), call.inputs()
    expected = plain_step(function)(inputs)
    with on(back_end):
        if call.is_layer:
            symbols = each(lambda x: keras.Input(x.shape[1:], dtype=x.dtype.name), inputs)
            keras.Model(tf.nest.flatten(symbols), function(*symbols)).save(tmp_path / "m.keras")
            loaded = keras.saving.load_model(tmp_path / "m.keras")
        else:
            module = tf.Module()
            module.__call__ = in_mode(
                lambda flat: results_of(function, tf.nest.pack_sequence_as(inputs, flat)),
                "function",
            )
            module.__call__.get_concrete_function(tf.nest.flatten(inputs))
            tf.saved_model.save(module, tmp_path)
            loaded = tf.saved_model.load(tmp_path)
        step = with_gradients(lambda inputs: loaded(tf.nest.flatten(inputs)), loaded)
        assert_close(step(inputs), expected)
