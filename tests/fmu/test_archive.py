import random
import stat
import time
import zipfile

import pytest

from plantloop.fmu import archive
from plantloop.fmu.archive import parse_xml, unpack
from plantloop.fmu.errors import InputError
from support.fmus import write_zip


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTLOOP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_equal_contents_share_a_folder_and_changed_ones_do_not(tmp_path):
    first = unpack(write_zip(tmp_path / "a.fmu", {"x": "1"}))
    assert unpack(write_zip(tmp_path / "b.fmu", {"x": "1"})) == first
    assert (unpack(write_zip(tmp_path / "a.fmu", {"x": "2"})) / "x").read_text() == "2"


def test_backslashes_separate_folders(tmp_path):
    folder = unpack(write_zip(tmp_path / "a.fmu", {"résumé\\": "", "résumé\\a b.txt": "1"}))
    assert (folder / "résumé" / "a b.txt").read_text() == "1"


@pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "/x", "C:\\x", "C:x", "a/C:x"])
def test_a_path_that_leaves_the_archive_is_refused(tmp_path, cache, name):
    with pytest.raises(InputError, match="leads out of the archive"):
        unpack(write_zip(tmp_path / "a.fmu", {"good": "", name: ""}))
    assert not [path for path in cache.rglob("*") if path.name in ("x", "good")]


def test_links_become_plain_files_and_programs_stay_executable(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.fmu", "w") as file:
        for name, mode in (("link", stat.S_IFLNK | 0o644), ("tool", stat.S_IFREG | 0o755)):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            file.writestr(entry, "..")
    folder = unpack(tmp_path / "a.fmu")
    assert not (folder / "link").is_symlink()
    assert (folder / "tool").stat().st_mode & stat.S_IXUSR


def test_files_that_are_no_whole_zip_are_told_apart(tmp_path):
    path = write_zip(tmp_path / "a.fmu", {"x": "1" * 1000})
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(InputError, match=r"a\.fmu is cut short"):
        unpack(path)
    path.write_text("<html>")
    with pytest.raises(InputError, match="is not a zip"):
        unpack(path)
    with pytest.raises(InputError, match="No such file"):
        unpack(tmp_path / "absent.fmu")


def test_any_damage_ends_in_an_input_error(tmp_path):
    whole = write_zip(tmp_path / "a.fmu", {"a/é": "text " * 30, "b": "more"}).read_bytes()
    generator, refused = random.Random(1), 0
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] = generator.randrange(256)
        (tmp_path / "a.fmu").write_bytes(damaged)
        try:
            unpack(tmp_path / "a.fmu")
        except InputError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("limit", "words"),
    [("MOST_ENTRIES", "3 entries"), ("MOST_UNPACKED_BYTES", "GiB"), ("MOST_FOLDER_LEVELS", "deep")],
)
def test_limits(tmp_path, monkeypatch, limit, words):
    monkeypatch.setattr(archive, limit, 2)
    with pytest.raises(InputError, match=words):
        unpack(write_zip(tmp_path / "a.fmu", {"a": "1", "b": "1", "c/d/e": "1"}))


def test_compression_outside_the_standard_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.fmu", "w", zipfile.ZIP_BZIP2) as file:
        file.writestr("x", "1")
    with pytest.raises(InputError, match="deflate"):
        unpack(tmp_path / "a.fmu")


@pytest.mark.parametrize("levels", [1, 12])
def test_entity_expansion_is_refused_quickly(tmp_path, levels):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(levels))
    text = f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]><a b="&e{levels};">&e{levels};</a>'
    (tmp_path / "a.xml").write_text(text)
    began = time.process_time()
    with pytest.raises(InputError, match="entity"):
        parse_xml(tmp_path / "a.xml")
    assert time.process_time() - began < 1


def test_an_entity_cannot_read_another_file(tmp_path):
    (tmp_path / "other").write_text("private")
    uri = (tmp_path / "other").as_uri()
    (tmp_path / "a.xml").write_text(f'<!DOCTYPE a [<!ENTITY e SYSTEM "{uri}">]><a>&e;</a>')
    with pytest.raises(InputError, match="entity"):
        parse_xml(tmp_path / "a.xml")


def test_broken_xml_is_refused_with_its_line(tmp_path):
    (tmp_path / "a.xml").write_text("<a>\n<b></a>")
    with pytest.raises(InputError, match=r"plant\.fmu is not valid XML.*line 2"):
        parse_xml(tmp_path / "a.xml", "plant.fmu")
