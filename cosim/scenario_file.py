"""Scenarios from files, and back to text."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plantloop.components import recipe_name
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, suggestion
from plantloop.recipe import Recipe
from plantloop.scenario import Connection, Scenario
from plantloop.settings import Settings

MOST_BYTES = 16 * 2**20


def load(path: str | Path) -> Scenario:
    """Read a scenario: a `.toml` file, an SSP system, or a lone `.fmu` or `.mo` model."""
    path = Path(path)
    kind = file_kind(path)
    if kind == "model":
        from plantloop.lone import lone_scenario

        return lone_scenario(path)
    if kind == "ssp":
        from plantloop.ssp import read_ssp

        return read_ssp(path)
    with blaming(str(path)):
        keys = read_toml(path)
        folder = path.resolve().parent / str(keys.get("folder", ""))
        return Scenario(**{"title": path.name, **keys, "file": path.resolve(), "folder": folder})


def file_kind(path: Path) -> str:
    """Tell whether a path is a "toml" scenario, an "ssp" system or a "model"."""
    suffix = path.suffix.lower()
    if suffix and not path.exists():
        beside = [p.name for p in path.parent.glob(f"*{suffix}")]
        hint = suggestion(path.name, beside) if beside else ""
        raise InputError(f"There is no file {path}. {hint}".strip())
    if suffix in (".ssp", ".ssd") or (path / "SystemStructure.ssd").exists():
        return "ssp"
    if suffix == ".toml":
        return "toml"
    if suffix in (".fmu", ".mo", "") or path.is_dir():
        return "model"
    raise InputError(f"{path} is not a .toml, .ssp, .fmu or .mo file.")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"It is larger than {MOST_BYTES >> 20} MB; put long data in a table.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read it: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError("It is not UTF-8 text. Save it as UTF-8, as TOML requires.") from error
    except RecursionError:
        raise InputError("Its values are nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"It is not valid TOML: {error}.{_line_in_fault(path, error)}") from error


def _line_in_fault(path: Path, error: tomllib.TOMLDecodeError) -> str:
    number = str(error).partition("at line ")[2].partition(",")[0]
    if not number:
        return ""
    line = path.read_text(encoding="utf-8-sig").split("\n")[int(number) - 1].strip()[:200]
    twice = "\nA key can be given once, and an input has one source." * ("overwrite" in str(error))
    return f"\n    {line}{twice}"


def to_toml(scenario: Scenario) -> str:
    """Write a scenario as TOML. Objects that live only in Python appear as their `repr`."""
    import tomli_w

    keys = _plain(scenario)
    return tomli_w.dumps({key: keys[key] for key in keys if key not in ("file", "folder")})


def _plain(value: Any) -> Any:
    if isinstance(value, Connection) and value.model_fields_set == {"source"}:
        return value.source
    if isinstance(value, Recipe):
        return {"use": recipe_name(value), **_plain(value.keys_given())}
    if isinstance(value, Settings):
        return _plain(value.keys_given())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Path):
        return value.as_posix()
    return value if isinstance(value, str | int | float) else repr(value)
