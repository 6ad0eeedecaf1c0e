"""Runs a saved or exported detector on a folder of photographs.

It writes a picture for each, and all detections to results.json, in COCO's result format.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from examples import runtimes
from examples.detection import data, drawing
from examples.detection.checks import class_name
from examples.detection.data import DataError
from examples.detection.images import is_image, open_image

FORMATS: dict[str, runtimes.Format] = {".onnx": "onnx", ".tflite": "litert"}
NATIVE_DOMAIN = b"\x3a\x0atf_roi_ops"  # As the field `domain` of an ONNX node is encoded.


def open_detector(path: Path) -> Callable[[np.ndarray], runtimes.Arrays]:
    """Only a .keras file, a SavedModel and a native ONNX file need TensorFlow."""
    if path.suffix == ".keras":
        import keras

        import examples.detr.model  # These three register their classes.
        import examples.mask_rcnn.model
        import examples.yolo.model  # noqa: F401
        from examples.detection.photographs import OnPhotographs

        model = OnPhotographs(keras.saving.load_model(path, compile=False))
        return lambda image: {name: x.numpy() for name, x in model(image).items()}
    library = None
    if path.suffix == ".onnx" and NATIVE_DOMAIN in path.read_bytes():
        from tf_roi_ops import onnxruntime_library

        library = onnxruntime_library()
    run = runtimes.load(path, FORMATS.get(path.suffix, "tf_saved_model"), library=library)
    return lambda image: run({"image": image})


def read_ids(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The ids of a COCO file's images and categories, by their names."""
    try:
        dataset = json.loads(path.read_bytes())
        return (
            {x["file_name"].replace("\\", "/"): x["id"] for x in dataset["images"]},
            {class_name(x["name"]): x["id"] for x in dataset["categories"]},
        )
    except (OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise DataError(f"{path}: cannot read ids from this as COCO's JSON: {error!r}.") from None


def rows_of(found: runtimes.Arrays, image_id: Any, categories: list[Any]) -> Iterator[Any]:
    for k in np.flatnonzero((found["labels"] >= 0) & (found["scores"] > 0)):
        x1, y1, x2, y2 = found["boxes"][k].tolist()
        row = {"image_id": image_id, **categories[found["labels"][k]]}
        row["bbox"] = [round(x, 2) for x in (x1, y1, x2 - x1, y2 - y1)]
        row["score"] = round(float(found["scores"][k]), 5)
        if "masks" in found:
            code = data.encode(found["masks"][k])
            row["segmentation"] = code | {"counts": code["counts"].decode()}
        yield row


def predict(args: argparse.Namespace) -> None:
    pictures = args.out / "pictures"
    paths = list(filter(is_image, args.folder.rglob("*")))
    paths = [path for path in paths if not path.resolve().is_relative_to(pictures.resolve())]
    names = {path.relative_to(args.folder).as_posix() for path in paths}
    image_ids, category_ids = (
        read_ids(args.ids) if args.ids else ({x: x for x in sorted(names)}, None)
    )
    if not names & image_ids.keys():
        raise DataError(f"{args.folder}: found no photograph{f' of {args.ids}' * bool(args.ids)}.")
    try:
        detect = open_detector(args.model)
        classes = json.loads(bytes(detect(np.zeros((32, 32, 3), np.uint8))["class_names"]))
    except Exception as error:  # Each runtime has errors of its own.
        raise DataError(
            f"{args.model}: cannot run this as an example's detector. {error}"
        ) from None
    category_ids = category_ids or {name: label for label, name in enumerate(classes)}
    if missing := set(classes) - category_ids.keys():
        raise DataError(f"{args.ids}: has no category called {min(missing)!r}.")
    categories = [{"category_id": category_ids[name], "category_name": name} for name in classes]

    rows, failures = [], 0
    args.out.mkdir(parents=True, exist_ok=True)
    try:
        for name, image_id in tqdm(image_ids.items(), unit="image"):
            try:
                if name not in names:  # A name from --ids may point anywhere.
                    raise DataError(f"{args.folder} has no such photograph.")
                image = np.asarray(open_image(args.folder / name))
                found = detect(image)
                rows += list(rows_of(found, image_id, categories))
                picture = pictures / f"{name}.jpg"
                picture.parent.mkdir(parents=True, exist_ok=True)
                drawing.draw_one(image, found, classes, args.threshold, picture)
            except Exception as error:  # One photograph must not cost the others' results.
                tqdm.write(f"Skipped {name}. {error}", sys.stderr)
                failures += 1
    finally:  # Nor must Ctrl-C.
        (args.out / "results.json").write_text(json.dumps(rows))
        print(f"Wrote {len(rows)} detections to {args.out / 'results.json'}, and {pictures}")
    if failures:
        raise DataError(f"Skipped {failures} of {len(image_ids)} photographs.")


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.predict", description=__doc__)
    add = parser.add_argument
    add("model", type=Path, help="a .keras, .onnx or .tflite file, or a SavedModel's folder")
    add("folder", type=Path, help="of photographs, which may lie in folders within it")
    add("--threshold", type=float, default=0.4, help="the least score to draw (default: 0.4)")
    add("--ids", type=Path, metavar="JSON", help="a COCO file, whose images and ids are then used")
    add("--out", type=Path, default=Path("out/predictions"), help="default: out/predictions")
    try:
        predict(parser.parse_args())
    except DataError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
