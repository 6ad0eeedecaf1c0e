"""Slow NumPy versions of the functions, written from the manual."""

import numpy as np

from tests.support.formulas import slopes_by_coordinate
from tests.support.polygons import rotated_overlap

IOU_MODES = ("iou", "iof", "giou", "diou", "ciou")


def divide(numerator, denominator):
    return numerator / np.where(denominator == 0, 1, denominator)


def overlap(a, b, mode="iou", offset=0, ciou_weight=None):
    """Of boxes that broadcast. Also returns the weight of `ciou`, to be held constant."""

    def sides(near, far):
        return np.maximum(far - near + offset, 0)

    def collapsed(boxes):
        """A negative side shrinks to nothing at the centre."""
        near, far = boxes[..., :2], boxes[..., 2:] + offset
        near, far = (np.where(far < near, (near + far) / 2, edge) for edge in (near, far))
        return np.concatenate([near, far - offset], -1)

    # Before collapsing, which can leave a side of 1e-16 and so turn the aspect of an empty box.
    size_a, size_b = sides(a[..., :2], a[..., 2:]), sides(b[..., :2], b[..., 2:])
    if mode in ("diou", "ciou"):
        a, b = collapsed(a), collapsed(b)
    inner = sides(np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]).prod(-1)
    hull = sides(np.minimum(a, b)[..., :2], np.maximum(a, b)[..., 2:])
    union = size_a.prod(-1) + size_b.prod(-1) - inner
    iou = divide(inner, union)
    if mode == "iou":
        return iou, None
    if mode == "iof":
        return divide(inner, size_a.prod(-1)), None
    if mode == "giou":
        return iou - divide(hull.prod(-1) - union, hull.prod(-1)), None
    between = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    diagonal = (hull**2).sum(-1)
    diou = iou - divide((between**2).sum(-1), diagonal)
    if mode == "diou":
        return diou, None
    angle_a, angle_b = (np.arctan2(size[..., 0], size[..., 1]) for size in (size_a, size_b))
    misfit = 4 / np.pi**2 * (angle_a - angle_b) ** 2
    weight = divide(misfit, 1 - iou + misfit) if ciou_weight is None else ciou_weight
    return diou - weight * misfit, weight


def deciding_iou(a, b, box_format):
    """That of polygons is rounded, so that what should tie does."""
    if box_format == "xyxy":
        return overlap(a, b)[0]
    return rotated_overlap(a, b, "iou", box_format).round(11)


def box_iou(
    boxes1, boxes2, *, mode="iou", paired=False, offset=0, box_format="xyxy", row_lengths=None
):
    """With `row_lengths`, `boxes1` and the result are the values of ragged tensors."""
    images = None if row_lengths is None else np.repeat(np.arange(len(row_lengths)), row_lengths)

    def compare(a, b, weight=None):
        a, b = a.astype(np.float64), b.astype(np.float64)
        if not paired:
            a = a[..., None, :]
            b = b[images] if images is not None and b.ndim == 3 else b[..., None, :, :]
        if box_format != "xyxy":
            return rotated_overlap(a, b, mode, box_format), None
        return overlap(a, b, mode, offset, weight)

    values, weight = compare(boxes1, boxes2)

    def sum_to(boxes, losses, partner_axis):
        losses = np.nan_to_num(losses)
        if paired:
            return losses
        if images is not None and boxes.ndim == 3:
            return np.stack([losses[images == b].sum(0) for b in range(len(boxes))])
        losses = losses.sum(partner_axis)
        return losses.sum(0) if losses.ndim == boxes.ndim else losses

    return [values], {
        "boxes1": lambda upstream: slopes_by_coordinate(
            lambda a: sum_to(a, compare(a, boxes2, weight)[0] * upstream, -1), boxes1
        ),
        "boxes2": lambda upstream: slopes_by_coordinate(
            lambda b: sum_to(b, compare(boxes1, b, weight)[0] * upstream, -2), boxes2
        ),
    }
