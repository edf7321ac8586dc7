"""Where each past output and input stands in a network's argument."""

import numpy as np

from plantloop.dynamics.point import Array


class Lags:
    """v = (x, u[k]), where x = (y[k], …, y[k−n+1], u[k−1], …, u[k−n+1]). For n = 1, x is y[k].

    Attributes
    ----------
    size
        The length of x.
    source
        For each element of v, which of (y, u) it is a value of.
    kept
        The next x is y[k+1], followed by these elements of v.
    """

    def __init__(self, outputs: int, inputs: int, n: int) -> None:
        self.n, self.size = n, n * outputs + (n - 1) * inputs
        self.source = [*range(outputs)] * n + [*range(outputs, outputs + inputs)] * n
        newest_first = [*range(self.size, self.size + inputs), *range(n * outputs, self.size)]
        self.kept = [*range((n - 1) * outputs), *newest_first[: (n - 1) * inputs]]

    def arguments(self, y: Array, u: Array) -> Array:
        """Return v at each sample of a record that has enough of a past, and an input."""
        k = np.arange(self.n - 1, len(u))
        past = [y[k - lag] for lag in range(self.n)] + [u[k - lag] for lag in range(1, self.n)]
        return np.hstack([*past, u[k]])
