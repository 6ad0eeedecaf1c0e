"""Rotated boxes as polygons, in float64."""

import numpy as np


def direction_of(angle, box_format):
    """The cosine and the sine, taken clockwise."""
    angle = np.asarray(angle, float) * (-1 if box_format.endswith("ccw") else 1)
    with np.errstate(invalid="ignore"):
        radians = np.radians(np.fmod(angle, 360)) if "degrees" in box_format else angle
        return [np.where(abs(x) < 1e-15, 0, x) for x in (np.cos(radians), np.sin(radians))]


def corners_of(boxes, origin, box_format):
    """`[..., 4]` complex numbers. Seen from a near origin, they are exact enough far out too."""
    boxes = boxes.astype(float)
    (cos, sin), (x, y) = (
        direction_of(boxes[..., 4:], box_format),
        np.split(boxes[..., :2] - origin, 2, -1),
    )
    width, height = np.split(np.maximum(boxes[..., 2:4], 0) / 2, 2, -1)
    return x + 1j * y + (cos + 1j * sin) * (width * [-1, 1, 1, -1] + 1j * height * [-1, -1, 1, 1])


def area_of(polygon):
    return np.sum((polygon.conj() * np.roll(polygon, -1, -1)).imag, -1) / 2


def clipped(polygon, window):
    """Sutherland and Hodgman's way. So that arrays stay even, each edge gives two points."""
    for k in range(4):
        start, along = window[..., k : k + 1], window[..., k - 3, None] - window[..., k : k + 1]
        along = along / np.where(along == 0, 1, abs(along))
        here = (polygon - start) * along.conj()  # The inside is now above the real axis.
        ahead = np.roll(here, -1, -1)
        crosses = (here.imag < 0) != (ahead.imag < 0)
        crossing = here + (ahead - here) * here.imag / np.where(
            crosses, (here - ahead).imag, np.inf
        )
        points = np.stack([here, crossing], -1).reshape(*here.shape[:-1], 2 * here.shape[-1])
        polygon = (points.real + 1j * np.maximum(points.imag, 0)) * along + start
    return polygon


@np.errstate(invalid="ignore")
def rotated_overlap(a, b, mode, box_format):
    first, second = np.broadcast_arrays(*(corners_of(x, a[..., :2], box_format) for x in (a, b)))
    areas = [np.prod(np.maximum(x[..., 2:4], 0), -1, float) for x in (a, b)]
    inner = np.clip(area_of(clipped(second, first)), 0, np.minimum(*areas))
    whole = areas[0] if mode == "iof" else sum(areas) - inner
    value = inner / np.where(whole == 0, 1, whole)
    if mode != "diou":
        return value
    both = np.concatenate([first, second], -1)
    diagonal = np.ptp(both.real, -1) ** 2 + np.ptp(both.imag, -1) ** 2
    return value - abs(second.mean(-1)) ** 2 / np.where(diagonal == 0, 1, diagonal)
