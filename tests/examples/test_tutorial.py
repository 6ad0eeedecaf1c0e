"""The tutorial's commands and code, on a few drawn photographs and a tiny backbone."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("safetensors", reason="the examples need it")
from PIL import Image

from examples.detection import data
from tests.examples.resnets import write_resnet

pytestmark = pytest.mark.tutorial

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
COMMANDS = re.findall(r"^\.venv/bin/python (.*)", PAGE.replace("\\\n", ""), re.M)
BRIEF = "--steps 3 --size 64 64 --backbone resnet"
OBJECT = """<object><name>{}</name><bndbox>
<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"""
# The deployed file must need nothing else.
ALONE = "import sys; sys.modules.update(tensorflow=None, keras=None, tf_roi_ops=None)\n"


def write_voc(folder):
    for name in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    for k, scene in enumerate(data.generate(4, (96, 128), 1)):
        stem = f"BloodImage_{k:05}"
        Image.fromarray(scene.image).save(folder / f"JPEGImages/{stem}.jpg")
        objects = (
            OBJECT.format(name, *box) for name, box in zip(scene.names, scene.boxes, strict=True)
        )
        (folder / f"Annotations/{stem}.xml").write_text(
            f"<annotation>{''.join(objects)}</annotation>"
        )
    for split in ("train", "val"):
        stems = [path.stem for path in folder.glob("JPEGImages/*")]
        (folder / f"ImageSets/Main/{split}.txt").write_text("\n".join(stems))


def test_from_labels_to_a_deployed_file(run_python, tmp_path):
    photographs = tmp_path / "BCCD_Dataset/BCCD/JPEGImages"
    write_voc(photographs.parent)
    write_resnet(tmp_path / "resnet")
    train, predict = (shlex.split(command, comments=True) for command in COMMANDS)
    run_python(*train, *BRIEF.split())

    # Three steps have taught it nothing, so it is given a head that finds something.
    run_python("-c", WITH_A_CONFIDENT_HEAD)
    run_python(*predict)
    expected = json.loads((tmp_path / "out/predictions/results.json").read_text())
    assert len(list(tmp_path.glob("out/predictions/pictures/*.jpg"))) == 4

    [code] = re.findall(r"^```python\n(.*?)^```", PAGE, re.S | re.M)
    assert len(list(filter(None, code.splitlines()))) <= 10
    printed = run_python("-c", ALONE + code).stdout.splitlines()
    best = next(row for row in expected if row["image_id"] == "BloodImage_00000.jpg")
    assert printed[0].startswith(f"{best['category_name']} {best['score']:.2f}")

    (photographs / "BloodImage_00001.jpg").write_bytes(b"Not a photograph")
    result = run_python(*predict[:2], "confident.keras", *predict[3:], check=False)
    assert result.returncode == 1 and "Skipped BloodImage_00001.jpg" in result.stderr
    found = json.loads((tmp_path / "out/predictions/results.json").read_text())
    others = [row for row in expected if row["image_id"] != "BloodImage_00001.jpg"]
    np.testing.assert_allclose(*([row["score"] for row in x] for x in (found, others)), atol=1e-4)


WITH_A_CONFIDENT_HEAD = """if True:
    import argparse, pathlib, keras
    import examples.yolo.model
    from examples.detection.exporting import exported
    model = keras.saving.load_model("out/yolo/detector.keras")
    model.class_heads[1].layers[-2].bias.assign_add([7.5] * len(model.classes))
    model.save("confident.keras")
    exported(model, "onnx", [], argparse.Namespace(out=pathlib.Path("out/yolo"), onnx_ops=None))
"""
