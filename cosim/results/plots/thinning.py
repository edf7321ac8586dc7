"""Thinning long signals for the screen without losing a peak."""

from collections.abc import Iterable

import numpy as np

from plantloop.results.rows import Floats


def thinned(
    blocks: Iterable[Floats], count: int, columns: list[int], most_points: int
) -> tuple[Floats, Floats]:
    """Return the times and the values to draw, each of shape (columns, points).

    `blocks` hold `count` rows in all, with time first. If they are over `most_points`, each column
    keeps its first and last row, and its lowest and highest in each of many equal stretches.
    """
    if count <= most_points:
        picked = [block[:, [0, *columns]] for block in blocks]
        rows = np.concatenate([np.empty((0, 1 + len(columns))), *picked]).T
        return np.broadcast_to(rows[0], rows[1:].shape), rows[1:]
    size = -(-count // (most_points // 2 - 1))
    stretches = -(-count // size)
    # Lows are kept as the highs of the negated values.
    peaks = np.full((stretches, 2 * len(columns)), -np.inf)
    when = np.zeros_like(peaks)
    each, seen = np.arange(2 * len(columns)), 0
    for block in blocks:
        time, values = block[:, 0], block[:, columns].T
        if not seen:
            first = time[0], values[:, :1].T
        both = np.concatenate([-values, values])
        both[~np.isfinite(both)] = -np.inf
        for stretch in range(seen // size, (seen + len(block) - 1) // size + 1):
            start = max(stretch * size - seen, 0)
            at = start + both[:, start : (stretch + 1) * size - seen].argmax(axis=1)
            higher = (both[each, at] > peaks[stretch]) | np.isinf(peaks[stretch])
            np.copyto(peaks[stretch], both[each, at], where=higher)
            np.copyto(when[stretch], time[at], where=higher)
        seen += len(block)
    times, extremes = _in_order(when, peaks)
    edge = np.ones((1, len(columns)))
    return (
        np.vstack([first[0] * edge, times, time[-1] * edge]).T,
        np.vstack([first[1], extremes, values[:, -1]]).T,
    )


def _in_order(when: Floats, peaks: Floats) -> tuple[Floats, Floats]:
    """Put each stretch's low and high in two rows, the earlier first."""
    shape = len(when), 2, -1
    times, values = when.reshape(shape), peaks.reshape(shape) * [[-1], [1]]
    order = times.argsort(axis=1)
    times, values = (np.take_along_axis(each, order, axis=1) for each in (times, values))
    return times.reshape(2 * len(when), -1), values.reshape(2 * len(when), -1)
