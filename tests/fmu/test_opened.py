import shutil

import pytest

from plantloop.fmu.errors import InputError
from plantloop.fmu.opened import open_fmu
from support.fmus import fmu, read_zip, write_zip


def test_opening_again_is_free_until_the_file_changes(tmp_path):
    path = tmp_path / "plant.fmu"
    shutil.copy(fmu("Gain"), path)
    assert open_fmu(path) is open_fmu(path)
    shutil.copy(fmu("Lag"), path)
    assert open_fmu(path).description.model_name == "Lag"


def test_an_emptied_cache_is_filled_again(tmp_path, monkeypatch):
    path = fmu("Gain")
    monkeypatch.setenv("PLANTLOOP_CACHE", str(tmp_path))
    shutil.rmtree(open_fmu(path).folder)
    assert open_fmu(path).folder.is_dir()


def test_no_description(tmp_path):
    nested = {f"Gain/{name}": content for name, content in read_zip(fmu("Gain")).items()}
    with pytest.raises(InputError, match=r"no modelDescription\.xml.*contents of Gain"):
        open_fmu(write_zip(tmp_path / "a.fmu", nested))
    with pytest.raises(InputError, match=r"no modelDescription\.xml"):
        open_fmu(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        open_fmu(tmp_path / "absent.fmu")


def test_an_fmu_for_another_platform_opens_but_does_not_run(tmp_path):
    files = {"modelDescription.xml": read_zip(fmu("Gain", 2))["modelDescription.xml"]}
    opened = open_fmu(write_zip(tmp_path / "a.fmu", files | {"binaries/win32/Gain.dll": ""}))
    assert opened.platforms == ("win32",)
    with pytest.raises(InputError, match=r"only for win32.*Ask its maker.*C sources"):
        opened.require_binary("cs")


def test_a_missing_interface_is_named():
    with pytest.raises(InputError, match=r'no Model Exchange.*interface = "cs"'):
        open_fmu(fmu("Gain", interfaces=("cs",))).require_binary("me")


def test_scheduled_execution_alone_is_refused_on_running(tmp_path):
    files = read_zip(fmu("Gain", interfaces=("cs",)))
    files["modelDescription.xml"] = files["modelDescription.xml"].replace(
        b"<CoSimulation", b"<ScheduledExecution"
    )
    opened = open_fmu(write_zip(tmp_path / "a.fmu", files))
    with pytest.raises(InputError, match="only Scheduled Execution"):
        opened.require_binary("cs")


def test_findings_do_not_hinder_opening(tmp_path):
    assert open_fmu(fmu("Lag")).findings() == []
    files = read_zip(fmu("Lag"))
    files["modelDescription.xml"] = files["modelDescription.xml"].replace(
        b'name="u"', b'name="u" unit="furlong"'
    )
    assert "furlong" in open_fmu(write_zip(tmp_path / "a.fmu", files)).findings()[0]


def test_resizing_changes_shapes_starts_and_counts_in_a_copy():
    original = open_fmu(fmu("Arrays"))
    description = original.resized({"n": 5}).description
    assert description.variables["C"].shape == (2, 5)
    assert description.variables["y_alias"].shape == (5,)
    assert description.variables["k"].start == (2.0,) * 5
    assert (description.state_count, original.description.state_count) == (5, 3)


@pytest.mark.parametrize(
    ("values", "words"), [({"N": 2}, "Did you mean 'n'"), ({"n": 0}, "at least 1")]
)
def test_bad_sizes(values, words):
    with pytest.raises(InputError, match=words):
        open_fmu(fmu("Arrays")).resized(values)
