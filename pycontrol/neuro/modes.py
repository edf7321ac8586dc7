"""Modal states of a sampled linear model."""

from dataclasses import dataclass

import numpy as np

from plantloop.control.objective import Array
from plantloop.fmu.errors import InputError

_VANISHING = 1e-6  # a pole this small is a delay of one period, and no mode
_WORST_CONDITION = 1e7


@dataclass(frozen=True, eq=False)
class Modes:
    """The modal states are `rows` @ x: first each mode's q, then dq/dt of those that oscillate."""

    rows: Array
    owners: list[int]  # the mode of each row
    poles: list[complex]  # in the s-plane, one for each mode

    def describe(self) -> str:
        return ", ".join(
            f"{abs(s) / (2 * np.pi):.4g} Hz" if s.imag else f"s = {s.real:.4g}" for s in self.poles
        )


def count_modes(A: Array) -> int:
    """A pair of complex poles is one mode, and so is a real pole."""
    return len(_kept(np.linalg.eigvals(A)))


def slowest_modes(A: Array, B: Array, period: float, count: int) -> Modes:
    """Return the `count` slowest modes of x⁺ = A x + B u.

    A left eigenvector ψ of the pole s gives η = ψᵀx with dη/dt = s η + ψᵀ B_c u. Its phase is
    chosen to make ψᵀ B_c as nearly real as can be. Then q = Im η and dq/dt = Im(s η), on which
    alone the inputs act. For a classically damped structure, q is Φᵀ M x but for a factor.
    """
    poles, left = np.linalg.eig(A.T)
    kept = _kept(poles)
    if count > len(kept):
        has = f"{len(kept)} mode" + "s" * (len(kept) != 1)
        raise InputError(f"The plant has {has}, not {count}. Ask for fewer.")
    places, speeds, owners, rates = [], [], [], []
    chosen = [complex(np.log(complex(poles[at]))) / period for at in kept[:count]]
    for mode, (at, s) in enumerate(zip(kept, chosen, strict=False)):
        psi = left[:, at]
        if not poles[at].imag:
            places.append(psi.real * np.sign(psi.real[np.abs(psi).argmax()]))
            continue
        reach = psi @ (B / np.linalg.norm(B, axis=0).clip(1e-300)) * s / (poles[at] - 1)
        turn = np.exp(-0.5j * np.angle(np.sum(reach**2)))
        psi = psi * turn * np.copysign(1, (reach * turn).real[np.abs(reach).argmax()])
        places.append(psi.imag)
        speeds.append((s * psi).imag)
        rates.append(mode)
    owners = [*range(count), *rates]
    rows = np.array(places + speeds)
    if np.linalg.cond(rows / np.linalg.norm(rows, axis=1, keepdims=True)) > _WORST_CONDITION:
        raise InputError(
            "The plant has a repeated pole, such as that of a free body, so its modes cannot be "
            "told apart. Name signals in 'measure' and 'Q' instead."
        )
    return Modes(rows, owners, chosen)


def _kept(poles: np.typing.NDArray[np.complex128 | np.float64]) -> list[int]:
    found = np.flatnonzero((poles.imag >= 0) & (np.abs(poles) > _VANISHING))
    return sorted(found.tolist(), key=lambda at: abs(np.log(complex(poles[at]))))
