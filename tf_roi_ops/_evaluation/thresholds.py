"""The score threshold at which the detections of one class have their best F1."""

import numpy as np

FIGURES = ("threshold", "F1", "precision", "recall")


def best_f1(
    targets: dict[str, np.ndarray], found: dict[str, np.ndarray], matches: np.ndarray
) -> dict[str, float]:
    """`matches` has the row of each detection's target, or -1.

    With 2 targets, and scores of 0.9, 0.6 and 0.2 of which the first two are right, the cuts have
    F1s of 2/3, 1 and 4/5. The threshold is then just under 0.6.
    """
    is_single = targets["iscrowd"] == 0
    if not is_single.any():
        return dict.fromkeys(FIGURES, -1)
    counts = (matches < 0) | is_single[matches]  # One in a crowd is neither right nor wrong.
    order = np.argsort(-found["score"][counts], kind="stable")
    scores, right = found["score"][counts][order], np.cumsum(matches[counts][order] >= 0)
    if not right.any():
        return dict.fromkeys(FIGURES, 0.0) | {"threshold": scores.max(initial=0)}

    kept, following = np.arange(1, len(scores) + 1), np.append(scores[1:], -np.inf)
    f1 = np.where(following < scores, 2 * right / (kept + is_single.sum()), 0)  # Ties stay whole.
    last = f1.argmax()
    # `multiclass_nms` keeps the scores above its threshold, and most scores are float32.
    below = float(np.nextafter(np.float32(scores[last]), np.float32(-np.inf)))
    return {
        "threshold": max(below, following[last]),
        "F1": f1[last],
        "precision": right[last] / kept[last],
        "recall": right[last] / is_single.sum(),
    }
