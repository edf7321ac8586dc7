"""Compile an FMU that brings C sources but no binary for this machine."""

from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from plantloop.fmu import compiler
from plantloop.fmu.archive import parse_xml
from plantloop.fmu.description import Description, InterfaceName
from plantloop.fmu.errors import InputError
from plantloop.fmu.reader import INTERFACE_TAGS
from plantloop.fmu.storage import cached, digest, file_digest


@dataclass
class _Build:
    files: list[str]
    includes: list[str] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)


def compile_sources(
    path: Path, folder: Path, description: Description, interface: InterfaceName
) -> Path:
    """Return the library, in the cache, built from the sources of the FMU unpacked in `folder`."""
    sources = folder / "sources"
    identifier = description.interfaces[interface].identifier
    if (sources / "buildDescription.xml").is_file():
        build = _described_build(path, sources, identifier)
    else:
        root = parse_xml(folder / "modelDescription.xml")
        listed = root.iterfind(f"{INTERFACE_TAGS[interface]}/SourceFiles/File")
        build = _Build([file.get("name", "") for file in listed])
    if not build.files:  # before FMI 2.0.1 the list was optional, and all.c the custom
        pattern = "all.c" if (sources / "all.c").exists() else "*.c"
        build.files = sorted(file.name for file in sources.glob(pattern))

    def locate(name: str) -> Path:
        found = sources.joinpath(*PureWindowsPath(name).parts).resolve()
        if not (found.is_relative_to(folder.resolve()) and found.exists()):
            raise InputError(f"{path} lists the source {name!r} but does not hold it.")
        return found

    def make(output: Path) -> None:
        files = [file for file in map(locate, build.files) if file.suffix != ".h"]
        includes = [sources, *map(locate, build.includes)]
        try:
            compiler.compile_library(files, output, includes=includes, defines=build.defines)
        except compiler.CompilerError as error:
            raise InputError(
                f"{path} has no binary for this machine, and its sources do not compile. Ask its "
                f"maker for a {compiler.binary_folder(description.fmi, compiler.PLATFORM)} binary."
                f"\n{error}"
            ) from error

    contents = [file_digest(file) for file in sorted(sources.rglob("*")) if file.is_file()]
    key = digest(compiler.PLATFORM, repr(build), *contents)
    return cached("compiled-fmus", key + compiler.library_suffix(compiler.PLATFORM), make)


def _described_build(path: Path, sources: Path, identifier: str) -> _Build:
    root = parse_xml(sources / "buildDescription.xml", f"{path}: buildDescription.xml")
    fitting = [
        configuration
        for configuration in root.iterfind("BuildConfiguration")
        if compiler.PLATFORM.startswith(configuration.get("platform", ""))
    ]
    if not fitting:
        raise InputError(
            f"{path} has neither a binary nor a build configuration for {compiler.PLATFORM}. "
            "Ask its maker for one."
        )
    best = max(
        fitting, key=lambda c: (c.get("modelIdentifier") == identifier, "platform" in c.attrib)
    )
    return _Build(
        [each.get("name", "") for each in best.iterfind("*/SourceFile")],
        [each.get("name", "") for each in best.iterfind("*/IncludeDirectory")],
        [
            f"{each.get('name')}={each.get('value', '1')}"
            for each in best.iterfind("*/PreprocessorDefinition")
            if each.get("optional") not in ("true", "1")
        ],
    )
