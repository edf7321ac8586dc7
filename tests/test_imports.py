"""Imports run one way, and only `fmu` touches the tools that build and load FMUs."""

import ast

import pytest

from support.paths import ROOT

LAYERS = {"models": 0, "fmu": 1, "cosim": 2, "pycontrol": 3}
PACKAGES = {"models": 0, "fmu": 1, "control": 3, "examples": 4}


def imports(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{file} has a relative import"
                yield from ((file, [*node.module.split("."), alias.name]) for alias in node.names)


@pytest.mark.parametrize("folder", LAYERS)
def test_no_folder_imports_one_above_it(folder):
    upwards = [
        f"{file} imports {'.'.join(name)}"
        for file, name in imports(folder)
        if name[0] == "plantloop" and PACKAGES.get("".join(name[1:2]), 2) > LAYERS[folder]
    ]
    assert not upwards


@pytest.mark.parametrize("folder", ["cosim", "pycontrol"])
def test_only_fmu_imports_fmpy_and_the_compilers(folder):
    assert not [file for file, name in imports(folder) if name[0] in ("fmpy", "rumoca", "ziglang")]
