"""EnergyPlus weather files (EPW), read by pvlib."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.errors import InputError
from plantloop.tables.columns import Column, number_column

# For each of pvlib's names: the unit, and the value from which the format means "missing".
_FIELDS = {
    "temp_air": ("degC", 99.9),
    "temp_dew": ("degC", 99.9),
    "relative_humidity": ("%", 999),
    "atmospheric_pressure": ("Pa", 999_999),
    "ghi": ("W/m2", 9999),
    "dni": ("W/m2", 9999),
    "dhi": ("W/m2", 9999),
    "ghi_infrared": ("W/m2", 9999),
    "wind_direction": ("deg", 999),
    "wind_speed": ("m/s", 999),
}
_HOUR, _DAY = 3600.0, 86_400.0


@dataclass(frozen=True, eq=False)
class Weather:
    """Hourly weather. `time` is the end of each hour, in seconds from 1 January 00:00.

    That is local standard time, `offset` seconds ahead of UTC. Radiation is the hour's mean.
    """

    time: NDArray[np.float64]
    fields: list[tuple[Column, str]]  # with their units
    offset: float
    leap: bool  # whether it has a 29 February

    def columns(self) -> list[tuple[Column, str]]:
        time = number_column("time", self.time, np.zeros(len(self.time), np.bool_))
        return [(time, "s"), *self.fields]

    def at(self, stamps: NDArray[np.datetime64], zoned: bool) -> dict[str, NDArray[np.float64]]:
        """Interpolate each field at the same time of any year; NaN where the file has none."""
        import pandas as pd

        local = pd.DatetimeIndex(stamps + np.timedelta64(round(self.offset) * zoned, "s"))
        time = _time_of_year(local, self.leap)
        covered = (time >= self.time[0] - _HOUR) & (time <= self.time[-1])
        return {
            column.name: np.where(covered, np.interp(time, self.time, column.values), np.nan)
            for column, _ in self.fields
        }


def read_weather(path: Path) -> Weather:
    """Read an EPW file. A field that is missing throughout is left out."""
    try:
        from pvlib.iotools import read_epw
    except ImportError as error:
        raise InputError(f"Reading {path} needs pvlib: pip install 'plantloop[weather]'") from error
    try:
        # Given a name, pvlib would fetch one that starts with "http". Only numbers are used.
        with path.open(encoding="latin-1") as file:
            frame, site = read_epw(file)
        numbers = frame[list(_FIELDS)].to_numpy(float)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not an EPW weather file that can be read: {error}") from error
    # A typical year takes its months from different years.
    leap = bool(((frame.index.month == 2) & (frame.index.day == 29)).any())
    time = _time_of_year(frame.index, leap) + _HOUR
    if not len(time) or (np.diff(time) <= 0).any():
        raise InputError(f"{path} must hold one row an hour, in order, within one calendar year.")
    fields = [
        (number_column(name, values, ~(values < code)), unit)
        for (name, (unit, code)), values in zip(_FIELDS.items(), numbers.T, strict=True)
        if (values < code).any()
    ]
    return Weather(time, fields, site["TZ"] * _HOUR, leap)


def _time_of_year(index: Any, leap: bool) -> NDArray[np.float64]:
    days = index.day_of_year - 1 + (index.month > 2) * (int(leap) - index.is_leap_year.astype(int))
    return np.asarray(days * _DAY + (index - index.normalize()).total_seconds(), dtype=float)
