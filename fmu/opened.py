"""An FMU on disk: its description, its binaries, and whether it can run here."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from plantloop.fmu import compiler
from plantloop.fmu.archive import unpack
from plantloop.fmu.description import Description, InterfaceName
from plantloop.fmu.errors import InputError, listing, suggestion
from plantloop.fmu.reader import read_description
from plantloop.fmu.shapes import with_shapes
from plantloop.fmu.source_fmu import compile_sources
from plantloop.fmu.storage import cache_folder
from plantloop.fmu.values import coerce

INTERFACE_TITLES: dict[InterfaceName, str] = {"cs": "Co-Simulation", "me": "Model Exchange"}


@dataclass(frozen=True, eq=False)
class Fmu:
    """An opened FMU. Opening runs none of its code."""

    path: Path
    folder: Path  # where it lies unpacked
    description: Description
    platforms: tuple[str, ...]  # the folders of `binaries` that hold a library
    has_sources: bool
    structure: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # set by `resized`
    _binaries: dict[InterfaceName, tuple[Path, ...]] = field(default_factory=dict, repr=False)

    def resized(self, values: Mapping[str, object]) -> Fmu:
        """Return this FMU with other values of its structural parameters, and arrays to match."""
        if not values:
            return self
        variables = dict(self.description.variables)
        structural = [v.name for v in variables.values() if v.causality == "structuralParameter"]
        structure = dict(self.structure)
        for name, value in values.items():
            if name not in structural:
                raise InputError(
                    f"{self.path} has no structural parameter {name!r}. "
                    + suggestion(name, structural)
                )
            start = tuple(coerce(variables[name], value).tolist())
            structure[variables[name].alias_of or name] = start
        for name in structural:
            if (base := variables[name].alias_of or name) in structure:
                variables[name] = replace(variables[name], start=structure[base])
        description = with_shapes(replace(self.description, variables=variables), str(self.path))
        return replace(self, description=description, structure=structure)

    def findings(self) -> list[str]:
        """List where the FMU departs from the standard. Most findings do not hinder a run."""
        from fmpy.validation import validate_fmu

        return list(validate_fmu(str(self.folder)))

    def require_binary(self, interface: InterfaceName) -> None:
        """Raise an InputError unless the FMU has `interface`, as a binary for here or as source."""
        offered = self.description.interfaces
        if not offered:
            only = "only Scheduled Execution" if self.description.scheduled_execution else "nothing"
            raise InputError(
                f"{self.path} offers {only} to run. "
                "Export it again for Co-Simulation or Model Exchange."
            )
        if interface not in offered:
            other = next(iter(offered))
            raise InputError(
                f"{self.path} has no {INTERFACE_TITLES[interface]}, "
                f'only {INTERFACE_TITLES[other]}. Use interface = "{other}".'
            )
        if interface not in self._binaries and not self.has_sources and not self._shipped():
            wanted = compiler.binary_folder(self.description.fmi, compiler.PLATFORM)
            has = f"binaries only for {listing(self.platforms)}" if self.platforms else "no binary"
            raise InputError(
                f"{self.path} cannot run on this machine: it has {has}, and no sources. "
                f"Ask its maker for an FMU with a {wanted} binary, or with its C sources."
            )

    def binaries(self, interface: InterfaceName) -> tuple[Path, ...]:
        """Return the libraries that may hold `interface`, compiling the sources if need be.

        That is one, unless none has the name that the description gives.
        """
        if interface not in self._binaries:
            self.require_binary(interface)
            identifier = self.description.interfaces[interface].identifier
            shipped = self._shipped()
            self._binaries[interface] = tuple(
                [path for path in shipped if path.stem == identifier][:1]
                or shipped
                or [compile_sources(self.path, self.folder, self.description, interface)]
            )
        return self._binaries[interface]

    def _shipped(self) -> list[Path]:
        # Some exporters name the folder as the other version of FMI does.
        versions = (2, 3) if self.description.fmi == 2 else (3, 2)
        folders = [compiler.binary_folder(fmi, compiler.PLATFORM) for fmi in versions]
        pattern = f"*{compiler.library_suffix(compiler.PLATFORM)}"
        return [
            path
            for folder in folders
            for path in sorted((self.folder / "binaries" / folder).glob(pattern))
        ]


def open_fmu(path: Path) -> Fmu:
    """Open a .fmu file, or a folder that holds one unpacked. Opening it again costs nothing."""
    try:
        stamped = path / "modelDescription.xml" if path.is_dir() else path
        status = (stamped if stamped.exists() else path).stat()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    fmu = _open(path, (path.absolute(), cache_folder(), *stamp))
    if fmu.folder.exists():
        return fmu
    _open.cache_clear()  # the user has emptied the cache
    return open_fmu(path)


@functools.lru_cache(maxsize=256)
def _open(path: Path, _version: tuple[object, ...]) -> Fmu:
    folder = path.resolve() if path.is_dir() else unpack(path)
    if not (folder / "modelDescription.xml").is_file():
        nested = next(folder.glob("*/modelDescription.xml"), None)
        fix = (
            f"Zip the contents of {nested.parent.name}{os.sep}, not the folder itself."
            if nested and not path.is_dir()
            else "Export it again."
        )
        raise InputError(f"{path} is no FMU: it has no modelDescription.xml at its top. {fix}")
    description = read_description(folder / "modelDescription.xml", f"{path}: modelDescription.xml")
    libraries = folder.glob("binaries/*/*")
    platforms = {each.parent.name for each in libraries if each.suffix in (".so", ".dll", ".dylib")}
    has_sources = any(folder.glob("sources/**/*.c"))
    return Fmu(path, folder, description, tuple(sorted(platforms)), has_sources)
