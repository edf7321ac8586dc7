"""Build an FMU with OpenModelica's compiler, omc."""

import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from lxml import etree

from plantloop.fmu.modelica.modifiers import WRAPPER, Parameter, array_name, quoted, wrapper
from plantloop.fmu.modelica.project import Project
from plantloop.fmu.modelica.source import ModelError
from plantloop.fmu.packaging import pack

# Its default Co-Simulation solver is Euler's, whose error nothing controls.
_OPTIONS = "-d=-disableDirectionalDerivatives --fmiFlags=s:cvode"
_ERROR = re.compile(
    r"^(?:\[(.+?):(\d+):\d+-\d+:\d+:\w+\] )?Error: (.*(?:\n(?!\[|Error|Warning|Notification).+)*)",
    re.MULTILINE,
)


def write_fmu(program: Path, project: Project, modifiers: Mapping[str, str], path: Path) -> None:
    """Build an FMU of FMI 2, with Co-Simulation and Model Exchange."""
    # Not in the cache, whose path may have characters that omc's build scripts trip over.
    with tempfile.TemporaryDirectory(prefix="plantloop-") as scratch:
        folder = Path(scratch).resolve()
        copies = _copy(project, folder / "source")
        (folder / "build.mos").write_text(_script(project, modifiers, copies), encoding="utf-8")
        done = subprocess.run(
            [program, "--locale=C", "build.mos"],
            cwd=folder,
            # It calls cmake and a C compiler, which may be installed only beside it.
            env=os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.environ.get('PATH', '')}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if not (built := next(folder.glob("*.fmu"), None)):
            raise _explain(done.stdout, project, copies)
        shutil.unpack_archive(built, folder / "unpacked", "zip")
        _rename(folder / "unpacked" / "modelDescription.xml", project.contents.model.name)
        pack(folder / "unpacked", path)


def read_parameters(fmu: Path) -> dict[str, Parameter]:
    """Describe the parameters of an FMU that omc built, with array elements put together again."""
    with zipfile.ZipFile(fmu) as archive:
        root = etree.fromstring(archive.read("modelDescription.xml"))
    items = {
        declared.get("name"): [item.get("name", "") for item in declared.iter("Item")]
        for declared in root.iter("SimpleType")
    }
    parameters: dict[str, Parameter] = {}
    for variable in root.iter("ScalarVariable"):
        causality, element = variable.get("causality"), variable.get("name", "")
        if causality not in ("parameter", "calculatedParameter"):
            continue
        name, typed = array_name(element), variable[0]
        shape = [int(index) for index in re.findall("[0-9]+", element.removeprefix(name))]
        earlier = parameters.get(name, Parameter("", shape, True, []))
        enumeration = typed.get("declaredType", "") if typed.tag == "Enumeration" else ""
        parameters[name] = Parameter(
            type=enumeration or str(typed.tag).lower(),
            shape=max(shape, earlier.shape),
            settable=earlier.settable and causality == "parameter",
            items=items.get(enumeration, []),
        )
    return parameters


def _rename(description: Path, name: str) -> None:
    tree = etree.parse(description)
    tree.getroot().set("modelName", name)
    tree.write(description, encoding="UTF-8", xml_declaration=True)


def _copy(project: Project, folder: Path) -> dict[Path, Path]:
    """Lay the pieces out as packages. Return the originals of the copies."""
    gathered = project.contents.gathered
    packages = {name.rpartition(".")[0] for name in gathered.pieces}
    copies = {}
    for name, piece in gathered.pieces.items():
        stem = folder.joinpath(*(re.sub(r"\W", "_", part) for part in name.split(".")))
        is_folder = name in packages or piece.path.name == "package.mo"
        copy = stem / "package.mo" if is_folder else stem.with_suffix(".mo")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(piece.text, encoding="utf-8")
        copies[copy] = piece.path
    for relative, file in gathered.resources.items():
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / relative)
    return copies


def _script(project: Project, modifiers: Mapping[str, str], copies: Mapping[Path, Path]) -> str:
    """Write omc's commands, into which the user's text goes only as strings."""
    model = project.contents.model
    names = project.contents.gathered.pieces
    tops = [copy for copy, name in zip(copies, names, strict=True) if "." not in name]
    text = wrapper(model, modifiers)
    prefix = re.sub(r"\W", "_", model.name.rpartition(".")[2], flags=re.ASCII)
    commands = [
        f"setCommandLineOptions({quoted(_OPTIONS)})",
        'setModelicaPath("")',
        *(f"loadFile({quoted(top.as_posix())}, uses=false)" for top in tops),
        f"loadString({quoted(text)})",
        f'buildModelFMU({WRAPPER}, version="2.0", fmuType="me_cs", '
        f'fileNamePrefix={quoted(prefix)}, platforms={{"static"}}, includeResources=true)',
        "print(getErrorString())",
    ]
    return "".join(f"{command};\n" for command in commands)


def _explain(output: str, project: Project, copies: Mapping[Path, Path]) -> ModelError:
    """Give omc's first error, and the first place that any of its errors names."""
    errors = _ERROR.findall(output)
    places = [f"{copies[Path(file)]}:{line}" for file, line, _ in errors if Path(file) in copies]
    cause = errors[0][2] if errors else f"omc built no FMU. It ended with: {output[-1000:]}"
    cause = cause.replace(WRAPPER, project.contents.model.name).strip()[:2000]
    return ModelError(f"{places[0] if places else project.main}: {cause}")
