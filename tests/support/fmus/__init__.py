"""Strict test FMUs, compiled on demand into the cache: `fmu("Lag", fmi=2, saves_state=False)`.

Each logs the reason and returns Error on a call that the standard forbids, and aborts the
process on any call after Fatal. Co-Simulation is exact for held inputs. Every model has the
variable `time`, and a default experiment from 0 to 1 s in steps of 0.01 s. Starts follow `=`.
FMPy's CVODE looks past the stop time, so its Model Exchange needs `strict=False`.

Gain
    y = k·u + b, with feedthrough. k=1 (tunable), b=0.
Lag
    der(x) = −a·x + b·u, y = x. x=0, a=1 (tunable), b=1. `work`=0 burns that many rounds of a few
    nanoseconds in each step or evaluation. With `interpolates_inputs` (FMI 2) it honours the
    first two derivatives of u, for the next step only.
Faulty
    A Lag with `fault` = none, crash, exit (status 3), hang, nan (in y), error ("the valve is stuck
    at 40%"), fatal ("the memory is corrupt"), discard ("the solver did not converge") or warning
    ("the oil is running low"); `during` = step, initialisation (on leaving it), instantiation
    (give it as a start) or terminate; `at`=0.5. It strikes in each step that ends after `at`, and
    in Model Exchange when derivatives are read after `at`.
Picky
    A Lag whose Co-Simulation discards, unchanged, any step larger than `max_step`=0.05.
Types
    `<Type>_output` = `<Type>_input` for Float64, Int32, Boolean, String and Enumeration (low=1,
    medium, high), and in FMI 3 for Float32, Int8 to UInt64 and Binary. `label_length` counts the
    bytes of the String parameter `label`.
Arrays (FMI 3)
    Structural n=3 (1 to 32). y[n] = k[n]·u[n], der(x[n]) = u − x, z[2] = C[2,n]·x. k=2 (tunable),
    C=1. Aliases `u_alias` and `y_alias`. Configuring fills the arrays with NaN.
Ball
    State events. Outputs h=1, v=0 and `bounces`; g=9.81, e=0.7. It rests once it leaves the floor
    slower than `v_min`=0.1. In Event Mode it returns early at each bounce.
Stair
    Time events. `count` = floor(time / `period`=0.25), der(`area`) = count. Asks to terminate when
    count reaches `last` (0: never). With `chatter` its first time event never settles.
Sawtooth
    Step events. der(x) = 1; after a completed step with x ≥ 1 it asks for an event, which moves the
    whole part of x to `wraps`. y = x + wraps is the time.
Clocked (FMI 3)
    Input clocks `periodic` (0.1 s, from 0), `triggered` and `countdown` (due `delay`=0.025 s after
    each periodic tick); the output clock `alarm` ticks at 0.25 s, 0.5 s, … as a time event. Clocked
    by `periodic`: the input u and the output `sample` = u; by `alarm`: `alarm_time`. Not clocked:
    `held` (the last sample) and `<clock>_count`. A missed or misplaced tick is an Error.
Files
    y = 2.5·u, u=1, the gain read from resources/gain.txt. Writes "<instance> <time>" lines to
    written.txt in the working folder at initialisation, each step and termination.
"""

import zipfile
from dataclasses import dataclass, fields, replace
from pathlib import Path

from plantloop.fmu.compiler import binary_folder, compile_library, library_suffix
from plantloop.fmu.storage import cached, digest
from support.fmus.describe import header, model_description
from support.fmus.tables import slots, table

_C = Path(__file__).parent / "c"
_BUILD_DESCRIPTION = """<fmiBuildDescription fmiVersion="3.0">
  <BuildConfiguration modelIdentifier="{}">
    <SourceFileSet><SourceFile name="unit.c"/></SourceFileSet>
  </BuildConfiguration>
</fmiBuildDescription>"""


@dataclass(frozen=True)
class Options:
    """What a test FMU declares, and then insists on."""

    interfaces: tuple = ("cs", "me")
    saves_state: bool = True
    declare_dependencies: bool = True
    variable_step: bool = True
    fixed_internal_step: float | None = None  # FMI 3; declared only
    once_per_process: bool = False
    interpolates_inputs: bool = False  # FMI 2
    event_mode: bool = False  # FMI 3; on by default for the models with events
    needs_completed_step: bool = False  # on by default for Sawtooth
    u_unit: str | None = None  # K, degC, rad/s, rpm, m, mm, kg, N, Pa, bar; others get no base unit
    y_unit: str | None = None
    relative: bool = False
    strict: bool = True
    source_only: bool = False
    omit: tuple = ()  # functions to leave out of the binary, such as "fmi2Reset"


def fmu(name, fmi=3, **options):
    """Return the path of a test FMU. Keywords are `Options`, or new starts of scalar variables."""
    assert fmi == 3 or name not in ("Arrays", "Clocked"), f"{name} needs FMI 3"
    options.setdefault("event_mode", name in ("Ball", "Stair", "Sawtooth", "Clocked"))
    options.setdefault("needs_completed_step", name == "Sawtooth")
    chosen = Options(**{f.name: options.pop(f.name) for f in fields(Options) if f.name in options})
    variables = table(name, fmi)
    started = _with_starts(variables, options)
    token = _token(name, chosen, started, options)
    files = {"modelDescription.xml": model_description(name, fmi, started, token, chosen)}
    if name == "Files":
        files["resources/gain.txt"] = "2.5"
    sources = _sources(name, variables)
    if chosen.source_only:
        files |= {f"sources/{file}": text for file, text in sources.items()}
        if fmi == 3:
            files["sources/buildDescription.xml"] = _BUILD_DESCRIPTION.format(name)
    else:
        library = _library(sources, [f"{function}=no_{function}" for function in chosen.omit])
        files[f"binaries/{binary_folder(fmi)}/{name}{library_suffix()}"] = library.read_bytes()

    def make(folder):
        folder.mkdir()
        write_zip(folder / f"{name}.fmu", files)

    return cached("test-fmus", digest(*files, *files.values()), make) / f"{name}.fmu"


def read_zip(path):
    """Return an archive's files by name, to be changed and given to `write_zip`."""
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return path


def _with_starts(variables, starts):
    by_name = {variable.name: variable for variable in variables}
    for name, value in starts.items():
        items = by_name[name].items
        number = items.index(value) + 1 if value in items else value
        by_name[name] = replace(by_name[name], start=number)
    return tuple(by_name.values())


def _token(name, options, variables, changed):
    abilities = (
        options.strict,
        "cs" in options.interfaces,
        "me" in options.interfaces,
        options.saves_state,
        options.variable_step,
        options.once_per_process,
        options.interpolates_inputs,
        options.event_mode,
        options.needs_completed_step,
    )
    places, *_ = slots(variables)
    starts = [f";{places[v.name]}={float(v.start)}" for v in variables if v.name in changed]
    return "".join([f"{name}:", *(f"{ability:d}" for ability in abilities), *starts])


def _sources(name, variables):
    parts = ("shell.h", f"{name}.c", "shell.c", "fmi2.c", "fmi3.c")
    return {
        "unit.c": "".join(f'#include "{part}"\n' for part in parts),
        "variables.h": header(name, variables),
        **{file: (_C / file).read_text() for file in (*parts, "first_order.h")},
    }


def _library(sources, defines):
    def make(folder):
        folder.mkdir()
        for file, text in sources.items():
            (folder / file).write_text(text)
        compile_library([folder / "unit.c"], folder / "library", defines=defines)

    return cached("test-libraries", digest(*sources.values(), *defines), make) / "library"
