"""A sampled linear model of a black box, from its responses to small steps."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from plantloop.dynamics.blackbox import BlackBox
from plantloop.dynamics.linearisation import Linearisation
from plantloop.dynamics.point import Array, OperatingPoint
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.names import Names

_AMPLITUDES = (1e-3, 1e-5, 1e-1)  # in nominal values: usual, very nonlinear, very noisy
_LENGTHS = (512, 128, 48, 16)  # in periods; an unstable plant is linear for a short while only
_HIGHEST_ORDER = 80
_MOST_HANKEL_ROWS = 2048
_MARGIN = 3.0  # by which a lower order may predict worse
_EXCELLENT, _GOOD, _ACCEPTABLE = 1e-5, 1e-3, 0.05  # relative errors on the fresh input


@dataclass(frozen=True)
class _Fit:
    A: Array
    B: Array  # the last column is the drift
    C: Array
    error: float


def identify(box: BlackBox, point: OperatingPoint, period: float) -> Linearisation:
    """Fit δx[k+1] = A δx[k] + B δu[k] + drift, δy[k] = C δx[k] by eigensystem realisation.

    The order is the lowest that predicts the response to a fresh random input about as well as any.
    """
    if not (len(point.u) and len(point.y)):
        raise InputError(f"{box.name} needs a real input and a real output to be identified.")
    best = None
    for fit in _fits(box, point, period):
        best = fit if best is None or fit.error < best.error else best
        if best.error <= _GOOD:
            break
    if best is None or best.error > _ACCEPTABLE:
        miss = f" (the best misses by {best.error:.0%})" if best else ""
        raise SimulationError(
            f"No linear model predicts how {box.name} responds to small inputs here{miss}. "
            "Choose a point where it is at rest and nothing switches or saturates, "
            "or give its Modelica source or a Model Exchange FMU."
        )
    order = len(best.A)
    states = Names([f"state[{k + 1}]" for k in range(order)], f"an identified state of {box.name}")
    point = replace(point, x=np.zeros(order), states=states)
    D = np.zeros((len(point.y), len(point.u)))
    return Linearisation(best.A, best.B[:, :-1], best.C, D, best.B[:, -1], point, period, False)


def _fits(box: BlackBox, point: OperatingPoint, period: float) -> Iterator[_Fit]:
    inputs, longest = len(point.u), _LENGTHS[0]
    random = np.random.default_rng(0)
    fresh = np.repeat(random.uniform(-1, 1, (longest // 2, inputs)), 2, axis=0)
    baseline = _simulate(box, point, period, np.zeros((longest, inputs))) - point.y
    for amplitude in _AMPLITUDES:
        sizes = amplitude * box.layout.u.scale(point.u)
        steps = [
            _response(box, point, period, np.tile(e, (longest, 1)), sizes) for e in np.eye(inputs)
        ]
        check = _response(box, point, period, fresh, sizes)
        for length in _LENGTHS:
            responses = np.stack([*steps, baseline], axis=2)[:length]
            if np.isfinite(responses).all() and np.isfinite(check[:length]).all():
                fit = _realise(responses, fresh[:length], check[:length])
                if fit:
                    yield replace(fit, B=fit.B / np.append(sizes, 1.0))


def _response(
    box: BlackBox, point: OperatingPoint, period: float, pattern: Array, sizes: Array
) -> Array:
    """Return the linear part of the response to pattern × sizes, keeping within the bounds."""
    lower, upper = box.layout.u.limits()
    centre = np.clip(point.u, lower + sizes, upper - sizes) - point.u
    above, below = (
        _simulate(box, point, period, centre + sign * pattern * sizes) for sign in (1, -1)
    )
    return (above - below) / 2


def _simulate(box: BlackBox, point: OperatingPoint, period: float, deviations: Array) -> Array:
    """Return the outputs after each period; NaN from where the FMU fails."""
    outputs = np.full((len(deviations), len(point.y)), np.nan)
    at_start = np.array_equal(point.u, box.u0) and np.array_equal(point.y, box.y0)
    limit = 1e6 * box.layout.y.scale(point.y)
    with box.run() as run:
        if not at_start:
            run.settle(point.u, period)
        with suppress(SimulationError):
            for k, deviation in enumerate(deviations):
                outputs[k] = run.step(point.u + deviation, period)
                if not (np.abs(outputs[k] - point.y) < limit).all():
                    break
    return outputs


def _realise(steps: Array, fresh: Array, check: Array) -> _Fit | None:
    """Realise step responses, indexed by (period, output, input), and judge each order."""
    length, outputs, inputs = steps.shape
    reach = np.abs(steps[:, :, :-1]).max(axis=(0, 2))
    if not reach.any():
        return None
    weights = np.where(reach > 0, reach, np.maximum(np.abs(steps).max(axis=(0, 2)), reach.max()))
    markov = np.diff(steps, axis=0, prepend=0) / weights[:, None]
    # The free motion must not drown the responses, by which the model is judged.
    drift_size = max(1.0, float(np.abs(steps[:, :, -1] / weights).max()))
    markov[:, :, -1] /= drift_size
    rows = max(2, min(length // 2, _MOST_HANKEL_ROWS // outputs))
    columns = max(2, min(length - rows, _MOST_HANKEL_ROWS // inputs))
    lags = np.add.outer(np.arange(rows), np.arange(columns))
    hankel, shifted = (
        markov[lags + shift].transpose(0, 2, 1, 3).reshape(rows * outputs, -1) for shift in (0, 1)
    )
    left, singular, right = np.linalg.svd(hankel, full_matrices=False)
    rank = min(_HIGHEST_ORDER, int((singular > 1e-10 * singular[0]).sum()))
    left, root, right = left[:, :rank], np.sqrt(singular[:rank]), right[:rank]
    A = left.T @ shifted @ right.T / np.outer(root, root)
    B = root[:, None] * right[:, :inputs] * np.append(np.ones(inputs - 1), drift_size)
    C = weights[:, None] * left[:outputs] * root
    # What superposition itself misses is noise or nonlinearity: no state should be spent on it.
    floor = _error(_superposed(steps[:, :, :-1], fresh), check)
    fits: list[_Fit] = []
    for n in range(1, rank + 1):
        adequate = fits and fits[-1].error <= _ACCEPTABLE
        if adequate and _growing(A[:n, :n], length) > _growing(fits[-1].A, length):
            break  # the powers of an unstable mode would pass for further ones
        error = _error(_predicted(A[:n, :n], B[:n, :-1], C[:, :n], fresh), check)
        fits.append(_Fit(A[:n, :n], B[:n], C[:, :n], max(error, floor)))
        if error <= max(_EXCELLENT, _MARGIN * floor):
            break
    least = min(fit.error for fit in fits)
    return next(fit for fit in fits if fit.error <= _MARGIN * least)


def _growing(A: Array, length: int) -> int:
    """Count the modes that grow tenfold in `length` periods."""
    return int((np.abs(np.linalg.eigvals(A)) > 10 ** (1 / length)).sum())


def _superposed(steps: Array, inputs: Array) -> Array:
    changes = np.diff(inputs, axis=0, prepend=0)
    return np.array(
        [np.einsum("kij,kj->i", steps[k::-1], changes[: k + 1]) for k in range(len(steps))]
    )


def _predicted(A: Array, B: Array, C: Array, inputs: Array) -> Array:
    states = inputs @ B.T
    with np.errstate(all="ignore"):
        for k in range(1, len(states)):
            states[k] += A @ states[k - 1]
        return states @ C.T


def _error(predicted: Array, measured: Array) -> float:
    """The worst miss, relative to the largest response so far, so that growth hides nothing."""
    size = np.maximum.accumulate(np.abs(measured))
    size = np.maximum(size, size[len(size) // 8])
    size = np.where(size > 0, size, np.where(size[-1] > 0, size[-1], np.inf))
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.abs(predicted - measured) / size, nan=np.inf).max())
