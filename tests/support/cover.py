"""Picks a few cases that stand for all, for checks that are slow for each case.

A trait is something that changes the graph of a call, such as a type, a rank or a mode. A cover has
every trait of every function at least once, though not every combination of them.
"""

import numpy as np
import pytest


def graph_traits(case):
    yield "type", case.dtype, bool(case.wrt)
    yield "gradients", case.wrt
    for name, value in case.options.items():
        yield name, value if isinstance(value, str | bool | None) else np.ndim(value)
    for name, value in case.inputs.items():
        for array in map(np.asarray, value if isinstance(value, list) else [value]):
            yield name, array.dtype.kind, array.ndim, array.size == 0


def cover(cases, traits):
    seen, chosen = set(), []
    for case in cases:
        own = {(case.function, trait) for trait in traits(case)}
        if own - seen:
            seen |= own
            chosen.append(case)
    return chosen


def in_tiers(cases, traits):
    """The cases as pytest's parameters. Those outside the cover wait for `make release-check`."""
    covering = set(map(id, cover(cases, traits)))
    return [
        pytest.param(case, id=str(case), marks=() if id(case) in covering else pytest.mark.release)
        for case in cases
    ]
