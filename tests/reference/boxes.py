import numpy as np

from tests.reference.common import slopes_by_coordinate


def divide(numerator, denominator):
    return numerator / np.where(denominator == 0, 1, denominator)


def overlap(a, b, mode="iou", offset=0, ciou_weight=None):
    """Of boxes that broadcast. Also returns the weight of `ciou`, to be held constant."""

    def sides(near, far):
        return np.maximum(far - near + offset, 0)

    size_a, size_b = sides(a[..., :2], a[..., 2:]), sides(b[..., :2], b[..., 2:])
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
    diou = iou - divide(np.minimum((between**2).sum(-1), diagonal), diagonal)
    if mode == "diou":
        return diou, None
    angle_a, angle_b = (np.arctan2(size[..., 0], size[..., 1]) for size in (size_a, size_b))
    misfit = 4 / np.pi**2 * (angle_a - angle_b) ** 2
    weight = divide(misfit, 1 - iou + misfit) if ciou_weight is None else ciou_weight
    return diou - weight * misfit, weight


def box_iou(boxes1, boxes2, *, mode="iou", paired=False, offset=0, row_lengths=None):
    """With `row_lengths`, `boxes1` and the result are the values of ragged tensors."""
    images = None if row_lengths is None else np.repeat(np.arange(len(row_lengths)), row_lengths)

    def compare(a, b, weight=None):
        a, b = a.astype(np.float64), b.astype(np.float64)
        if not paired:
            a = a[..., None, :]
            b = b[images] if images is not None and b.ndim == 3 else b[..., None, :, :]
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


def match_boxes(boxes, targets, *, positive_threshold=0.5, negative_threshold=0.5, keep_best=False):
    real = boxes.dtype.type
    has_area = np.all(targets[..., 2:] > targets[..., :2], -1)[..., None, :]
    matrix = np.where(has_area, overlap(boxes[..., None, :], targets[..., None, :, :])[0], -1)
    # A first column stands for no target.
    padded = np.concatenate([np.full((*matrix.shape[:-1], 1), -1, real), matrix], -1)
    best, target = padded.max(-1), padded.argmax(-1) - 1
    indices = np.where(best < real(negative_threshold), -1, -2)
    positive = best >= real(positive_threshold)
    if keep_best:
        positive |= np.any((matrix == matrix.max(-2, keepdims=True, initial=0)) & (matrix > 0), -1)
    return [np.where(positive, target, indices).astype(np.int32), np.maximum(best, 0)], {}


def nms(
    boxes, scores, max_output_size, *, iou_threshold=0.5, score_threshold=-np.inf, classes=None
):
    classes = np.zeros(scores.shape, int) if classes is None else classes
    indices = np.full((*scores.shape[:-1], max_output_size), -1, np.int32)
    for image in np.ndindex(scores.shape[:-1]):
        kept = []
        for box in np.argsort(-scores[image], kind="stable"):
            rivals = [k for k in kept if classes[image][k] == classes[image][box]]
            overlaps = overlap(boxes[image][box], boxes[image][rivals])[0]
            passes = scores[image][box] > scores.dtype.type(score_threshold)
            if passes and not np.any(overlaps > boxes.dtype.type(iou_threshold)):
                kept.append(box)
        indices[image][: len(kept)] = kept[:max_output_size]
    return [indices, np.asarray((indices >= 0).sum(-1), np.int32)], {}
