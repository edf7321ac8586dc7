"""Build small Modelica models and run them in FMPy alone."""

import zipfile

import fmpy

from plantloop.fmu.modelica import ModelicaSource, build


def write(folder, files):
    """Write texts by relative path, and return the first one's path."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder / next(iter(files))


def build_text(folder, text, compiler="rumoca", **options):
    return build(ModelicaSource(write(folder, {"A.mo": text}), compiler=compiler), **options)


def simulate(built, stop=1.0, step=0.01, **options):
    """Run an FMU with the parameters that were not compiled in."""
    options = {"relative_tolerance": 1e-8, "start_values": dict(built.remaining)} | options
    return fmpy.simulate_fmu(str(built.fmu), stop_time=stop, output_interval=step, **options)


def variables(built):
    return {v.name: v for v in fmpy.read_model_description(str(built.fmu)).modelVariables}


def member(built, name):
    with zipfile.ZipFile(built.fmu) as archive:
        return archive.read(name).decode()
