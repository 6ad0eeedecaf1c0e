"""Positions are worked out in their own type, since the derivative jumps at whole pixels."""

import itertools

import numpy as np

from tests.support.formulas import pair


def read_at(features, y, x, weights, whole=False):
    """Positions are `[N, rows, heads, points]`. Also gives the gradients of all four.

    With `whole`, they are whole pixels, whose neighbours are not read.
    """
    images, height, width, channels = features.shape
    heads = y.shape[2]
    depth = channels // max(heads, 1)
    table = features.reshape(images, height, width, heads, depth).astype(float)
    y, x, weights = np.broadcast_arrays(y.astype(float), x.astype(float), weights)
    top, left, corners = np.floor(y), np.floor(x), []
    for row, column in (
        [(top, left)] if whole else itertools.product((top, top + 1), (left, left + 1))
    ):
        with np.errstate(invalid="ignore"):
            on_map = np.nonzero((row >= 0) & (row < height) & (column >= 0) & (column < width))
        row, column = row[on_map], column[on_map]
        cell = on_map[0], row.astype(int), column.astype(int), on_map[2]
        # Not 1 - |x - column|, which would round a tiny share to 0.
        shares = [
            np.where(pixel > first[on_map], at[on_map] - (pixel - 1), (pixel + 1) - at[on_map])
            for at, first, pixel in ((y, top, row), (x, left, column))
        ]
        signs = np.where(row > top[on_map], 1, -1), np.where(column > left[on_map], 1, -1)
        corners.append((on_map, cell, shares, signs))

    sums = np.zeros((*y.shape[:3], depth))
    sums[(np.isnan(y) | np.isnan(x)).any(3)] = np.nan
    for on_map, cell, (down, across), _ in corners:
        np.add.at(sums, on_map[:3], table[cell] * (weights[on_map] * down * across)[:, None])

    @np.errstate(invalid="ignore")
    def gradients(upstream):
        upstream = upstream.reshape(sums.shape).astype(float)
        of_table, (of_y, of_x, of_weights) = np.zeros(table.shape), np.zeros((3, *y.shape))
        for on_map, cell, (down, across), (y_sign, x_sign) in corners:
            given, weight = upstream[on_map[:3]], weights[on_map]
            np.add.at(of_table, cell, given * (weight * down * across)[:, None])
            dots = np.sum(given * table[cell], 1)
            of_y[on_map] += dots * weight * y_sign * across
            of_x[on_map] += dots * weight * down * x_sign
            of_weights[on_map] += dots * down * across
        return of_table.reshape(features.shape), of_y, of_x, of_weights

    return sums.reshape(*y.shape[:2], channels), gradients


def by_name(gradients, *names):
    return {name: lambda upstream, k=k: gradients(upstream)[k] for k, name in enumerate(names)}


def keys_kernel(distance):
    """A bicubic weight and its derivative, for a signed distance of at most 2."""
    d = abs(distance)
    near = 1.25 * d**3 - 2.25 * d**2 + 1, 3.75 * d**2 - 4.5 * d
    far = -0.75 * d**3 + 3.75 * d**2 - 6 * d + 3, -2.25 * d**2 + 7.5 * d - 6
    weight, slope = np.where(d <= 1, near, far)
    return weight, slope * np.sign(distance)


def read_bicubic(features, at, padding, align_corners):
    """As 16 reads of whole pixels. `at` is `[N, rows, 1, 1, 2]` of (x, y)."""
    axes = []
    for position, size in zip(
        np.moveaxis(at.astype(float), -1, 0), features.shape[2:0:-1], strict=True
    ):
        pixels = np.floor(position) + np.arange(-1, 3)
        weights = np.nan_to_num(keys_kernel(position - pixels))
        if padding == "reflection":
            period = max(2 * (size - align_corners), 1)
            pixels = np.minimum(pixels % period, (period - (not align_corners) - pixels) % period)
        if padding != "zeros":
            pixels = np.where(np.isfinite(position), pixels.clip(0, size - 1), position)
        axes.append((pixels, *weights))
    x, across, x_slopes = (np.tile(each, 4) for each in axes[0])
    y, down, y_slopes = (np.repeat(each, 4, -1) for each in axes[1])
    sums, by_upstream = read_at(features, y, x, down * across, whole=True)

    def gradients(upstream):
        of_map, _, _, dots = by_upstream(upstream)
        of_y, of_x = (
            np.sum(dots * each, -1, keepdims=True) for each in (y_slopes * across, down * x_slopes)
        )
        return of_map, of_y, of_x, None

    return sums, gradients


def grid_sample(features, grid, *, data_format=None, **options):
    if data_format != "channels_first":
        return sample_grid(features, grid, **options)
    [sums], of = sample_grid(np.moveaxis(features, 1, 3), grid, **options)
    return [np.moveaxis(sums, -1, 1)], {
        "features": lambda up: np.moveaxis(of["features"](np.moveaxis(up, 1, -1)), 3, 1),
        "grid": lambda up: of["grid"](np.moveaxis(up, 1, -1)),
    }


def sample_grid(features, grid, mode="bilinear", align_corners=False, padding="zeros"):
    size = np.array(features.shape[2:0:-1], grid.dtype)
    given = grid.reshape(len(grid), int(np.prod(grid.shape[1:-1])), 1, 1, 2)
    slope = (size - align_corners) / 2 + np.zeros_like(given)
    with np.errstate(all="ignore"):
        inside = given
        if padding == "reflection":
            inside = given - 4 * np.round(given / 4)
            is_mirrored = abs(inside) > 1
            inside = np.where(is_mirrored, 2 * np.sign(inside) - inside, inside)
        at = np.where(np.isinf(given), given, (inside + 1) * slope - (not align_corners) / 2)
        if padding == "reflection":
            slope[is_mirrored] *= -1
        if padding != "zeros":
            margin = mode == "bicubic"
            slope[(at < -1 * margin) | (at >= size - 1 + margin)] = 0
            at = np.where(
                np.isinf(at) & (padding == "reflection"),
                at,
                np.clip(at, -1 * margin, size - 1 + margin),
            )
        if mode == "nearest":
            at, slope = at.round(), slope * 0
        if mode == "bicubic":
            sums, by_upstream = read_bicubic(features, at, padding, align_corners)
        else:
            sums, by_upstream = read_at(features, at[..., 1], at[..., 0], 1, mode == "nearest")
    if mode == "nearest" and features.dtype.kind != "f":
        sums = np.nan_to_num(sums).astype(features.dtype)

    def gradients(upstream):
        of_map, of_y, of_x, _ = by_upstream(upstream)
        return of_map, (np.stack([of_x, of_y], -1) * slope).reshape(grid.shape)

    return [sums.reshape(*grid.shape[:-1], features.shape[3])], by_name(
        gradients, "features", "grid"
    )


def deformable_attention(features, points, weights, *, points_per_level=None):
    counts = points_per_level or [points.shape[4]] * len(features)
    flat, cuts = (*points.shape[:3], sum(counts)), np.cumsum(counts)[:-1]
    levels = zip(
        features,
        np.split(points.reshape(*flat, 2), cuts, 3),
        np.split(weights.reshape(flat), cuts, 3),
        strict=True,
    )
    parts = []
    for level, given, own_weights in levels:
        size = np.array(level.shape[2:0:-1], points.dtype)
        with np.errstate(all="ignore"):
            at = np.where(np.isinf(given), given, given * size - 0.5)
        parts.append((size, *read_at(level, at[..., 1], at[..., 0], own_weights)))

    def gradients(upstream):
        each = [(size, *by_upstream(upstream)) for size, _, by_upstream in parts]
        of_points = [np.stack([of_x, of_y], -1) * size for size, _, of_y, of_x, _ in each]
        return (
            [level[1] for level in each],
            np.concatenate(of_points, 3).reshape(points.shape),
            np.concatenate([level[4] for level in each], 3).reshape(weights.shape),
        )

    return [sum(part[1] for part in parts)], by_name(gradients, "features", "points", "weights")


def deform_columns(features, offsets, mask, kernel_size, strides=1, padding=0, dilation_rate=1):
    images, *outputs, _ = offsets.shape
    taps = int(np.prod(kernel_size))
    grouped = images, *outputs, offsets.shape[3] // (2 * taps), taps
    flat = images, int(np.prod(outputs)) * taps, grouped[3], 1

    def by_tap(values):
        return values.reshape(grouped).swapaxes(3, 4).reshape(flat)

    def by_group(values):
        return values.reshape(*grouped[:3], taps, grouped[3]).swapaxes(3, 4)

    at = []
    for axis in (0, 1):
        stride, dilation = pair(strides)[axis], pair(dilation_rate)[axis]
        reach = (outputs[axis] - 1) * stride + (kernel_size[axis] - 1) * dilation + 1
        named = {"valid": 0, "same": max(reach - features.shape[1 + axis], 0) // 2}
        before = named[padding] if isinstance(padding, str) else pair(padding)[axis]
        start = np.indices(outputs)[axis][..., None, None] * stride - before
        tap = (start + np.indices(kernel_size)[axis].ravel() * dilation).astype(offsets.dtype)
        at.append(by_tap(offsets[..., axis::2].reshape(grouped) + tap))
    sums, by_upstream = read_at(features, *at, 1 if mask is None else by_tap(mask))

    def gradients(upstream):
        of_map, *of_points = by_upstream(upstream)
        of_y, of_x, of_mask = map(by_group, of_points)
        of_offsets = np.stack([of_y, of_x], -1).reshape(offsets.shape)
        return of_map, of_offsets, of_mask.reshape(offsets[..., ::2].shape)

    columns = sums.reshape(images, *outputs, taps, features.shape[3])
    return [columns], by_name(gradients, "features", "offsets", "mask")


class Product:
    """Of a convolution's columns and its kernel."""

    def __init__(self, columns, kernel):
        *self.pixels, taps, channels = columns.shape
        depth, self.filters = kernel.shape[2:]
        groups = max(channels // max(depth, 1), 1)
        self.columns = columns.reshape(int(np.prod(self.pixels)), taps, groups, depth).astype(float)
        self.kernel = kernel.reshape(taps, depth, groups, self.filters // groups)
        self.shapes = columns.shape, kernel.shape

    def result(self):
        product = np.einsum("mkgc,kcgf->mgf", self.columns, self.kernel, optimize=True)
        return product.reshape(*self.pixels, self.filters)

    def gradients(self, upstream):
        given = upstream.reshape(len(self.columns), *self.kernel.shape[2:]).astype(float)
        of_columns = np.einsum("mgf,kcgf->mkgc", given, self.kernel, optimize=True)
        of_kernel = np.einsum("mkgc,mgf->kcgf", self.columns, given, optimize=True)
        return of_columns.reshape(self.shapes[0]), of_kernel.reshape(self.shapes[1])


def deform_conv2d(features, offsets, kernel, *, mask=None, **options):
    [columns], of_columns = deform_columns(features, offsets, mask, kernel.shape[:2], **options)
    product = Product(columns, kernel)
    gradients = {
        name: lambda upstream, rule=rule: rule(product.gradients(upstream)[0])
        for name, rule in of_columns.items()
    }
    return [product.result()], gradients | {"kernel": lambda x: product.gradients(x)[1]}
