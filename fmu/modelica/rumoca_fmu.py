"""Make an FMU of the C code that rumoca generates."""

import contextlib
import re
import uuid
from collections.abc import Mapping
from pathlib import Path

from plantloop.fmu.compiler import binary_folder, compile_library, library_suffix
from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica.dae import Dae
from plantloop.fmu.modelica.folding import folded_parameters
from plantloop.fmu.modelica.initial_arrays import FACTOR, SYMPTOM, with_unit_factors
from plantloop.fmu.modelica.model_description import complete_description, state_nominals
from plantloop.fmu.modelica.modifiers import WRAPPER, Parameter
from plantloop.fmu.modelica.project import Project
from plantloop.fmu.modelica.rumoca_errors import explain_generation
from plantloop.fmu.modelica.rumoca_model import Loaded, Refusal, guarded, translate
from plantloop.fmu.modelica.runtime_messages import explain_failures
from plantloop.fmu.modelica.runtime_repairs import repair
from plantloop.fmu.packaging import pack

_DESCRIPTION = "modelDescription.xml"
_HEADER, _RUNTIME = "sources/model.h", "sources/model.c"


def survey(project: Project, modifiers: Mapping[str, str]) -> dict[str, Parameter]:
    """Describe a model's parameters."""
    model = translate(project, modifiers).model
    dae = Dae(model.to_dict("dae"))
    folded = folded_parameters(dae, model.to_dict("flat"))
    return {
        variable.name: Parameter(
            type=variable.enumeration["name"] if variable.enumeration else variable.type,
            shape=list(variable.shape),
            settable=dae.is_free(variable) and variable.name not in folded,
            items=variable.enumeration["literals"] if variable.enumeration else [],
        )
        for variable in dae.variables
        if variable.role == "parameter"
    }


def write_fmu(
    project: Project, modifiers: Mapping[str, str], fmi: int, key: str, path: Path
) -> None:
    """Build the FMU at `path`, whose folder serves as scratch space."""
    loaded, files = _generate(project, modifiers, fmi)
    model = project.contents.model
    identifier = re.sub(r"\W", "_", model.name, flags=re.ASCII)
    files = _reproducible(files, loaded, identifier, key)
    dae = Dae(loaded.model.to_dict("dae"))
    folded = folded_parameters(dae, loaded.model.to_dict("flat"))
    folded |= {variable.name for variable in dae.variables if FACTOR in variable.name}
    files[_DESCRIPTION] = complete_description(files[_DESCRIPTION], model, dae, folded)
    has_reinit = any("reinitialize" in action["kind"] for action in dae.storage["event_actions"])
    nominals = state_nominals(files[_DESCRIPTION])
    code = repair(files[_RUNTIME], fmi, nominals, has_reinit)
    files[_HEADER], files[_RUNTIME] = explain_failures(
        files[_HEADER], code, files[_DESCRIPTION], fmi
    )

    folder = path.with_suffix("")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")
    compile_library(
        sorted(folder.glob("sources/*.c")),
        folder / "binaries" / binary_folder(fmi) / f"{identifier}{library_suffix()}",
        defines=[f"FMI{fmi}_OVERRIDE_FUNCTION_PREFIX"],
    )
    pack(folder, path)


def _generate(
    project: Project, modifiers: Mapping[str, str], fmi: int
) -> tuple[Loaded, dict[str, str]]:
    loaded = translate(project, modifiers)
    try:
        return loaded, _code(loaded, fmi)
    except Refusal as error:
        if SYMPTOM in str(error):
            with contextlib.suppress(Refusal, InputError):  # the first refusal says more
                rewritten = translate(project, modifiers, with_unit_factors)
                return rewritten, _code(rewritten, fmi)
        raise explain_generation(str(error), project, modifiers, loaded.files) from None


def _code(loaded: Loaded, fmi: int) -> dict[str, str]:
    with guarded():
        return {file.path: file.content for file in loaded.model.codegen(f"fmi{fmi}").files}


def _reproducible(
    files: Mapping[str, str], loaded: Loaded, identifier: str, key: str
) -> dict[str, str]:
    """Replace the random identifier and token, and the paths of temporary copies."""
    random = re.findall(r'modelIdentifier="Rumoca_(\w+)"', files[_DESCRIPTION])[0]
    changes = {
        f"Rumoca_{random}": identifier,
        random.replace("_", "-"): str(uuid.UUID(key)),
        WRAPPER: identifier,
    }
    changes |= {copy: Path(copy).name for copy in loaded.files}
    pattern = re.compile("|".join(map(re.escape, changes)))
    return {
        name: pattern.sub(lambda match: changes[match[0]], text)
        for name, text in files.items()
        if "cuda" not in name
    }
