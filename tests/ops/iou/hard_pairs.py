"""Holds the float32 IoU of rotated boxes against the true one, on the pairs that break other code.

python -m tests.ops.iou.hard_pairs [COUNT]
"""

import sys
from fractions import Fraction

import numpy as np
import shapely

import tf_roi_ops
from tests.support.inputs import ROTATED_FORMATS
from tests.support.polygons import corners_of

MOST_ERROR = 1e-4
SETTLED = 10  # Pairs of each kind and format.
WIDEST_RATIO = 200  # Between the sides of a pair.


def kinds_of_pairs(rng, count, box_format):
    """Yields a name and two float32 lists. Boxes are made in clockwise radians."""

    def spread(least, most, columns=1):
        return np.exp(rng.uniform(np.log(least), np.log(most), (count, columns)))

    def as_given(centre, sides, angle):
        unit = (180 / np.pi if "degrees" in box_format else 1) * (-1) ** box_format.endswith("ccw")
        return np.hstack([centre, sides, angle * unit]).astype(np.float32)

    unit = spread(1e-4, 30)
    extremes = rng.choice([1, WIDEST_RATIO], (count, 2))
    sides = unit * np.where(rng.random((count, 1)) < 0.3, extremes, spread(1, WIDEST_RATIO, 2))
    centre = rng.uniform(-1, 1, (count, 2)) * spread(1e-3, 1e6)
    eighths = rng.integers(-8, 9, (count, 1)) * np.pi / 4
    angle = np.where(rng.random((count, 1)) < 0.2, eighths, rng.uniform(-7, 7, (count, 1)))
    first, other_sides = as_given(centre, sides, angle), unit * spread(1, WIDEST_RATIO, 2)

    def moved(steps):
        """By so many sides, in the first box's frame."""
        shift = (steps * sides) @ [[1], [1j]] * np.exp(1j * angle)
        return centre + np.hstack([shift.real, shift.imag])

    def anywhere(reach):
        return moved(rng.uniform(-reach, reach, (count, 2)))

    nudge, whole = rng.normal(size=(count, 1)) * spread(1e-8, 0.1), rng.integers(-1, 2, (count, 2))
    ulps = rng.choice(np.float32([-np.inf, np.inf]), first.shape)
    yield "any", first, as_given(anywhere(1), other_sides, rng.uniform(-7, 7, (count, 1)))
    yield "twins", first, np.where(rng.random(first.shape) < 0.5, np.nextafter(first, ulps), first)
    yield "sides swapped", first, as_given(centre, sides[:, ::-1], angle + np.pi / 2)
    yield "shared edges and corners", first, as_given(moved(whole), sides, angle)
    yield "sliding", first, as_given(moved(whole * rng.random((count, 2))), sides, angle + np.pi)
    yield "nearly parallel", first, as_given(anywhere(0.5), sides, angle + nudge)
    yield "inside", first, as_given(anywhere(0.2), np.minimum(sides, other_sides), angle + nudge)
    yield "many turns", first, as_given(anywhere(0.3), other_sides, angle * spread(1, 1e30))


def by_shapely(first, second):
    """Corners are snapped to a fine grid, without which Shapely fails on many twins."""
    a, b = (shapely.polygons(np.stack([x.real, x.imag], -1)) for x in (first, second))
    inner = shapely.area(shapely.intersection(a, b, grid_size=2.0**-36))
    return inner / (shapely.area(a) + shapely.area(b) - inner)


def by_fractions(first, second):
    """Of one pair. Clips the first by each side of the second, with no rounding."""

    def edges(polygon):
        return zip(polygon, polygon[1:] + polygon[:1], strict=True)

    def cross(p, q):
        return p[0] * q[1] - p[1] * q[0]

    def area(polygon):
        return sum(cross(p, q) for p, q in edges(polygon)) / 2

    a, b = ([np.array([Fraction(z.real), Fraction(z.imag)]) for z in x] for x in (first, second))
    inner = a
    for start, end in edges(b):
        kept = []
        for p, q in edges(inner):
            here, ahead = (cross(end - start, x - start) for x in (p, q))
            kept += [p] if here >= 0 else []
            kept += [p + (q - p) * here / (here - ahead)] if here * ahead < 0 else []
        inner = kept
    return float(area(inner) / (area(a) + area(b) - area(inner)))


def true_iou(first, second, box_format, ours):
    """Shapely is quick but now and then wrong, so fractions settle the pairs most in dispute."""
    scale = np.maximum(first, second)[:, 2:4].max(1, keepdims=True)
    a, b = (corners_of(x, first[:, :2], box_format) / scale for x in (first, second))
    iou = by_shapely(a, b)
    for k in np.argsort(np.abs(ours - iou).max(0))[-SETTLED:]:
        iou[k] = by_fractions(a[k], b[k])
    return iou


def largest_errors(count):
    """By kind, over about `count` pairs in all, each taken both ways round."""
    errors = {}
    for seed, box_format in enumerate(ROTATED_FORMATS):
        for kind, first, second in kinds_of_pairs(
            np.random.default_rng(seed), count // 32, box_format
        ):
            lists = np.stack([first, second])
            ours = tf_roi_ops.box_iou(
                lists, lists[::-1], paired=True, box_format=box_format
            ).numpy()
            assert np.all((ours >= 0) & (ours <= 1)), kind
            error = np.abs(ours - true_iou(first, second, box_format, ours)).max()
            errors[kind] = max(errors.get(kind, 0), error)
    return errors


if __name__ == "__main__":
    found = largest_errors(int(sys.argv[1]) if sys.argv[1:] else 10**6)
    print("\n".join(f"{kind}: {error:.1e}" for kind, error in found.items()))
    sys.exit(int(max(found.values()) > MOST_ERROR))
