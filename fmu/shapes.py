"""Give FMI 3 arrays the shapes that their structural parameters set."""

import math
from dataclasses import replace

from plantloop.fmu.description import Description, Variable
from plantloop.fmu.errors import InputError

MOST_ELEMENTS = 50_000_000


def with_shapes(description: Description, label: str) -> Description:
    """Size every array from the start values of the variables that hold its dimensions."""
    if description.fmi == 2:
        return description
    variables = dict(description.variables)

    def extent(dimension: int | str) -> int:
        size = dimension if isinstance(dimension, int) else (variables[dimension].start or [-1])[0]
        if not isinstance(size, int) or size < 0:
            raise InputError(f"{label}: the array size {dimension} is no whole number from 0 up.")
        return size

    shapes = {
        name: tuple(map(extent, variable.dimensions))
        for name, variable in variables.items()
        if variable.dimensions
    }
    if (total := sum(map(math.prod, shapes.values()))) > MOST_ELEMENTS:
        raise InputError(f"{label} has {total:,} array elements; the limit is {MOST_ELEMENTS:,}.")
    variables |= {name: _shaped(variables[name], shape) for name, shape in shapes.items()}
    indicators = sum(variables[name].size for name in description.indicator_names)
    return replace(description, variables=variables, event_indicators=indicators)


def _shaped(variable: Variable, shape: tuple[int, ...]) -> Variable:
    start, size = variable.start, math.prod(shape)
    if start and variable.shape != shape:
        if all(value == start[0] for value in start):
            start = start[:1] * size
        elif variable.shape or len(start) != size:
            start = None  # unequal values written for another shape mean nothing in this one
    return replace(variable, shape=shape, start=start)
