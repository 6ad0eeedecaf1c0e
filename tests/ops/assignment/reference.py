"""A plain NumPy version of the method, which fixes the choice among equal totals.

test_assignment.py checks that the totals are the least, against SciPy and brute force.
"""

import numpy as np


def match_rows(costs):
    """Each row's column, and each column's row."""
    rows, columns = costs.shape
    u, v, column_of, row_of = (
        np.zeros(rows),
        np.zeros(columns),
        np.full(rows, -1),
        np.full(columns, -1),
    )
    for start in range(rows if columns else 0):
        distance, before = np.full(columns, np.inf), np.full(columns, -1)
        closed, row, reach, base, ends = np.zeros(columns, bool), start, 0, 0, [(0, -1)]
        while True:
            through = costs[row] + base - v
            shorter = (through < distance) & ~closed
            distance[shorter], before[shorter] = through[shorter], row
            column = np.lexsort([row_of >= 0, np.where(closed, np.inf, distance)])[0]
            if closed[column] or distance[column] == np.inf:
                break
            reach, row = distance[column], row_of[column]
            if row < 0:
                ends = [(0, column)]
                break
            closed[column], base = True, reach - u[row]
            ends.append((base, column))
        u[start] = reach
        u[row_of[closed]] += reach - distance[closed]
        v[closed] -= reach - distance[closed]
        _, column = min(ends, key=lambda end: end[0])
        column_of[column_of == column] = -1
        while column >= 0:
            row = row_of[column] = before[column]
            column_of[row], column = column, column_of[row]
    return column_of, row_of


def capped(costs):
    """The largest size counts as at most 2^15 times the next."""
    *_, second, _ = 0, 0, *np.unique(abs(costs[np.isfinite(costs)]))
    cap = second * 2.0**15 or np.inf
    return np.where(np.isfinite(costs), costs.clip(-cap, cap), np.inf)


def linear_assignment(costs, valid=True):
    *leading, queries, targets = costs.shape
    least = 2.0**-900 if costs.dtype == np.float64 else 2.0**-126
    costs, valid = costs.astype(float), np.broadcast_to(valid, (*leading, targets))
    bounded = np.where(abs(costs) < least, 0, costs.clip(-(2.0**1000), 2.0**1000))
    costs = np.where(np.isfinite(costs) & valid[..., None, :], bounded, np.inf)
    indices, of_targets = (np.full((*leading, n), -1, np.int32) for n in (queries, targets))
    for k in np.ndindex(*leading):
        if np.count_nonzero(valid[k]) < queries:
            of_targets[k], indices[k] = match_rows(capped(costs[k]).T)
        else:
            indices[k], of_targets[k] = match_rows(capped(costs[k]))
    return [indices, of_targets], {}
