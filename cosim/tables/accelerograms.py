"""The file formats of strong-motion networks: PEER, K-NET, USGS SMC, GeoNet V2A and JMA CSV."""

import codecs
import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.errors import InputError

Array = NDArray[np.float64]

_HEAD_BYTES = 2000
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PEER_SIZES = (
    rf"NPTS\s*=\s*(\d+)\W+DT\s*=\s*({_NUMBER})",
    rf"^\W*(\d+)[\s,]+({_NUMBER})\W+NPTS\W+DT",
)
_PEER_VALUE = re.compile(r"-?[^\s,-]+(?:(?<=[eE])-[^\s,-]+)?|-")  # a minus may touch its neighbour
_SMC_HEADER, _V2A_HEADER, _JMA_HEADER = 27, 26, 20  # lines; the last at most
_SMC_UNSET = 1.7e38


@dataclass(frozen=True, eq=False)
class Accelerogram:
    """Evenly sampled channels, by name."""

    channels: dict[str, Array]
    dt: float  # s
    unit: str | None


def read_accelerogram(path: Path) -> Accelerogram | None:
    """Read a file of one of the formats, told by its header or its suffix; None for any other."""
    with path.open("rb") as file:
        head = "\n".join(_lines(file.read(_HEAD_BYTES)))
    for suffix, signature, read in _FORMATS if head else ():
        if path.suffix.lower() == suffix or re.search(signature, head):
            found = read(_File(path, _lines(path.read_bytes())))
            if not 0 < found.dt < math.inf:
                raise InputError(f"{path}: the header gives no valid step. Correct it.")
            return found
    return None


def _lines(content: bytes) -> list[str]:
    # Only the ASCII of a header matters; place names come in any encoding.
    return [line.decode("latin-1") for line in content.removeprefix(codecs.BOM_UTF8).splitlines()]


@dataclass(frozen=True)
class _File:
    path: Path
    lines: list[str]

    def find(self, patterns: Sequence[str], rows: range, what: str) -> tuple[int, re.Match[str]]:
        for row, line in zip(rows, self.lines[rows.start : rows.stop], strict=False):
            for pattern in patterns:
                if match := re.search(pattern, line[:_HEAD_BYTES], re.IGNORECASE):
                    return row, match
        raise InputError(
            f"{self.path}: lines {rows.start + 1} to {rows.stop} do not give {what}. "
            "Restore the header, or save the values as a plain column in a .txt file."
        )

    def numbers(self, start: int, stop: int | None, split: Callable[[str], Iterable[str]]) -> Array:
        values = []
        for row, line in enumerate(self.lines[start:stop], start):
            for cell in split(line.rstrip("\x1a \t")):  # Ctrl-Z ends files from DOS
                if not re.fullmatch(_NUMBER, cell.strip()[:60]) or math.isinf(float(cell)):
                    raise InputError(
                        f"{self.path}, line {row + 1}: {cell[:60]!r} is not a number. Correct it."
                    )
                values.append(float(cell))
        return np.array(values)

    def counted(self, values: Array, stated: float) -> Array:
        check_length(str(self.path), len(values), stated)
        return values


def check_length(label: str, found: int, stated: float) -> None:
    """Refuse a record that has more or fewer samples than its header says."""
    if found != stated:
        raise InputError(
            f"{label} has {found} samples, but its header says {stated:.0f}. The file is cut short "
            "or was edited: get it again, or correct the header."
        )


def _fields(width: int) -> Callable[[str], list[str]]:
    return lambda line: [line[at : at + width] for at in range(0, len(line), width)]


def _peer(file: _File) -> Accelerogram:
    row, sizes = file.find(_PEER_SIZES, range(10), "NPTS and DT, as a PEER record does")
    values = file.counted(file.numbers(row + 1, None, _PEER_VALUE.findall), int(sizes[1]))
    unit = re.search(r"UNITS OF\s+([\w/^*]+)", "\n".join(file.lines[:row]), re.IGNORECASE)
    return Accelerogram({"acceleration": values}, float(sizes[2]), unit and unit[1].lower())


def _knet(file: _File) -> Accelerogram:
    try:
        import obspy
    except ModuleNotFoundError as error:
        raise InputError(
            f"{file.path} is a K-NET record, which needs ObsPy. "
            "Type: pip install 'plantloop[records]'"
        ) from error
    from obspy.io.nied.knet import KNETException

    try:  # given a path, ObsPy would take it for a pattern or an address
        (trace,) = obspy.read(io.BytesIO("\n".join(file.lines).encode("latin-1")), format="KNET")
        stated = round(trace.stats.knet.duration * trace.stats.sampling_rate)
    except (KNETException, AttributeError, IndexError, ValueError, ZeroDivisionError) as error:
        raise InputError(f"{file.path} is not a K-NET record that can be read: {error}") from error
    counts = file.counted(trace.data, stated)
    gal = (counts - counts.mean()) * trace.stats.calib * 100  # the counts carry an offset
    return Accelerogram({trace.stats.channel: gal}, trace.stats.delta, "gal")


def _smc(file: _File) -> Accelerogram:
    file.find([r"CORRECTED ACCELEROGRAM"], range(1), "the type of an SMC accelerogram")
    whole, reals = file.numbers(11, 17, _fields(10)), file.numbers(17, _SMC_HEADER, _fields(15))
    if (len(whole), len(reals)) != (48, 50):
        raise InputError(f"{file.path}: its SMC header is cut short. Get the file again.")
    comments, length, rate = max(int(whole[15]), 0), whole[16], reals[1]
    if not 0 < rate < _SMC_UNSET:
        raise InputError(
            f"{file.path} states no sampling rate, so it is unevenly sampled. "
            "Use the corrected record."
        )
    values = file.counted(file.numbers(_SMC_HEADER + comments, None, _fields(10)), length)
    return Accelerogram({"acceleration": values}, 1 / rate, "cm/s2")  # the format fixes the unit


def _v2a(file: _File) -> Accelerogram:
    starts = [at for at, line in enumerate(file.lines) if line.startswith("Corrected accelerogram")]
    channels, kinds = {}, set()
    for start, stop in zip(starts or [0], [*starts[1:], None], strict=True):
        text = range(start, start + 16)
        length = int(file.find([r"Number of points\s+(\d+)"], text, "the number of points")[1][1])
        step = file.find([rf"data at\s+({_NUMBER}) sec intervals"], text, "the step")[1][1]
        name = file.find([r"^Component\s+(\S+)"], text, "the component")[1][1]
        unit = file.find([r"^Acceleration:\s+peak\s*\S+\s+(\S+)"], text, "the unit")[1][1]
        values = file.numbers(start + _V2A_HEADER, stop, _fields(8))
        # Velocity and displacement follow, each as long as the acceleration.
        check_length(f"{file.path}, component {name},", len(values), 3 * length)
        channels[name] = values[:length]
        kinds.add((float(step), unit, length))
    if len(kinds) > 1 or len(channels) < len(starts):
        raise InputError(f"{file.path}: its components are not of one record. Split the file.")
    return Accelerogram(channels, float(step), unit)


def _jma(file: _File) -> Accelerogram:
    header = range(_JMA_HEADER)
    rate = float(file.find([rf"SAMPLING RATE\s*=\s*({_NUMBER})"], header, "the rate")[1][1])
    unit = file.find([r"^\W*UNIT\s*=\s*([\w/^]+)"], header, "the unit")[1][1]
    row, names = file.find([r"^\W*(NS)\W+(EW)\W+(UD)"], header, "the columns NS, EW and UD")

    def triple(line: str) -> list[str]:
        # A spreadsheet may have saved it again, with its own separator, quotes and padding.
        plain = line.replace('"', "").rstrip(",;\t ")
        cells = re.split("[;\t]" if re.search("[;\t]", plain) else ",", plain)
        return cells if len(cells) == 3 else [line] * bool(plain)

    columns = file.numbers(row + 1, None, triple)
    if len(columns) % 3:
        raise InputError(f"{file.path}: a row has fewer than three values. Get the file again.")
    channels = dict(zip(names.groups(), columns.reshape(-1, 3).T, strict=True))
    return Accelerogram(channels, 1 / rate if rate else 0.0, unit)


_FORMATS: tuple[tuple[str | None, str, Callable[[_File], Accelerogram]], ...] = (
    (".at2", r"(?m)^\W*NPTS\s*=\s*\d+\W+DT\s*=|\d\s+NPTS, *DT", _peer),
    (None, r"\AOrigin Time .*\nLat\. ", _knet),
    (".smc", r"\A\d (?:UN)?CORRECTED ACCELEROGRAM", _smc),
    (".v2a", r"\ACorrected accelerogram ", _v2a),
    (None, r"\A\W*SITE CODE=", _jma),
)
