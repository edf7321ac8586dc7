import shutil

import pytest


@pytest.fixture(autouse=True)
def no_libraries(monkeypatch, tmp_path_factory):
    """Hide the libraries of whoever runs the tests."""
    monkeypatch.delenv("MODELICAPATH", raising=False)
    monkeypatch.setenv("PLANTLOOP_DATA", str(tmp_path_factory.mktemp("data")))


@pytest.fixture
def omc():
    if not shutil.which("omc"):
        pytest.skip("OpenModelica's omc is not on the PATH")


@pytest.fixture
def no_omc(monkeypatch):
    monkeypatch.setenv("PATH", "")
