import gc
import multiprocessing
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import fmpy
import pytest

from plantloop.fmu.compiler import binary_folder, library_suffix
from plantloop.fmu.errors import InputError
from support.fmus import fmu, read_zip, write_zip
from support.fmus.driving import Driven

BINARY = f"binaries/{binary_folder(3)}/Gain{library_suffix()}"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="depends on the Linux loader")


def answer(path):
    with Driven(path).start(u=2, k=3) as plant:
        return plant["y"]


def test_instances_share_one_library_unless_asked_not_to():
    path = fmu("Gain")
    with Driven(path) as first, Driven(path, "me") as second:
        address = first.address("SetFloat64")
        assert second.address("SetFloat64") == address
    with Driven(path) as later, Driven(path, private_library=True) as private:
        assert later.address("SetFloat64") == address != private.address("SetFloat64")


@pytest.mark.parametrize("fmi", [2, 3])
def test_once_a_process_gets_a_pooled_copy_for_each_live_instance(fmi):
    path, addresses = fmu("Gain", fmi, once_per_process=True), set()
    for _ in range(3):
        with Driven(path) as first, Driven(path) as second:
            first.reset()
            assert (first.start(u=1)["y"], second.start(u=2)["y"]) == (1, 2)
            addresses |= {first.address("DoStep"), second.address("DoStep")}
    assert len(addresses) == 2


@pytest.mark.parametrize(
    "name",
    [BINARY.replace("Gain", "libother"), BINARY.replace(binary_folder(3), binary_folder(2))],
)
def test_a_misnamed_library_is_found(tmp_path, name):
    files = read_zip(fmu("Gain"))
    files[name] = files.pop(BINARY)
    files[BINARY.replace("Gain", "a_helper")] = "no library"
    assert answer(write_zip(tmp_path / "a.fmu", files)) == 6


def test_a_binary_that_does_not_load_is_refused_and_the_working_folder_stays(tmp_path):
    before = Path.cwd()
    with pytest.raises(InputError, match=r"Cannot load .*a\.fmu: Gain\.\w+ does not load"):
        answer(write_zip(tmp_path / "a.fmu", read_zip(fmu("Gain")) | {BINARY: "text"}))
    assert Path.cwd() == before


@pytest.mark.parametrize("fmi", [2, 3])
def test_sources_are_compiled(fmi):
    assert answer(fmu("Gain", fmi, source_only=True)) == 6


def test_functions_prefixed_with_the_identifier_are_found(tmp_path):
    files = read_zip(fmu("Gain", source_only=True))
    names = ["InstantiateCoSimulation", "FreeInstance", "GetFloat64", "SetFloat64"]
    names += ["EnterInitializationMode", "ExitInitializationMode"]
    definitions = "".join(
        f'<PreprocessorDefinition name="fmi3{name}" value="Gain_fmi3{name}"/>' for name in names
    )
    files["sources/buildDescription.xml"] = files["sources/buildDescription.xml"].replace(
        b"</SourceFileSet>", f"{definitions}</SourceFileSet>".encode()
    )
    with Driven(write_zip(tmp_path / "a.fmu", files)).start(u=2) as plant:
        assert (plant["y"], plant.address("DoStep")) == (2, 0)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("Gain.c", b"V(k)", b"V(typo)", r"(?s)do not compile.*Gain\.c"),
        ("buildDescription.xml", b"unit.c", b"../../unit.c", "does not hold it"),
        ("buildDescription.xml", b'"Gain"', b'"Gain" platform="ppc32-linux"', "configuration"),
    ],
)
def test_sources_that_cannot_be_built_are_refused(tmp_path, file, old, new, words):
    files = read_zip(fmu("Gain", source_only=True))
    files[f"sources/{file}"] = files[f"sources/{file}"].replace(old, new)
    with pytest.raises(InputError, match=words):
        answer(write_zip(tmp_path / "a.fmu", files))


@on_linux
def test_a_needed_library_is_named_if_missing_and_loaded_if_it_lies_beside(tmp_path):
    def link(*arguments):
        command = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-shared", "-w"]
        subprocess.run([*command, *arguments], cwd=tmp_path, check=True)

    target = f"{binary_folder(3)}-gnu.2.17"

    shutil.unpack_archive(fmu("Gain", source_only=True), tmp_path, "zip")
    (tmp_path / "helper.c").write_text("double offset(void) { return 100; }")
    model = tmp_path / "sources" / "Gain.c"
    model.write_text("double offset(void);" + model.read_text().replace("V(b)", "offset()"))
    link("-O2", "helper.c", "-Wl,-soname,libhelper.so.1", "-o", "helper.so")
    link(
        "-O2", f"-I{Path(fmpy.__file__).parent}/c-code", "sources/unit.c", "helper.so", "-o", "g.so"
    )

    files = read_zip(fmu("Gain")) | {BINARY: (tmp_path / "g.so").read_bytes()}
    with pytest.raises(InputError, match=r"needs the shared library libhelper\.so\.1"):
        answer(write_zip(tmp_path / "a.fmu", files))
    files[BINARY.replace("Gain.so", "libhelper.so.1")] = (tmp_path / "helper.so").read_bytes()
    assert answer(write_zip(tmp_path / "a.fmu", files)) == 106


@on_linux
def test_a_forked_child_instantiates_beside_an_inherited_instance():
    path = fmu("Gain", 2, once_per_process=True)
    with Driven(path), multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(answer, (path,)) == 6


@pytest.mark.parametrize("fmi", [2, 3])
def test_memory_is_flat_over_many_instances(fmi):
    path = fmu("Gain", fmi)
    answer(path)
    tracemalloc.start()
    for _ in range(500):
        answer(path)
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 50_000
