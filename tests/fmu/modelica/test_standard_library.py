import zipfile

import pytest

from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica import ModelicaSource, standard_library
from plantloop.fmu.modelica.libraries import STAND_IN, standard_library_folder
from plantloop.fmu.modelica.outline import outline, read_text
from plantloop.fmu.modelica.rumoca_model import load_model
from plantloop.fmu.modelica.standard_library import install_standard_library
from plantloop.fmu.units import parse_unit
from support.modelica import write

RELEASE = {
    "Modelica/package.mo": b"package Modelica constant Real k = 7; end Modelica;",
    "LICENSE": b"terms",
}


@pytest.fixture(autouse=True)
def small_release(monkeypatch, tmp_path):
    monkeypatch.setattr(standard_library, "CHECKSUM", standard_library.checksum(RELEASE.items()))
    monkeypatch.setattr(standard_library, "ADDRESS", (tmp_path / "release.zip").as_uri())


def zipped(folder, files):
    with zipfile.ZipFile(folder / "release.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(f"top/{name}", content)
    return folder / "release.zip"


@pytest.mark.parametrize("local", [True, False])
def test_an_installed_library_is_found(tmp_path, local):
    archive = zipped(tmp_path, RELEASE | {"Modelica/Resources/Images/a.png": b"", "README.md": b""})
    folder = install_standard_library(archive if local else None)
    assert {file.name for file in folder.rglob("*")} == {"Modelica", "package.mo", "LICENSE"}
    main = write(tmp_path, {"A.mo": "model A parameter Real y = Modelica.k; Real x = y; end A;"})
    assert load_model(ModelicaSource(main)).model.parameters["y"].value == 7
    assert install_standard_library(archive) == folder


@pytest.mark.parametrize("change", [{"LICENSE": b"other"}, {"Modelica/../../out.mo": b""}])
def test_other_contents_install_nothing(tmp_path, change):
    with pytest.raises(InputError, match="checksum"):
        install_standard_library(zipped(tmp_path, RELEASE | change))
    assert not list(standard_library_folder().parent.iterdir())


def test_no_archive(tmp_path):
    with pytest.raises(InputError, match="Cannot download"):
        install_standard_library()
    with pytest.raises(InputError, match="not a zip"):
        install_standard_library(write(tmp_path, {"page.zip": "<html>"}))


def test_every_type_of_the_stand_in_has_a_known_unit(tmp_path):
    classes = outline(read_text(STAND_IN / "Modelica.mo")).classes
    types = [found.name for found in classes if found.kind == "type"]
    body = "".join(f"{name} x{index} = 1;\n" for index, name in enumerate(types))
    model = load_model(ModelicaSource(write(tmp_path, {"A.mo": f"model A {body} end A;"}))).model
    units = [variable.unit for variable in model.algebraics]
    assert len(units) == len(types) > 150
    assert [unit for unit in units if parse_unit(unit).exponents is None] == []
