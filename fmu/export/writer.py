"""Write an exported controller: sources, binaries and descriptions, zipped."""

import re
import struct
import tempfile
import textwrap
import uuid
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from importlib.resources import files
from pathlib import Path

from plantloop.fmu.compiler import PLATFORM, binary_folder, compile_library, library_suffix
from plantloop.fmu.description import Variable
from plantloop.fmu.errors import InputError
from plantloop.fmu.export.controller import SampledLaw
from plantloop.fmu.export.documents import SOURCE_FILE, build_description, model_description
from plantloop.fmu.packaging import pack
from plantloop.fmu.storage import atomic, digest

PLATFORMS = ("x86_64-linux", "x86_64-windows", "x86_64-darwin", "aarch64-darwin")

_WORK_SIZE = re.compile(r"\*(sz_\w+) = (\d+);")  # as block_work gives them
_MACH_PAGE_BITS = 14


def write_fmu(
    law: SampledLaw,
    path: Path,
    fmi: int,
    platforms: Sequence[str] | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> None:
    """Write the FMU, with binaries for this machine and for `platforms` (FMI 3 tuples)."""
    if fmi not in (2, 3):
        raise InputError(f"FMI {fmi} cannot be written. Choose 2 or 3.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file to write, such as controller.fmu.")
    chosen = _choose(platforms, fmi)
    variables = law.variables(fmi)
    data = _data(law, variables, fmi)
    token = f"{{{uuid.UUID(digest(law.source, data, *(v.name for v in variables)))}}}"
    # One file keeps the law's symbols private, and lets the compiler see how large it is.
    wrapper = files(__package__).joinpath("wrapper.c").read_bytes()
    with atomic(path) as draft, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        contents = {
            "modelDescription.xml": model_description(law, variables, fmi, token),
            "sources/buildDescription.xml": build_description(law),
            "sources/data.h": f'#define TOKEN "{token}"\n{data}'.encode(),
            f"sources/{SOURCE_FILE}": wrapper.replace(b"/* THE LAW */", law.source.encode()),
        }
        (folder / "sources").mkdir()
        for name, content in contents.items():
            (folder / name).write_bytes(content)
        for done, platform in enumerate(chosen):
            if progress:
                progress(f"Compiling for {platform} (slow the first time)", done / len(chosen))
            _add_binary(folder, law.identifier, fmi, platform)
        pack(folder, draft)


def _choose(named: Sequence[str] | None, fmi: int) -> list[str]:
    """FMI 2 has one folder for each system. Only macOS can put two processors' code in it."""
    owners: dict[str, str] = {}
    for platform in (PLATFORM, *(PLATFORMS if named is None else named)):
        folder = binary_folder(fmi, platform)
        owner = owners.setdefault(platform if platform.endswith("darwin") else folder, platform)
        if owner != platform and named is not None:
            raise InputError(
                f"FMI 2 has one folder, {folder}, for both {owner} and {platform}. "
                f"Export the controller as FMI 3, or compile the FMU's sources for {platform}."
            )
    return list(owners.values())


def _data(law: SampledLaw, variables: Sequence[Variable], fmi: int) -> str:
    """Return the sizes and numbers that the wrapper needs, as C."""
    exact = Fraction(law.period).limit_denominator(10**6)
    ratio = exact.as_integer_ratio() if float(exact) == law.period else (law.period, 1)
    starts = [float(x) for variable in variables for x in variable.start or (0.0,)]
    macros = {
        "FMI_VERSION": fmi,
        "CODEGEN_PREFIX": f"{law.identifier}_",
        "PERIOD_NUMERATOR": float(ratio[0]),
        "PERIOD_DENOMINATOR": float(ratio[1]),
        "N_INPUTS": len(law.inputs),
        "N_OUTPUTS": len(law.outputs),
        "N_STATES": law.state.size,
        "N_VALUES": len(starts),
        "N_VARIABLES": len(variables),
        "MOST_REPEATS": law.most_repeats,
        **{name.upper(): size for name, size in _WORK_SIZE.findall(law.source)},
    }
    places = [0]
    for variable in variables:
        places.append(places[-1] + variable.size)
    lines = [f"#define {name} {value}" for name, value in macros.items()]
    lines += [
        _array("size_t PLACES", map(str, places)),
        _array("char TYPES", (f"'{variable.type[0]}'" for variable in variables)),
        _array("double STARTS", map(_double, starts)),
        _array("double FIRST_STATE", map(_double, [*law.state.tolist(), 0.0])),
    ]
    return "\n".join([*lines, ""])


def _array(declaration: str, items: Iterable[str]) -> str:
    body = textwrap.fill(", ".join(items), 100, break_on_hyphens=False)
    return f"static const {declaration}[] = {{\n{body}}};"


def _double(value: float) -> str:
    return repr(value).replace("inf", "INFINITY")


def _add_binary(folder: Path, identifier: str, fmi: int, platform: str) -> None:
    binary = folder / "binaries" / binary_folder(fmi, platform) / identifier
    binary = binary.with_suffix(library_suffix(platform))
    other = binary.read_bytes() if binary.exists() else None
    compile_library([folder / "sources" / SOURCE_FILE], binary, platform=platform)
    if other:
        binary.write_bytes(_universal([other, binary.read_bytes()]))


def _universal(libraries: Sequence[bytes]) -> bytes:
    """Join Mach-O libraries behind a fat header, each on a page of its own."""
    page = 1 << _MACH_PAGE_BITS
    header, body = struct.pack(">II", 0xCAFEBABE, len(libraries)), b""
    for library in libraries:
        processor = struct.unpack_from("<II", library, 4)
        body += bytes(-len(body) % page)
        header += struct.pack(">5I", *processor, page + len(body), len(library), _MACH_PAGE_BITS)
        body += library
    return header.ljust(page, b"\0") + body
