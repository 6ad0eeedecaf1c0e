"""`match_task_aligned` in NumPy, written from the manual, and random calls of it."""

import numpy as np

from tests.ops.iou.reference import box_iou


def candidates(targets, points, min_size, is_rotated):
    if is_rotated:
        offset, angle = points - targets[:, None, :2], np.radians(targets[:, 4:])
        turned = (offset[..., 0] + 1j * offset[..., 1]) * np.exp(-1j * angle)
        offset, sides = np.stack([turned.real, turned.imag], -1), targets[:, 2:4]
    else:
        offset = points - (targets[:, None, :2] + targets[:, None, 2:]) / 2
        sides = targets[:, 2:] - targets[:, :2]
    is_inside = (abs(offset) < np.maximum(sides, min_size)[:, None] / 2).all(-1)
    return is_inside & (sides > 0).all(-1)[:, None]


def in_one_image(boxes, scores, points, targets, classes, top_k, alpha, beta, min_size, **overlap):
    is_candidate = candidates(targets, points, min_size, boxes.shape[-1] == 5)
    # The reference gives 1e-17 for some rotated boxes that are apart.
    overlaps = np.maximum(box_iou(targets, boxes, **overlap)[0][0].round(14), 0)
    is_candidate &= (classes >= 0)[:, None] & ~np.isnan(overlaps)
    score = scores.T[classes]
    metrics = np.where(is_candidate & ~np.isnan(score), score**alpha * overlaps**beta, 0)
    pickers = [[] for _ in points]
    for target, row in enumerate(metrics):
        for anchor in np.argsort(-row, kind="stable")[:top_k]:
            if row[anchor] > 0:
                pickers[anchor].append(target)
    indices, weights = np.full(len(points), -1, np.int32), np.zeros(len(points))
    for anchor, own in enumerate(pickers):
        if len(own) > 1:
            indices[anchor] = np.where(is_candidate, overlaps, -1)[:, anchor].argmax()
        elif own:
            indices[anchor] = own[0]
    for target in set(indices) - {-1}:
        metric, overlap = (x[target, indices == target] for x in (metrics, overlaps))
        weights[indices == target] = metric * overlap.max() / (metric.max() + 1e-9)
    return indices, weights


def reference(boxes, scores, points, targets, classes, **options):
    usual = {"top_k": 10, "alpha": 0.5, "beta": 6.0, "min_size": 0.0}
    options = usual | {"mode": "iou" if boxes.shape[-1] == 5 else "ciou"} | options
    found = [
        in_one_image(*(np.float64(x) for x in (b, s, points, t)), c, **options)
        for b, s, t, c in zip(boxes, scores, targets, classes, strict=True)
    ]
    return [np.stack(x) for x in zip(*found, strict=True)]


def random_call(rng, images=2, side=9, targets=19, is_rotated=False):
    """Crowded scenes on a grid of anchors. Some rows repeat, and some are padding of each kind."""
    points = (np.indices((side, side)).reshape(2, -1).T[:, ::-1] + 0.5) * 4

    def around(centres):
        sides = rng.uniform(1, 20, centres.shape)
        if is_rotated:
            return np.concatenate([centres, sides, rng.uniform(-90, 90, sides[..., :1].shape)], -1)
        return np.concatenate([centres - sides / 2, centres + sides / 2], -1)

    boxes = around(points + rng.normal(0, 1, (images, *points.shape)))
    scores = rng.uniform(0, 1, (images, len(points), 3))
    true = around(rng.uniform(0, side * 4, (images, targets, 2)))
    classes = rng.integers(-1, 3, (images, targets))
    boxes[:, 1::7], scores[:, 1::7] = boxes[:, :-1:7], scores[:, :-1:7]
    true[:, -1] = true[:, 0]
    true[rng.random((images, targets)) < 0.15] = rng.choice([0, -1, np.nan])
    boxes[rng.random(boxes.shape) < 0.005] = np.nan
    scores[rng.random(scores.shape) < 0.02] = rng.choice([0, 1, np.nan])
    return *(np.float32(x) for x in (boxes, scores, points, true)), classes


def assert_sound(found, classes):
    """What holds for any coordinates: matches are real targets, and weights are from 0 to 1."""
    indices, weights = map(np.asarray, found)
    assert ((weights >= 0) & (weights <= 1 + 1e-6)).all() and not weights[indices < 0].any()
    images, anchors = np.nonzero(indices != -1)
    assert (indices >= -1).all() and (classes[images, indices[images, anchors]] >= 0).all()
