"""The scans, scatters and searches as loops for numba, each written to be fast there."""

import numpy as np
from numpy import ndarray


def running_sums_of_rows(x: ndarray) -> ndarray:
    sums = np.empty(x.size, x.dtype)
    flat, length = x.ravel(), x.shape[-1]
    for start in range(0, x.size, length):
        row, row_sums, so_far = flat[start : start + length], sums[start:], np.float32(0)
        for i in range(length):
            so_far += row[i]
            row_sums[i] = so_far
    return sums


def running_sums_of_columns(x: ndarray) -> ndarray:
    sums, so_far = np.empty_like(x), np.zeros(x.shape[1], x.dtype)
    for row in range(len(x)):
        for i in range(len(so_far)):
            sums[row, i] = so_far[i] = so_far[i] + x[row, i]
    return sums


def exponential_average(x: ndarray) -> ndarray:
    averages, latest = np.empty_like(x), 0.0
    for i in range(len(x)):
        averages[i] = latest = 0.99 * latest + 0.01 * x[i]
    return averages


def selective_scan(x: ndarray, dt: ndarray, a: ndarray, b: ndarray, c: ndarray) -> ndarray:
    y = np.empty_like(x)
    for series in range(len(x)):
        state = np.zeros_like(a)
        for t, channel in np.ndindex(x.shape[1:]):
            step, reading = dt[series, t, channel], np.float32(0)
            push = step * x[series, t, channel]
            for n in range(a.shape[1]):
                decayed = np.exp(step * a[channel, n]) * state[channel, n]
                state[channel, n] = decayed + push * b[series, t, n]
                reading += state[channel, n] * c[series, t, n]
            y[series, t, channel] = reading
    return y


def rolling_mean(x: ndarray) -> ndarray:
    newest, window = x[999:], x[:999].sum()
    means = np.empty_like(newest)
    for i in range(len(means)):
        means[i] = (window + newest[i]) / 1000
        window += newest[i] - x[i]
    return means


def best_40(x: ndarray) -> tuple[ndarray, ndarray]:
    best, positions, bar = np.full(41, -np.inf, x.dtype), np.zeros(41, np.int64), -np.inf
    for i in range(len(x)):
        if x[i] > bar:
            rank = 40
            while rank > 0 and best[rank - 1] < x[i]:
                best[rank], positions[rank] = best[rank - 1], positions[rank - 1]
                rank -= 1
            best[rank], positions[rank] = x[i], i
            bar = best[39]
    return best[:40], positions[:40]


def group_sums(keys: ndarray, values: ndarray) -> ndarray:
    sums = np.zeros(1000)
    for i in range(len(keys)):
        sums[keys[i]] += values[i]
    return sums


def histogram(x: ndarray) -> ndarray:
    counts = np.zeros(256, np.int64)
    for level in x.ravel():
        counts[level] += 1
    return counts


def add_rows(table: ndarray, tokens: ndarray, dy: ndarray) -> ndarray:
    for i in range(len(tokens)):
        target, update = table[tokens[i]], dy[i]
        for j in range(len(target)):
            target[j] += update[j]
    return table


def bisect_together(edges: ndarray, x: ndarray) -> ndarray:
    """A batch of searches halves its ranges in step, so that their loads overlap."""
    found = np.zeros(len(x), np.int64)
    for first in range(0, len(x), 256):
        low, sought, width = found[first : first + 256], x[first : first + 256], len(edges) + 1
        while width > 1:
            step = width // 2
            for i in range(len(low)):
                low[i] += step * (edges[np.uint64(low[i] + step - 1)] < sought[i])
            width -= step
    return found


def deviations_past_gaps(x: ndarray) -> ndarray:
    rows, columns = x.shape
    present, means, squares = np.zeros((3, columns))
    for i in range(rows):
        for j in range(columns):
            known = not np.isnan(x[i, j])
            present[j] += known
            means[j] += x[i, j] if known else 0.0
    means /= present
    for i in range(rows):
        for j in range(columns):
            offset = x[i, j] - means[j]
            squares[j] += 0.0 if np.isnan(offset) else offset * offset
    deviations: ndarray = np.sqrt(squares / present)
    return deviations
