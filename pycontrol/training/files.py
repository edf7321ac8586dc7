"""Arrays and a JSON header in one safetensors file.

Its metadata has `format` ("plantloop"), `version`, `kind`, `header` (JSON) and `checksum`.
Readers ignore the keys that they do not know, so `version` rises only if a meaning changes.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import ArrayLike, NDArray

from plantloop.fmu.errors import InputError, SimulationError
from plantloop.fmu.storage import atomic

VERSION = 1
Arrays = dict[str, NDArray[Any]]


class DamagedFile(InputError):
    """A file is not as it was written."""


def write_file(
    path: Path, kind: str, arrays: Mapping[str, ArrayLike], header: Mapping[str, Any]
) -> None:
    """Write atomically. `kind` says what the file holds, such as "weights"."""
    # safetensors takes an array's memory as it lies, whatever its strides.
    dense = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    text = json.dumps(header, default=plain)
    metadata = {"format": "plantloop", "version": str(VERSION), "kind": kind, "header": text}
    content = safetensors.numpy.save(dense, {**metadata, "checksum": _checksum(text, dense)})
    try:
        with atomic(path) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise SimulationError(f"Cannot write {path}: {error.strerror}.") from error


def read_file(path: Path, kind: str) -> tuple[Arrays, dict[str, Any]]:
    """Return the arrays, in the order of their names, and the header that `write_file` took."""
    try:
        path.open("rb").close()  # safetensors calls every failure to open a missing file
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_format(path, kind, metadata)
            arrays = {name: file.get_tensor(name) for name in sorted(file.keys())}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (safetensors.SafetensorError, TypeError) as error:
        raise DamagedFile(f"{path} is damaged: it is no whole safetensors file.") from error
    if metadata.get("checksum") != _checksum(metadata.get("header", ""), arrays):
        raise DamagedFile(f"{path} is damaged: its contents do not match their checksum.")
    return arrays, json.loads(metadata["header"])


def plain(value: Any) -> Any:
    """Tell `json.dumps` how to write arrays, paths, mappings and settings."""
    if isinstance(value, Path):
        return value.as_posix()
    if isinstance(value, Mapping):
        return dict(value)
    return value.keys_given() if hasattr(value, "keys_given") else value.tolist()


def _check_format(path: Path, kind: str, metadata: Mapping[str, str]) -> None:
    if (metadata.get("format"), metadata.get("kind")) != ("plantloop", kind):
        raise InputError(f"{path} is not a plantloop file of {kind}. Move it, or name another.")
    if metadata.get("version") != str(VERSION):
        raise InputError(
            f"{path} has the format version {metadata.get('version')!r:.20}, and this plantloop "
            f"reads version {VERSION}. Type: pip install --upgrade plantloop"
        )


def _checksum(header: str, arrays: Arrays) -> str:
    combined = hashlib.sha256(header.encode())
    for name, values in sorted(arrays.items()):
        combined.update(json.dumps([name, values.dtype.name, values.shape]).encode())
        combined.update(values.tobytes())
    return combined.hexdigest()
