"""Results recorded from other systems. tests/golden/README.md describes the files."""

import json
from pathlib import Path

import numpy as np

from tests.support.case import Case, Result

FOLDER = Path(__file__).parents[1] / "golden"


def named_arrays(archive, prefix):
    """The arrays under `prefix`, with those named `features/0`, `features/1`, ... as a list."""
    found = {}
    for key in sorted(key for key in archive if key.startswith(prefix)):
        name, _, level = key.removeprefix(prefix).partition("/")
        found[name] = [*found.get(name, []), archive[key]] if level else archive[key]
    return found


def cases():
    for path in sorted(FOLDER.glob("*.npz")):
        with np.load(path) as file:
            archive = dict(file)
        for number in sorted({key.partition("/")[0] for key in archive}):
            call = json.loads(str(archive[f"{number}/call"]))
            gradients = named_arrays(archive, f"{number}/gradient/")
            yield Case(
                f"golden{number}" + f"-{path.stem}" * ("function" in call),
                call.get("function", path.stem),
                named_arrays(archive, f"{number}/input/"),
                call["options"],
                wrt=tuple(gradients),
                given=Result(list(named_arrays(archive, f"{number}/output/").values()), gradients),
                given_upstream=archive.get(f"{number}/upstream"),
            )
