"""Giving a scenario and its log one clock, and the log's own inputs to the tables that read it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from plantloop.components import TableComponent
from plantloop.control.calibration.log import (
    Log,
    LogSettings,
    counted,
    read_log,
    usual_step,
)
from plantloop.control.calibration.outcome import part
from plantloop.fmu.errors import InputError, listing
from plantloop.scenario import Scenario
from plantloop.tables.grid import Source
from plantloop.tables.holes import filled

_CLOCK_KEYS = ("time", "zone", "decimal")


def fed(
    scenario: Scenario, data: Source | None, usual: Path | None, keys: LogSettings
) -> tuple[Scenario, Log]:
    """Read `data`, or else the `usual` log. A table that reads either file gets the log as read."""
    folder = scenario.folder
    usual = usual and folder / usual.expanduser()
    if (source := usual if data is None else data) is None:
        raise InputError("There is no log. Give it with --data, or as 'data' under [calibrate].")
    files = {Path(each).resolve() for each in (source, usual) if isinstance(each, str | Path)}
    tables = {
        name: (given, file.resolve())
        for name, given in scenario.components.items()
        if isinstance(given, TableComponent) and (file := given.file(folder))
    }
    readers = {name: given for name, (given, file) in tables.items() if file in files}
    first = next(iter(readers.values()), TableComponent(table=None))
    own = {key: value for key, value in part(keys, LogSettings).items() if value is not None}
    settings = LogSettings(**{**{key: getattr(first, key) for key in _CLOCK_KEYS}, **own})
    if settings.weather:
        settings = settings.replace(weather=folder / settings.weather.expanduser())

    def read(settings: LogSettings) -> Log:
        keys = part(settings, LogSettings)
        return read_log(source, needs_time=True, units=first.units, dt=first.dt, **keys)

    log = fine = read(settings.replace(resample=None, sum=None))
    if settings.resample:  # a mean belongs to the middle of its rows
        log = read(settings)
        middle = log.time + (settings.resample - usual_step(fine.time)) / 2
        log = replace(log, time=np.clip(middle, fine.time[0], fine.time[-1]))
    sources = {connection.source for connection in scenario.connect.values()}
    if not readers:
        dated = (_time_zero(log, *table) for table in tables.values() if log.origin is not None)
        if (zero := next((date for date in dated if date is not None), None)) is not None:
            ahead = (log.dates(np.zeros(1))[0] - zero) / np.timedelta64(1, "s")
            log = replace(log, time=log.time + ahead, origin=zero)
        notes = [
            f"The inputs {listing(both)} come from {file.name}, though {log.name} has them too. "
            f'To take those, add data = "{given.table}" under [calibrate].'
            for name, (given, file) in tables.items()
            if (both := [column for column in log.columns if f"{name}.{column}" in sources])
        ]
        return scenario, replace(log, notes=(*log.notes, *notes))

    notes = [
        f"{column}: filled in {counted(count, 'missing cell')} from the neighbours, as an input."
        for column, values in fine.columns.items()
        if any(f"{name}.{column}" in sources for name in readers)
        and (count := int(np.isnan(values).sum()))
    ]
    own_tables = {name: _table(given, fine) for name, given in readers.items()}
    scenario = scenario.replace(components={**scenario.components, **own_tables})
    return scenario, replace(log, time=log.time * first.time_scale, notes=(*log.notes, *notes))


def _table(given: TableComponent, log: Log) -> TableComponent:
    columns = {
        name: filled(log.time, values, np.isnan(values), given.interpolate == "hold")
        for name, values in log.columns.items()
        if not np.isnan(values).all()
    }
    clock = "time" + "_" * max(map(len, columns), default=0)  # which no column is called
    units = {name: unit for name, unit in log.units.items() if name in columns}
    table = {clock: log.time, **columns}
    return given.replace(table=table, time=clock, units=units, zone=None, dt=None)


def _time_zero(log: Log, given: TableComponent, file: Path) -> np.datetime64 | None:
    """Return the date at which another table puts time 0, if it has dates."""
    assert log.origin is not None
    if file.suffix.lower() == ".epw":
        from plantloop.tables.weather import read_weather

        offset = np.timedelta64(round(read_weather(file).offset) * log.zoned, "s")
        year: np.datetime64 = np.datetime64(np.datetime64(log.origin + offset, "Y"), "us") - offset
        return year
    other = read_log(file, **{key: getattr(given, key) for key in _CLOCK_KEYS})
    if other.origin is not None and other.zoned != log.zoned:
        raise InputError(
            f"Of {log.label} and {file.name}, only one says its time zone, so their dates cannot "
            "be matched. Give the other its 'zone'."
        )
    return other.origin
