"""Slow NumPy versions of the functions, written from the manual."""

import itertools

import numpy as np

from tests.ops.iou.reference import deciding_iou


def nms(
    boxes,
    scores,
    max_output_size,
    *,
    iou_threshold=0.5,
    score_threshold=-np.inf,
    classes=None,
    box_format="xyxy",
):
    classes = np.zeros(scores.shape, int) if classes is None else classes
    indices = np.full((*scores.shape[:-1], max_output_size), -1, np.int32)
    for image in np.ndindex(scores.shape[:-1]):
        left = np.argsort(-scores[image], kind="stable")
        left = left[scores[image][left] > scores.dtype.type(score_threshold)]
        for row in range(max_output_size):
            if not len(left):
                break
            indices[image][row], best, left = left[0], left[0], left[1:]
            iou = deciding_iou(boxes[image][best], boxes[image][left], box_format)
            rivals = classes[image][left] == classes[image][best]
            left = left[~(rivals & (iou > boxes.dtype.type(iou_threshold)))]
    return [indices, np.asarray((indices >= 0).sum(-1), np.int32)], {}


METHODS = ("hard", "linear", "gaussian")


def lowered(scores, factor):
    """By soft NMS. -inf is out."""
    with np.errstate(all="ignore"):
        product, quotient = scores * factor, scores / factor
    is_left = np.where(scores > 0, product >= np.finfo(scores.dtype).tiny, factor > 0)
    return np.where(is_left, np.where(scores > 0, product, quotient), -np.inf)


def multiclass_nms(
    boxes,
    scores,
    max_output_size,
    *,
    iou_threshold=0.5,
    score_threshold=-np.inf,
    max_per_class=None,
    method="hard",
    sigma=0.5,
    class_agnostic=False,
    box_format="xyxy",
):
    """Each class to its end, and then the best of all."""
    real, (*batch, _, classes) = scores.dtype.type, scores.shape
    least = real(score_threshold)
    most = min(max_output_size, max_output_size if max_per_class is None else max_per_class)
    if boxes.ndim == scores.ndim:
        boxes = np.broadcast_to(boxes[..., None, :], (*scores.shape, boxes.shape[-1]))

    labels = np.broadcast_to(np.arange(classes), scores.shape)
    if class_agnostic and classes:
        labels = np.where(np.isnan(scores), -np.inf, scores).argmax(-1, keepdims=True)
        boxes = np.take_along_axis(boxes, labels[..., None], -2)
        scores, classes = np.take_along_axis(scores, labels, -1), 1

    def of_class(boxes, scores):
        left = np.flatnonzero(scores > least)
        scores = scores[left]
        while len(left):
            best = scores.argmax()
            yield scores[best], left[best]
            iou = np.nan_to_num(deciding_iou(boxes[left[best]], boxes[left], box_format)).astype(
                real
            )
            over = iou > real(iou_threshold)
            if method == "hard":
                scores = np.where(over, -np.inf, scores)
            else:
                factor = 1 - iou * over if method == "linear" else np.exp(-(iou**2) / real(sigma))
                scores = lowered(scores, factor)
            stays = (scores > least) & (left != left[best])
            left, scores = left[stays], scores[stays]

    shape = (*batch, max_output_size)
    found = [
        np.zeros((*shape, boxes.shape[-1]), real),
        np.zeros(shape, real),
        *np.full((2, *shape), -1, "i4"),
    ]
    for image in np.ndindex(*batch):
        kept = sorted(
            (-score, box, c)
            for c in range(classes)
            for score, box in itertools.islice(
                of_class(boxes[image][:, c], scores[image][:, c]), most
            )
        )
        for row, (score, box, c) in enumerate(kept[:max_output_size]):
            for column, value in zip(
                found, (boxes[image][box, c], -score, labels[image][box, c], box), strict=True
            ):
                column[image][row] = value
    return [*found, np.asarray((found[3] >= 0).sum(-1), np.int32)], {}
