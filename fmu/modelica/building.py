"""Build a Modelica model into an FMU, or find it in the cache."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica.baking import choose_modifiers
from plantloop.fmu.modelica.compilers import Compiler, OpenModelica, Rumoca
from plantloop.fmu.modelica.project import Project
from plantloop.fmu.modelica.source import ModelError, ModelicaSource

GET_OPENMODELICA = (
    "Get it from https://openmodelica.org or with `conda install -c conda-forge openmodelica`, "
    "and put omc on the PATH."
)


@dataclass(frozen=True)
class Built:
    """An FMU built from Modelica.

    Attributes
    ----------
    fmu
        The file in the cache. Copy it; never change it.
    files
        The source files used, apart from the standard library.
    compiler
        `rumoca` or `omc`.
    remaining
        The given parameters that are not compiled in, and so are yet to be set on the FMU.
        Names that the model does not have are among them.
    key
        A digest of all that the FMU depends on.
    fmi
        Its FMI version. OpenModelica gives 2, whichever was asked for.
    note
        Empty, or a sentence on why the compiler or the FMI version is not the one expected.
    """

    fmu: Path
    files: tuple[Path, ...]
    compiler: str
    remaining: Mapping[str, Any]
    key: str
    fmi: Literal[2, 3]
    note: str = ""


def build(
    source: ModelicaSource,
    *,
    fmi: Literal[2, 3] = 3,
    parameters: Mapping[str, Any] = {},
    bake_all: bool = False,
) -> Built:
    """Return the FMU of a model, with Co-Simulation and Model Exchange, building it if need be.

    Parameters
    ----------
    parameters
        Values by name. Only those that would have no effect if set on the FMU, such as sizes,
        are compiled in and so cause another build.
    bake_all
        Compile all of `parameters` in, as the FMU's defaults.
    """
    if fmi not in (2, 3):
        raise InputError(f"Cannot build an FMU of FMI {fmi}. Choose 2 or 3.")
    project = Project(source)
    if source.compiler == "rumoca":
        return _build(Rumoca(fmi), project, parameters, bake_all)
    only_fmi2 = "OpenModelica builds FMI 2 only, so this is an FMU of FMI 2." if fmi == 3 else ""
    if source.compiler == "omc":
        if not (omc := shutil.which("omc")):
            raise InputError(f"{project.main}: OpenModelica is not found. {GET_OPENMODELICA}")
        return replace(_build(OpenModelica(omc), project, parameters, bake_all), note=only_fmi2)
    try:
        return _build(Rumoca(fmi), project, parameters, bake_all)
    except ModelError as refusal:
        built = _fall_back(refusal, project, parameters, bake_all)
    return replace(built, note=f"rumoca cannot build this model; omc did. {only_fmi2}".strip())


def _fall_back(
    refusal: ModelError, project: Project, parameters: Mapping[str, Any], bake_all: bool
) -> Built:
    if not (omc := shutil.which("omc")):
        advice = f"\nIf the model is right, OpenModelica may build it. {GET_OPENMODELICA}"
        raise ModelError(f"{refusal}{'' if refusal.mistake else advice}", refusal.mistake) from None
    try:
        return _build(OpenModelica(omc), project, parameters, bake_all)
    except ModelError as second:
        also = "" if refusal.mistake else f"\nOpenModelica failed too: {second}"
        raise ModelError(f"{refusal}{also}", refusal.mistake) from None


def _build(
    compiler: Compiler, project: Project, parameters: Mapping[str, Any], bake_all: bool
) -> Built:
    modifiers = choose_modifiers(project, parameters, compiler, bake_all)
    return Built(
        fmu=compiler.fmu(project, modifiers),
        files=project.files,
        compiler=compiler.name,
        remaining={name: value for name, value in parameters.items() if name not in modifiers},
        key=compiler.key(project, modifiers),
        fmi=compiler.fmi,
    )
