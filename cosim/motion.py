"""The keys and the samples of a synthetic ground motion."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from plantloop.settings import Interval, Settings

if TYPE_CHECKING:
    from plantloop.tables.grid import Source

_STEP = 0.005  # s
_RISE, _STRONG = 0.07, 0.25  # shares of the duration at which the strong phase begins and ends
_DRIFT_CORNER = 0.1  # of the ground's frequency


class Motion(Settings):
    """Seeded noise with the Kanai-Tajimi spectrum, under an envelope that rises, holds and decays.

    With r = f / `frequency`, the ground passes |1 + 2jζr| / |1 − r² + 2jζr| of white noise.
    A second filter takes out the slowest waves, so that it does not drift (Clough and Penzien).

    Parameters
    ----------
    peak
        The largest acceleration, in g.
    duration
        In seconds.
    frequency, damping
        Those of the ground, in Hz and as a ratio ζ. The defaults are usual for firm soil.
    """

    peak: Interval = 0.35
    duration: Annotated[Interval, Field(ge=1, le=3600)] = 30.0
    frequency: Annotated[Interval, Field(le=50)] = 2.5
    damping: Interval = 0.6

    def columns(self, seeds: list[int]) -> Source:
        rng = np.random.default_rng(seeds)
        time = np.arange(round(self.duration / _STEP) + 1) / round(1 / _STEP)
        r = np.fft.rfftfreq(len(time), _STEP) / self.frequency
        ground = (1 + 2j * self.damping * r) / (1 - r**2 + 2j * self.damping * r)
        slow = r / _DRIFT_CORNER
        steady = slow**2 / (1 - slow**2 + 2j * self.damping * slow)
        band = r < 10  # instruments and their processing pass little beyond this
        spectrum = np.fft.rfft(rng.standard_normal(len(time))) * ground * steady * band
        share = time / self.duration
        envelope = np.minimum((share / _RISE) ** 2, np.exp(-4 * np.maximum(share - _STRONG, 0)))
        values = np.fft.irfft(spectrum, len(time)) * envelope
        return {"time": time, "acceleration [g]": values * self.peak / np.abs(values).max()}
