"""Running a compiled block over rows of inputs, outside any loop."""

import math

from plantloop.kernel.routines.memory import call, copy, floats, integers, routine


@routine
def rows(sizes_address: int, places_address: int) -> int:
    """See `plantloop.blocks.replay`, which lays out both lists of integers."""
    s, p = integers(sizes_address), integers(places_address)
    sets, count, inputs, outputs, size, weights, repeats = s[0], s[1], s[2], s[3], s[4], s[5], s[6]
    arguments, results, scratch = integers(p[2]), integers(p[3]), p[6]
    arguments[0], results[2] = scratch, scratch + 8
    for run in range(sets):
        state, following = scratch + 16, scratch + 16 + 8 * size
        copy(p[7], state, size)
        arguments[3] = p[9] + 8 * run * weights
        for row in range(count):
            arguments[1] = p[8] + 8 * row * inputs
            results[0] = p[10] + 8 * (run * count + row) * outputs
            done = False
            for _ in range(repeats):
                arguments[2], results[1] = state, following
                failed = call(p[0], (p[2], p[3], p[4], p[5], p[1])) != 0
                state, following = following, state
                done = not failed and floats(scratch)[1] == 0
                if done or failed:
                    break
            if not done:
                for i in range(outputs):
                    floats(results[0])[i] = math.nan
    return 0
