"""Slow NumPy versions of the functions, written from the manual."""

import math

import numpy as np

from tests.support.formulas import first_maximum, pair


def windows(size, length, stride, padding, ceil_mode):
    if padding == "same":
        count = math.ceil(size / stride)
        padding = max((count - 1) * stride + length - size, 0) // 2
    else:
        padding = 0 if padding == "valid" else padding
        count = (math.ceil if ceil_mode else math.floor)((size + 2 * padding - length) / stride) + 1
    starts = [k * stride - padding for k in range(count) if k * stride - padding < size]
    return [np.arange(max(start, 0), min(start + length, size)) for start in starts if size]


def max_pool_with_mask(features, pool_size, strides=None, *, padding=0, ceil_mode=False):
    images, height, width, channels = features.shape
    rules = zip(
        (height, width), pair(pool_size), pair(strides or pool_size), pair(padding), strict=True
    )
    rows, columns = (windows(*rule, ceil_mode) for rule in rules)
    pixels = features.reshape(images, height * width, channels).transpose(1, 0, 2)
    values = np.zeros((images, len(rows), len(columns), channels))
    mask = np.zeros(values.shape, np.int32)
    for i, j in np.ndindex(len(rows), len(columns)):
        cells = (rows[i][:, None] * width + columns[j]).ravel()
        values[:, i, j], winners = first_maximum(pixels[cells])
        mask[:, i, j] = cells[winners]

    def gradient(upstream):
        sums = np.zeros(features.shape)
        n, _, _, c = np.indices(mask.shape)
        np.add.at(sums, (n, mask // width, mask % width, c), upstream)
        return sums

    return [values, mask], {"features": gradient}


def max_unpool(values, mask, output_size):
    height, width = pair(output_size)
    stays = {
        (n, *divmod(int(mask[n, i, j, c]), width), c): (n, i, j, c)
        for n, i, j, c in np.ndindex(mask.shape)
        if mask[n, i, j, c] >= 0
    }
    unpooled = np.zeros((len(values), height, width, values.shape[3]))
    for cell, source in stays.items():
        unpooled[cell] = values[source]

    def gradient(upstream):
        gathered = np.zeros(values.shape)
        for cell, source in stays.items():
            gathered[source] = upstream[cell]
        return gathered

    return [unpooled], {"values": gradient}
