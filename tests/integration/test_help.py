"""What an editor shows of the public names is complete, and agrees with the options."""

import dataclasses
import inspect
import re
import sys
from typing import Literal, get_args, get_origin

import pytest

import tf_roi_ops
from tf_roi_ops import layers, losses
from tf_roi_ops._core.checks import Checks
from tf_roi_ops._core.options import _CLASS_OF_OP, _rules_of

NAMES = {name: getattr(tf_roi_ops, name) for name in tf_roi_ops.__all__}
FUNCTIONS = [x for x in NAMES.values() if inspect.isfunction(x)]
RESULTS = [x for x in NAMES.values() if inspect.isclass(x)]
CLASSES = [getattr(module, name) for module in (layers, losses) for name in module.__all__]


def parameters(function):
    found = inspect.signature(function).parameters
    return {name: x for name, x in found.items() if name != "self"}


def documented(thing, title):
    """The names that one section of a docstring lists."""
    section = re.search(rf"^{title}:\n((?:    .*\n?)+)", inspect.getdoc(thing), re.M)
    return re.findall(r"^    \**(\w+): \S", section[1], re.M) if section else []


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_documents_its_arguments_and_its_result(function):
    assert documented(function, "Args") == list(parameters(function))
    if parameters(function):
        assert "\nRaises:\n" in inspect.getdoc(function)
    if inspect.signature(function).return_annotation not in (None, "None"):
        assert "\nReturns:\n" in inspect.getdoc(function)


@pytest.mark.parametrize("kind", CLASSES)
def test_a_class_documents_its_arguments(kind):
    assert documented(kind, "Args") == list(parameters(kind.__init__))
    assert set(documented(kind, "Call arguments")) >= parameters(kind.call).keys()
    assert "\nCall returns:\n" in inspect.getdoc(kind)


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_documents_its_fields(kind):
    assert documented(kind, "Attributes") == list(kind.__annotations__)


def signatures_of(name):
    """Of a function, and of the layer that wraps it."""
    yield inspect.unwrap(NAMES[name])
    yield from (x.__init__ for x in CLASSES if x.__doc__.startswith(f"`tf_roi_ops.{name}`"))


@pytest.mark.parametrize("op", [op for op, x in _CLASS_OF_OP.items() if x.function in NAMES])
def test_defaults_and_choices_are_those_of_the_options(op):
    kind, compared = _CLASS_OF_OP[op], 0
    rules = dict(_rules_of(kind))
    for function in signatures_of(kind.function):
        shown = parameters(function)
        # A public box_format has more choices, as most are converted before the op sees them.
        for option in (
            x for x in dataclasses.fields(kind) if x.name in shown.keys() - {"box_format"}
        ):
            parameter, compared = shown[option.name], compared + 1
            default = parameter.empty if option.default is dataclasses.MISSING else option.default
            if parameter.default != default:  # It may be short for it, as 1 is for (1, 1).
                checked = rules[option.name](Checks(op), option.name, parameter.default)
                assert checked == default, (function, option.name)
            if get_origin(option.type) is Literal:
                annotation = eval(parameter.annotation, vars(sys.modules[function.__module__]))
                assert get_args(annotation) == get_args(option.type), (function, option.name)
    assert compared


def test_the_callback_documents_its_arguments():
    kind = tf_roi_ops.callbacks.COCOEvaluation
    assert documented(kind, "Args") == list(parameters(kind.__init__))
    assert documented(kind.evaluate, "Args") == list(parameters(kind.evaluate))
