"""Slow NumPy versions of the functions, written from the manual."""

from functools import partial

import numpy as np

from tests.support.formulas import first_maximum, pair, slopes_by_coordinate
from tests.support.polygons import direction_of

# For each bin of an axis, `samples` and `cells` give a matrix with a row for each candidate, which
# holds its weights on the pixels. Positions are worked out in the type of the boxes.


def samples(lo, hi, scale, bins, size, *, ratio, aligned, least):
    real = type(lo)
    shift = real(0.5 if aligned else 0)
    start = lo * scale - shift
    length = (hi * scale - shift) - start
    step = (length if aligned else max(length, real(least))) / real(bins)
    count = (ratio or max(int(np.ceil(step)), 0)) if size else 0
    weights = np.zeros((bins, count, size))
    for p, k in np.ndindex(bins, count):
        at = (start + real(p) * step) + (real(k + 0.5) * step) / real(count)
        if -1 <= at <= size:
            weights[p, k] = np.maximum(
                1 - abs(np.arange(size) - np.clip(float(at), 0, size - 1)), 0
            )
    return weights


def rotated_means(box, scale, bins, size, box_format, *, ratio, aligned, least):
    """The weights of the pixels in each bin, `[h, w, H * W]`."""
    real = type(scale)

    def along(length, bins):
        step = (length if aligned else max(length, real(least))) / real(bins)
        count = ratio or max(int(np.ceil(step)), 0)
        within = (np.arange(count, dtype=real) + 0.5) * step / real(max(count, 1))
        return (np.arange(bins, dtype=real)[:, None] * step - length / 2) + within

    x, y, width, height = box[:4] * scale
    v, u = along(height, bins[0])[:, None, :, None], along(width, bins[1])[:, None]
    cos, sin = map(real, direction_of(box[4], box_format))
    shift, weights = real(aligned / 2), []
    for at, length in [
        (y - shift + (u * sin + v * cos), size[0]),
        (x - shift + (u * cos - v * sin), size[1]),
    ]:
        at = at.reshape(*bins, -1, 1).astype(float)
        near = np.maximum(1 - abs(np.arange(length) - np.clip(at, 0, length - 1)), 0)
        weights.append(near * ((at >= -1) & (at <= length)))
    return (weights[0].swapaxes(2, 3) @ weights[1]).reshape(*bins, -1) / max(at.shape[2], 1)


def round_away(value):
    return type(value)(np.copysign(np.floor(abs(float(value)) + 0.5), value))


def cells(lo, hi, scale, bins, size, *, convention):
    real, one = type(lo), type(lo)(1)
    start, end, least, limit, whole = {
        "roi_pool": (round_away(lo * scale), round_away(hi * scale) + one, 1, size, True),
        "chainercv": (lo * scale, hi * scale, 0.1, size, False),
        "chainercv_0.9_gpu": (round_away(lo) * scale, round_away(hi) * scale, 0.1, size, False),
        "chainercv_0.9_cpu": (np.rint(lo * scale), np.rint(hi * scale), 0.1, size, True),
        "paddle": (round_away(lo) * scale, (round_away(hi) + one) * scale, 0.1, size, False),
        "torchvision": (round_away(lo * scale), round_away(hi * scale), 1, size - 1, True),
    }[convention]
    step = max(end - start, real(least)) / real(bins)
    inner, outer = (real(0), int(start)) if whole else (start, 0)
    edges = [
        (
            outer + int(np.floor(real(p) * step + inner)),
            outer + int(np.ceil(real(p + 1) * step + inner)),
        )
        for p in range(bins)
    ]
    return [np.eye(size)[slice(*np.clip(edge, 0, max(limit, 0)))] for edge in edges]


def flatten(boxes, numbers, batch_indices, boxes_per_image):
    if boxes.ndim == 3:
        return boxes.reshape(-1, numbers), np.repeat(np.arange(len(boxes)), boxes.shape[1])
    if boxes.shape[1] > numbers:
        return boxes[:, 1:], boxes[:, 0].astype(int)
    if boxes_per_image is not None:
        return boxes, np.repeat(np.arange(len(boxes_per_image)), boxes_per_image)
    return boxes, np.zeros(len(boxes), int) if batch_indices is None else batch_indices


def pool(
    maps,
    boxes,
    output_size,
    axis,
    scales,
    *,
    level_of=lambda sides: 0,
    mode="avg",
    groups=1,
    batch_indices=None,
    boxes_per_image=None,
    box_format=None,
):
    """Returns the values, the argmax, and functions for the gradients of maps and boxes."""
    (ph, pw), (gh, gw) = pair(output_size), pair(groups)
    depth = maps[0].shape[3] // (gh * gw)
    flat, images = flatten(boxes, 5 if box_format else 4, batch_indices, boxes_per_image)
    shape = (len(flat), ph, pw, depth)

    def forward(flat):
        values, argmax, reads = np.zeros(shape), np.full(shape, -1, np.int32), []
        for r, (box, image) in enumerate(zip(flat, images, strict=True)):
            if image < 0:
                continue
            level = level_of(box[2:4] - (0 if box_format else box[:2]))
            scale, (_, height, width, _) = flat.dtype.type(scales[level]), maps[level].shape
            if not (np.all(abs(box[:4] * scale) <= 2**24) and np.isfinite(box).all()):
                values[r] = np.nan
                continue
            if box_format:
                sizes = (ph, pw), (height, width)
                means = rotated_means(box, scale, *sizes, box_format, **axis.keywords)
            else:
                rows = axis(box[1], box[3], scale, ph, height)
                columns = axis(box[0], box[2], scale, pw, width)
            for i, j in np.ndindex(ph, pw):
                if not box_format and 0 in (len(rows[i]), len(columns[j])):
                    continue
                channels = (np.arange(depth) * gh + i * gh // ph) * gw + j * gw // pw
                pixels = maps[level][image][..., channels].reshape(height * width, depth)
                if mode == "avg":
                    read = (
                        means[i, j] if box_format else np.kron(rows[i].mean(0), columns[j].mean(0))
                    )[None]
                    used = read[0] > 0  # Others may be infinite.
                    values[r, i, j] = read[0, used] @ pixels[used]
                else:
                    weights = np.kron(rows[i], columns[j])  # [candidates, height * width]
                    is_cell = axis.func is cells
                    candidates = pixels[weights.argmax(1)] if is_cell else weights @ pixels
                    values[r, i, j], winners = first_maximum(candidates)
                    read = weights[winners]
                    argmax[r, i, j] = read.argmax(1)
                reads.append(((r, i, j), level, image, channels, read))
        return values, argmax, reads

    with np.errstate(over="ignore", invalid="ignore"):
        values, argmax, reads = forward(flat)

    def map_gradients(upstream):
        gradients = [np.zeros(x.shape) for x in maps]
        for at, level, image, channels, read in reads:
            spread = read.T * upstream.reshape(shape)[at]
            gradients[level][image][..., channels] += spread.reshape(*maps[level].shape[1:3], depth)
        return gradients

    def box_gradient(upstream):
        def loss(moved):
            return np.nansum(forward(moved)[0] * upstream.reshape(shape), (1, 2, 3))

        return slopes_by_coordinate(loss, flat).reshape(*boxes.shape[:-1], 4)

    result_shape = (*boxes.shape[:-1], *shape[1:])
    return values.reshape(result_shape), argmax.reshape(result_shape), map_gradients, box_gradient


def single_level(
    features, boxes, output_size, axis, *, spatial_scale=1.0, return_argmax=False, **rest
):
    values, argmax, of_maps, of_boxes = pool(
        [features], boxes, output_size, axis, [spatial_scale], **rest
    )
    gradients = {"features": lambda upstream: of_maps(upstream)[0], "boxes": of_boxes}
    return [values, argmax] if return_argmax else [values], gradients


def roi_align(features, boxes, output_size, *, sampling_ratio=0, aligned=True, **rest):
    axis = partial(samples, ratio=sampling_ratio, aligned=aligned, least=1)
    return single_level(features, boxes, output_size, axis, **rest)


def ps_roi_align(
    features, boxes, output_size, *, group_size=None, sampling_ratio=0, aligned=True, **rest
):
    axis = partial(samples, ratio=sampling_ratio, aligned=aligned, least=0.1)
    return single_level(
        features, boxes, output_size, axis, groups=group_size or output_size, **rest
    )


def roi_pool(features, boxes, output_size, **rest):
    axis = partial(cells, convention="roi_pool")
    return single_level(features, boxes, output_size, axis, mode="max", **rest)


def ps_roi_pool(features, boxes, output_size, *, group_size=None, convention="chainercv", **rest):
    axis = partial(cells, convention=convention)
    return single_level(
        features, boxes, output_size, axis, groups=group_size or output_size, **rest
    )


def multilevel_roi_align(
    features,
    boxes,
    output_size,
    *,
    strides,
    canonical_size=224,
    canonical_stride=16,
    sampling_ratio=0,
    aligned=True,
    **rest,
):
    def level_of(sides):
        side = np.sqrt(np.prod(np.maximum(sides, 0), dtype=np.float64))
        wanted = canonical_stride * side / canonical_size * 2**1e-6
        return max(np.sum(np.array(strides) <= wanted) - 1, 0)

    axis = partial(samples, ratio=sampling_ratio, aligned=aligned, least=1)
    scales = [1 / stride for stride in strides]
    values, _, of_maps, of_boxes = pool(
        features, boxes, output_size, axis, scales, level_of=level_of, **rest
    )
    return [values], {"features": of_maps, "boxes": of_boxes}
